#include "testbench/workloads/traffic_layout.h"

#include <algorithm>
#include <bit>

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kLine = 64;
constexpr std::uint64_t kPage = 4096;
constexpr std::uint64_t kFewestPositions = 61;

}  // namespace

// As in perftest, a small message never crosses a page and a large one starts on one.
TrafficLayout::TrafficLayout(const FlowSpec& spec, std::uint32_t threads)
    : capacity_(std::max(spec.largest_message(), kAtomicSize)),
      step_(std::clamp(std::bit_ceil(std::uint64_t{capacity_}), kLine, kPage)),
      pitch_(sim::ceil_div<std::uint64_t>(capacity_, step_) * step_),
      slots_(spec.window() + threads),
      rows_(static_cast<std::uint32_t>(
          std::max<std::uint64_t>(spec.traffic.footprint.value_or(0) / (slots_ * pitch_), 1))),
      send_lanes_(spec.uses_receives() ? spec.qps : 0),
      positions_(static_cast<std::uint32_t>(
          std::max(spec.traffic.footprint.value_or(0) / step_, kFewestPositions))) {}

std::uint64_t TrafficLayout::offset(std::uint32_t lane, std::uint32_t row) const {
  const std::uint64_t place =
      lane < 2 * slots_ ? lane % 2 * places_per_kind() + std::uint64_t{row} * slots_ + lane / 2
                        : 2 * places_per_kind() + lane - 2 * slots_;
  return kGuardBytes + place * pitch_;
}

std::uint64_t TrafficLayout::lane_at(std::uint64_t offset) const {
  if (offset < kGuardBytes) return lanes();
  const std::uint64_t place = (offset - kGuardBytes) / pitch_;
  if (place >= 2 * places_per_kind()) return place - 2 * places_per_kind() + 2 * slots_;
  return 2 * (place % slots_) + place / places_per_kind();
}

}  // namespace rnicsim::testbench
