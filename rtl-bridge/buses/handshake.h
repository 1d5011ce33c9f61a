// One valid/ready channel of a bus.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "rtl-bridge/pins/bus_pins.h"
#include "rtl-bridge/pins/hold_check.h"

namespace rnicsim::rtl {

/// One on which the design offers. Each signal's name begins with `channel`.
class Sink {
 public:
  Sink(Place place, const BusPins& pins, const std::string& channel,
       std::initializer_list<const char*> signals)
      : place_(std::move(place)), valid_(pins[channel + "valid"]), ready_(pins[channel + "ready"]) {
    for (const char* signal : signals) hold_.add(channel + signal, pins[channel + signal]);
  }

  void drive(bool ready) {
    takes_ = ready || !ready_;
    if (ready_) ready_.drive(ready);
  }
  /// Whether a beat is transferred. Throws RtlFailure.
  bool sample(sim::Cycle cycle) {
    const bool valid = valid_ && valid_.high();
    hold_.sample(place_, cycle, valid, takes_);
    refused_ = valid && !takes_;
    return valid && takes_;
  }
  [[nodiscard]] bool refused() const { return refused_; }
  [[nodiscard]] const Place& place() const { return place_; }
  void end_transaction() { ++place_.transaction; }

 private:
  Place place_;
  Pin valid_;
  Pin ready_;
  HoldCheck hold_;
  bool takes_ = true;
  bool refused_ = false;
};

/// One on which the design is offered something.
struct Source {
  Source(const BusPins& pins, const std::string& channel)
      : valid(pins[channel + "valid"]), ready(pins[channel + "ready"]) {}

  void drive() const {
    if (valid) valid.drive(offered);
  }
  /// Whether the offer is taken.
  bool sample() { return (!ready || ready.high()) && std::exchange(offered, false); }

  Pin valid;
  Pin ready;
  bool offered = false;
};

}  // namespace rnicsim::rtl
