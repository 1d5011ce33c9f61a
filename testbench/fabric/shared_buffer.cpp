#include "testbench/fabric/shared_buffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

constexpr std::uint64_t kKmaxPerGbps = 16'000;
constexpr std::uint64_t kSoftFrames = 16;

void check_thresholds(const SwitchParams& params, std::uint64_t pool, const std::string& name) {
  for (const auto& [key, bytes] : {std::pair("xoff", params.xoff_bytes),
                                   {"xon_offset", params.xon_offset_bytes},
                                   {"queue", params.queue_bytes},
                                   {"ecn_kmin", params.ecn_kmin_bytes},
                                   {"ecn_kmax", params.ecn_kmax_bytes}}) {
    if (bytes <= pool) continue;
    throw InputError(fmt::format(
        "switch.{}_bytes = {} is larger than the buffer: switch.buffer_bytes leaves {} a shared "
        "pool of {} bytes",
        key, bytes, name, pool));
  }
}

}  // namespace

std::uint64_t needed_headroom(const Cable& cable, std::uint32_t reaction_ns) {
  const sim::Time loop = 2 * cable.link.delay() + reaction_ns * sim::kNanosecond;
  // The frame that crosses the threshold, one that holds up the pause, one that the peer has begun.
  return sim::ceil_div(loop * cable.gbps, 8 * sim::kNanosecond) +
         3 * protocol::wire_bytes(cable.largest_frame() - protocol::kFcsBytes) +
         protocol::wire_bytes(protocol::kPauseFrameBytes);
}

BufferPlan::BufferPlan(const SwitchParams& params, const Topology& topology, std::uint32_t node) {
  const std::vector<Topology::Port>& links = topology.ports(node);
  std::uint64_t reserved = 0;
  std::uint32_t largest_frame = 0;
  for (const Topology::Port& link : links) {
    const std::uint32_t peer_ns = topology.is_host(link.peer) ? kNicReactionNs : params.latency_ns;
    Port& port = ports.emplace_back();
    port.needed_headroom = needed_headroom(topology.cable(link), params.latency_ns + peer_ns + 2);
    port.headroom = params.headroom_bytes != 0 ? params.headroom_bytes : port.needed_headroom;
    reserved += port.headroom * static_cast<unsigned>(std::popcount(params.lossless()));
    largest_frame = std::max(largest_frame, topology.cable(link).largest_frame());
  }
  if (params.buffer_bytes != SwitchParams::kAuto) {
    if (params.buffer_bytes < reserved + largest_frame) {
      throw InputError(fmt::format(
          "switch.buffer_bytes = {} is too small: {} needs {} bytes for a frame, and {} for the "
          "headroom of {} ports (see switch.headroom_bytes and switch.pfc_priorities)",
          params.buffer_bytes, topology.name(node), largest_frame, reserved, ports.size()));
    }
    pool = params.buffer_bytes - reserved;
  }
  check_thresholds(params, pool, topology.name(node));
  for (std::size_t i = 0; i < ports.size(); ++i) {
    Port& port = ports[i];
    port.kmax = params.ecn_kmax_bytes != 0
                    ? params.ecn_kmax_bytes
                    : std::min(pool, kKmaxPerGbps * topology.cable(links[i]).gbps);
    port.kmin = params.ecn_kmin_bytes != 0 ? params.ecn_kmin_bytes : port.kmax / 4;
    if (port.kmin > port.kmax) {
      throw InputError(fmt::format("switch.ecn_kmin_bytes = {} is above switch.ecn_kmax_bytes = {}",
                                   port.kmin, port.kmax));
    }
  }
}

SharedBuffer::Threshold::Threshold(std::uint32_t fixed_bytes, double multiple)
    : fixed(fixed_bytes),
      alpha(static_cast<std::uint64_t>(std::llround(multiple * (1U << kAlphaBits)))) {}

SharedBuffer::SharedBuffer(const SwitchParams& params, std::uint64_t pool, sim::Random random)
    : pool_(pool),
      pause_(params.xoff_bytes, params.pfc_alpha),
      drop_(params.queue_bytes, params.lossy_alpha),
      resume_offset_(params.xon_offset_bytes),
      random_(random) {}

SharedBuffer::Place SharedBuffer::admit_lossless(IngressUse& use, std::uint64_t headroom,
                                                 std::uint32_t bytes) {
  const std::uint64_t free = pool_ - used_;
  if (bytes <= free && use.shared + bytes <= pause_.at(free)) {
    use.shared += bytes;
    used_ += bytes;
    return Place::kPool;
  }
  if (use.headroom + bytes > headroom) return Place::kNowhere;
  use.headroom += bytes;
  return Place::kHeadroom;
}

void SharedBuffer::release_lossless(IngressUse& use, std::uint32_t bytes) {
  const std::uint64_t from_headroom = std::min<std::uint64_t>(use.headroom, bytes);
  use.headroom -= from_headroom;
  use.shared -= bytes - from_headroom;
  used_ -= bytes - from_headroom;
}

bool SharedBuffer::may_resume(std::uint64_t bytes, std::uint64_t others) const {
  return bytes == 0 ||
         (bytes + others <= pool_ && bytes + resume_offset_ <= pause_.at(pool_ - others - bytes));
}

bool SharedBuffer::try_resume(IngressUse& use) {
  if (!may_resume(use.total(), used_ - use.shared)) return false;
  used_ += use.headroom;
  use = {.shared = use.total()};
  return true;
}

bool SharedBuffer::admit_lossy(std::uint64_t queued, std::uint32_t bytes) {
  const std::uint64_t free = pool_ - used_;
  const std::uint64_t limit = drop_.at(free);
  if (bytes > free || queued + bytes > limit) return false;
  // With a hard edge, the sender whose frames come just after each departure would never lose one.
  const std::uint64_t room = limit - queued - bytes;
  const auto soft = static_cast<std::uint32_t>(std::min(limit / 2, kSoftFrames * bytes));
  if (queued != 0 && room < soft && random_.below(soft) > room) return false;
  used_ += bytes;
  return true;
}

}  // namespace rnicsim::testbench
