#pragma once

#include <vector>

#include "rtl-bridge/pins/exchange.h"

namespace rnicsim::rtl {

/// Shows an input's transactions to a design on valid/ready channels: a packet stream, parallel
/// fields, or both. All channels of a transaction become valid together.
class StreamDriver final : public Transactor {
 public:
  StreamDriver(Place place, const Wiring& wiring, Exchange& exchange, std::uint32_t index);

  void drive(sim::Cycle cycle) override;
  std::uint32_t sample(sim::Cycle cycle) override;
  void finish(sim::Cycle cycle) const override;

 private:
  bool start(sim::Cycle cycle);
  void show_beat(const BeatPins& pins);
  void complete(std::size_t channel);

  const Wiring& wiring_;
  Exchange& exchange_;
  std::uint32_t index_;
  Seen seen_;
  std::vector<std::uint8_t> offered_;  // by channel
  std::size_t open_ = 0;               // channels that have more of this transaction
  std::size_t sent_ = 0;               // bytes
  sim::Cycle first_ = 0;
  std::uint32_t gap_left_ = 0;
};

}  // namespace rnicsim::rtl
