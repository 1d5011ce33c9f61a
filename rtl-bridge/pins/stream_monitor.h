#pragma once

#include <deque>
#include <vector>

#include "rtl-bridge/pins/exchange.h"

namespace rnicsim::rtl {

/// Gathers an output's transactions from valid/ready channels, which need not keep in step.
class StreamMonitor final : public Transactor {
 public:
  StreamMonitor(Place place, const Wiring& wiring, Exchange& exchange, std::uint32_t index);

  void drive(sim::Cycle cycle) override;
  std::uint32_t sample(sim::Cycle cycle) override;
  [[nodiscard]] bool holds_up() const override { return !room_; }
  [[nodiscard]] bool pending() const override { return !gathered_.empty(); }
  void finish(sim::Cycle cycle) const override;

 private:
  struct Progress {
    HoldCheck hold;
    bool ready = true;
    std::size_t whole = 0;  ///< how many of `gathered_` have their part from this channel
  };

  bool level_changed();
  void gather(std::size_t channel, sim::Cycle cycle);
  /// True for the last one.
  bool gather_beat(const BeatPins& pins, Seen& seen, sim::Cycle cycle) const;

  const Wiring& wiring_;
  Exchange& exchange_;
  std::uint32_t index_;
  std::vector<Progress> progress_;
  std::deque<Seen> gathered_;
  bool room_ = true;
  Seen level_;
  Seen present_;
};

}  // namespace rnicsim::rtl
