#pragma once

#include <cstdint>

#include "testbench/workloads/flow_spec.h"

namespace rnicsim::testbench {

/// The buffers of one end of a flow that is scheduled(). The destination is made of lanes, and the
/// messages of one lane arrive in order: a lane for each request that this end, and then the peer,
/// can have outstanding, and one for the sends of each QP. A footprint repeats the first two kinds
/// in rows, over which the requests are spread.
class TrafficLayout {
 public:
  /// `threads` is the most that either end has.
  TrafficLayout(const FlowSpec& spec, std::uint32_t threads);

  [[nodiscard]] std::uint32_t lanes() const { return 2 * slots_ + send_lanes_; }
  [[nodiscard]] static std::uint32_t lane_of_fetch(std::uint32_t slot) { return 2 * slot; }
  [[nodiscard]] static std::uint32_t lane_of_write(std::uint32_t slot) { return 2 * slot + 1; }
  [[nodiscard]] std::uint32_t lane_of_send(std::uint32_t qp) const { return 2 * slots_ + qp; }

  [[nodiscard]] std::uint32_t rows() const { return rows_; }
  /// The row of a send's lane does not matter.
  [[nodiscard]] std::uint64_t offset(std::uint32_t lane, std::uint32_t row = 0) const;
  /// A number past the last for the guard bytes.
  [[nodiscard]] std::uint64_t lane_at(std::uint64_t offset) const;
  /// What a lane holds.
  [[nodiscard]] std::uint32_t capacity() const { return capacity_; }
  [[nodiscard]] std::uint64_t destination_bytes() const { return offset(lanes()) + kGuardBytes; }

  [[nodiscard]] std::uint32_t source_positions() const { return positions_; }
  [[nodiscard]] std::uint64_t source_offset(std::uint32_t position) const {
    return position * step_;
  }
  [[nodiscard]] std::uint64_t source_bytes() const { return positions_ * step_ + capacity_; }

 private:
  static constexpr std::uint64_t kGuardBytes = 4096;

  [[nodiscard]] std::uint64_t places_per_kind() const { return std::uint64_t{rows_} * slots_; }

  std::uint32_t capacity_;
  std::uint64_t step_;
  std::uint64_t pitch_;
  std::uint32_t slots_;
  std::uint32_t rows_;
  std::uint32_t send_lanes_;
  std::uint32_t positions_;
};

}  // namespace rnicsim::testbench
