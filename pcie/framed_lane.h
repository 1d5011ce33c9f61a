#pragma once

#include <string>

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/lane.h"
#include "pcie/pcie_params.h"

namespace rnicsim::pcie {

/// Gen3 to Gen5: 128b/130b coding and framing tokens. Once every DLLP interval the transmitter
/// sends an UpdateFC for each class with finite credits, and an ACK if it has received a TLP.
/// These and SKPs wait for the end of a TLP in progress, and go ahead of the next.
class FramedLane final : public Lane {
 public:
  /// `updates` is the UpdateFCs in each interval. TLPs are padded to a multiple of `align_bytes`.
  FramedLane(sim::Block& link, const std::string& prefix, const PcieParams& params,
             std::uint32_t updates, std::uint32_t align_bytes);

  sim::Time send(std::uint32_t bytes, sim::Time ready, sim::Time decided) override;
  [[nodiscard]] Update update_for(sim::Time freed) const override;
  // Any longer, and acknowledge() would forget an ACK that is in the TLP's way.
  [[nodiscard]] sim::Time longest_delay() const override { return time_of(dllp_interval_); }

 private:
  using Position = std::uint64_t;  // bytes since time 0, over all lanes

  struct OwedAck {
    Position due = 0;
    sim::Time arrival = 0;
  };
  struct LateUpdate {
    Position due = 0;
    sim::Time sent = 0;
  };

  sim::Time acknowledge(sim::Time arrival) override;
  [[nodiscard]] sim::Time time_of(Position position) const;
  [[nodiscard]] Position position_at(sim::Time time) const;
  [[nodiscard]] Position dllps_due_at(sim::Time time) const;
  void idle_until(Position start, sim::Time decided);
  void place_overdue(sim::Time decided);
  void place_dllps(sim::Time decided);
  void place_skp();

  const sim::Wheel& wheel_;
  std::uint32_t lanes_;
  unsigned rate_shift_;
  std::uint32_t align_bytes_;
  std::uint32_t updates_per_interval_;
  Position dllp_interval_;
  Position skp_interval_;
  sim::Time latency_;

  Position cursor_ = 0;
  Position dllps_due_;
  Position skp_due_;
  sim::Ring<OwedAck> owed_acks_;
  sim::Ring<LateUpdate> late_updates_;  // the recent ones

  sim::Counter acks_;
  sim::Counter updates_;
  sim::Counter skps_;
};

}  // namespace rnicsim::pcie
