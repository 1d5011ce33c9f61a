#pragma once

#include <string>

#include "model/sim/block.h"
#include "pcie/lane.h"

namespace rnicsim::pcie {

/// Gen6: an unbroken series of 256-byte flits, and now and then a SKP ordered set. TLPs pack into
/// 236 bytes of each flit, across flit boundaries, and are through when their last flit is. The
/// other 20 bytes carry the ACK, a credit update, the CRC and the FEC.
class FlitLane final : public Lane {
 public:
  FlitLane(sim::Block& link, const std::string& prefix, std::uint32_t lanes);

  sim::Time send(std::uint32_t bytes, sim::Time ready, sim::Time decided) override;
  [[nodiscard]] Update update_for(sim::Time freed) const override;
  [[nodiscard]] sim::Time longest_delay() const override { return sim::kNever; }

 private:
  struct Place {
    std::uint64_t flit = 0;
    std::uint32_t offset = 0;
  };

  // Every flit has room for an ACK.
  sim::Time acknowledge(sim::Time /*arrival*/) override { return sim::kNever; }
  [[nodiscard]] sim::Time time_of(Place place) const;
  [[nodiscard]] Place place_at(sim::Time time) const;

  unsigned lane_shift_;
  std::uint32_t flits_between_skps_;
  std::uint32_t skp_bytes_;
  Place cursor_;
  std::uint64_t first_unused_flit_ = 0;

  sim::Counter flits_;
};

}  // namespace rnicsim::pcie
