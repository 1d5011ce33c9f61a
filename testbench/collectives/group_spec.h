// Workloads of many hosts. See docs/workloads.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "testbench/workloads/flow_spec.h"

namespace rnicsim::testbench {

enum class GroupTest : std::uint8_t {
  kIncast,
  kPermutation,
  kRingAllReduce,
  kTreeAllReduce,
  kAllToAll,
  kNvmeOf
};

/// "incast" and so on, in the order of the enumerators.
const std::vector<std::string>& group_test_names();

/// The storage behind an NVMe-oF target.
struct DriveSpec {
  std::uint32_t channels = 32;
  std::uint32_t queue_depth = 128;
  sim::Time read_time = 10 * sim::kMicrosecond;  ///< of a page on its channel, as is the next
  sim::Time write_time = 15 * sim::kMicrosecond;
  std::uint32_t gbps = 56;  ///< of its bus
};

struct GroupSpec {
  GroupTest test = GroupTest::kIncast;
  std::vector<std::uint32_t> hosts;     ///< each once
  std::vector<std::uint32_t> targets;   ///< of incast and NVMe-oF; they may be among `hosts` too
  std::optional<std::uint32_t> stride;  ///< from a host to the next, in `hosts`

  // Collectives
  std::uint32_t chunk_bytes = 32768;
  std::uint32_t reduce_gbps = 200;  ///< at which a core adds or copies

  // NVMe-oF
  std::uint32_t read_percent = 70;
  sim::Time budget = 100 * sim::kMicrosecond;
  DriveSpec drive;
};

/// `flow` as a workload of many hosts, with the test's defaults for what it leaves unset.
///
///     system.add_flow(with_group({.sizes = {4096}}, {GroupTest::kAllToAll, {0, 1, 2, 3}}));
FlowSpec with_group(FlowSpec flow, GroupSpec group);

}  // namespace rnicsim::testbench
