#pragma once

#include <string>
#include <utility>

#include "testbench/app/guests.h"
#include "testbench/exec/session.h"

namespace rnicsim::app {

/// The programs of `rnicsim exec`.
class Programs final : public Guests {
 public:
  /// It fills in the rest of `options`. Throws sim::InputError if the library is missing.
  explicit Programs(exec::SessionOptions options);

  Outcome run(testbench::System& system, std::FILE* console,
              const std::function<void()>& between_slices) override;
  [[nodiscard]] std::string extend(const std::string& json) const override;

 private:
  exec::SessionOptions options_;
  exec::Verdict verdict_;
};

}  // namespace rnicsim::app
