// The RTL's side of a command that simulates the whole system.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "testbench/app/outputs.h"
#include "testbench/app/simulate.h"
#include "testbench/system/system.h"

namespace rnicsim::rtl {
class TransactionLog;
}

namespace rnicsim::app {

class SystemRtl {
 public:
  /// Plants the scenario's faults. Throws sim::InputError. The arguments outlive it.
  SystemRtl(const testbench::Scenario& scenario, const Request& request);
  ~SystemRtl();
  SystemRtl(const SystemRtl&) = delete;
  SystemRtl& operator=(const SystemRtl&) = delete;

  /// The blocks, their folder, and the tap of --record.
  testbench::SystemOptions options(Outputs& outputs);
  /// Completes the log of --record.
  void finish();

  /// Call it with whatever failed the run, while the system exists.
  void note(const sim::CheckFailure& failure, const testbench::System& system);
  /// Call it once the system is gone. If RTL failed, this runs the system again for the
  /// transactions at that block's edge, and gives them to the bench. Returns what both found.
  [[nodiscard]] std::string diagnose() const;

 private:
  struct Mismatch {
    std::string subject;
    sim::Cycle cycle = 0;
    sim::Time time = 0;
  };
  class Inquiry;

  const testbench::Scenario& scenario_;
  const Request& request_;
  testbench::SystemOptions options_;
  std::unique_ptr<rtl::TransactionLog> log_;
  std::optional<Mismatch> mismatch_;
};

}  // namespace rnicsim::app
