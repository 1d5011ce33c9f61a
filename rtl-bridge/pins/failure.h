#pragma once

#include <cstdint>
#include <string>

#include "model/sim/error.h"
#include "model/sim/time.h"
#include "rtl-bridge/binding/view.h"

namespace rnicsim::rtl {

/// One interface of one block, and how far it has come.
struct Place {
  std::string block;              ///< "nic0.builder"
  std::string interface;          ///< "frames"; empty for the block as a whole
  std::uint64_t transaction = 0;  ///< the packet or item in progress, counted from 0
};

/// The RTL differs from the model, or breaks a rule that holds without the model.
class RtlFailure : public sim::CheckFailure {
 public:
  struct Details {
    Place place;
    sim::Cycle cycle = 0;
    std::string field;  ///< "bth.psn", "payload[3]", or a pin: "valid", "ready", "keep", "idle"
    std::string expected;
    std::string actual;
  };

  explicit RtlFailure(Details details);

  [[nodiscard]] const Details& details() const { return details_; }

 private:
  Details details_;
};

[[noreturn]] void fail(const Place& place, sim::Cycle cycle, std::string field,
                       std::string expected, std::string actual);

}  // namespace rnicsim::rtl
