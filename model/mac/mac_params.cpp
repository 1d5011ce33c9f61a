#include "model/mac/mac_params.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "model/protocol/frame.h"
#include "model/sim/clock.h"
#include "model/sim/error.h"

namespace rnicsim {
namespace {

constexpr std::uint64_t kGiga = 1'000'000'000;
constexpr std::uint64_t kUsualHertz = 390'625'000;  // 25 Gb/s for every 64 bits
constexpr std::uint32_t kQuantumBytes = protocol::kPauseQuantumBits / 8;
constexpr std::uint32_t kMostBytes = 1U << 28U;
constexpr std::uint32_t kLargestRoceFrame = sim::ceil_div(protocol::kMaxFrameBytes, 64U) * 64;
constexpr std::uint32_t kLargestFrame = MacParams::kJumboBytes;
/// What a frame may spend between taking its credits and reaching the MAC, and the credits on
/// their way back, without a bubble on the wire.
constexpr std::uint64_t kCreditLoopCoreCycles = 32;

std::uint64_t hertz_of(const MacParams& params) {
  return sim::Clock::hertz_from_mhz(params.clock_mhz);
}

void resolve_datapath(MacParams& params) {
  const std::uint64_t rate = params.gbps * kGiga;
  if (params.width_bits == MacParams::kAuto) {
    const std::uint64_t hertz = hertz_of(params) == 0 ? kUsualHertz : hertz_of(params);
    params.width_bits = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(std::bit_ceil(sim::ceil_div(rate, hertz)), 64, 2048));
  }
  if (params.clock_mhz == MacParams::kAuto) {
    const auto needed = sim::ceil_div<std::uint64_t>(rate, params.width_bits);
    params.clock_mhz = static_cast<double>(std::max(kUsualHertz, needed)) / 1e6;
  }
}

void resolve_thresholds(MacParams& params) {
  if (params.xoff_bytes == MacParams::kAuto) {
    // About 5 us of traffic, so that a cache miss downstream does not pause the link.
    params.xoff_bytes = std::max(params.gbps, 50U) * 640;
  }
  if (params.xon_bytes == MacParams::kAuto) params.xon_bytes = params.xoff_bytes / 4 * 3;
  if (params.headroom_bytes == MacParams::kAuto) {
    // The rule by which Linux sizes the port buffers of ConnectX adapters.
    params.headroom_bytes =
        (301 + 216 * params.headroom_cable_m / 100) * std::max(params.gbps, 40U) +
        272 * protocol::kMaxFrameBytes / 100;
  }
}

}  // namespace

void MacParams::declare(sim::ParamSet& params) {
  params.integer("link.gbps", gbps, {25, 800}, "Gb/s", "line rate");
  params.real("nic.mac.clock_mhz", clock_mhz, 0, 20000, "MHz",
              "MAC clock; 0 is 390.625, or as much more as the width needs");
  params.one_of("nic.mac.width_bits", width_bits, {kAuto, 64, 128, 256, 512, 1024, 2048}, "bits",
                "MAC datapath; 0 is the narrowest that carries the line rate");
  params.integer("nic.mac.tx_latency_cycles", tx_latency_cycles, {0, 64}, "MAC cycles",
                 "transmit pipeline, after the clock crossing");
  params.integer("nic.mac.rx_latency_cycles", rx_latency_cycles, {0, 64}, "MAC cycles",
                 "receive pipeline, before the clock crossing");
  params.integer("nic.mac.tx_queue_bytes", tx_queue_bytes, {0, kMostBytes}, "bytes",
                 "transmit queue of each priority; 0 is just what the line rate needs");
  params.flag("nic.pfc", pfc, "send and obey priority flow control frames");
  params.integer("nic.mac.pause_quanta", pause_quanta, {256, 0xFFFF}, "512 bit times",
                 "pause asked of the peer, and asked again when half has passed");
  params.integer("nic.mac.xoff_bytes", xoff_bytes, {0, kMostBytes}, "bytes",
                 "receive buffer level at which a priority is paused; 0 is 640 for each Gb/s, "
                 "and at least 32000");
  params.integer("nic.mac.xon_bytes", xon_bytes, {0, kMostBytes}, "bytes",
                 "level at which it resumes; 0 is three quarters of nic.mac.xoff_bytes");
  params.integer("nic.mac.headroom_bytes", headroom_bytes, {0, kMostBytes}, "bytes",
                 "receive buffer of each priority above nic.mac.xoff_bytes; 0 suits the line "
                 "rate and nic.mac.headroom_cable_m");
  params.integer("nic.mac.headroom_cable_m", headroom_cable_m, {0, 100'000}, "m",
                 "cable length that the automatic headroom allows for");
  params.integer("nic.mac.pfc_priorities", pfc_priorities, {0, 0xFF}, "",
                 "the priorities that nic.pfc makes lossless, as a bit for each");
  params.flag("nic.mac.global_pause", global_pause,
              "send and obey 802.3x PAUSE frames in place of PFC, whatever nic.pfc says");
  params.integer("nic.mac.storm_timeout_us", storm_timeout_us, {0, 8'000'000}, "us",
                 "stop pausing the peer when the receive side has been stuck this long; 0 never "
                 "stops");
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    params.integer(fmt::format("nic.ets.prio{}", priority), ets_weights[priority],
                   {0, EtsArbiter::kMostWeight}, "",
                   "weight of this priority in the sharing of the link; 0 is strict priority");
  }
}

std::uint32_t MacParams::word_bytes() const {
  // No longer than a MAC cycle, and short enough that the shortest frame fills two.
  const std::uint64_t in_mac_cycle = gbps * kGiga / 8 / hertz_of(*this);
  return static_cast<std::uint32_t>(std::bit_floor(std::clamp<std::uint64_t>(in_mac_cycle, 1, 32)));
}

void MacParams::validate() const {
  MacParams chosen = *this;
  resolve_datapath(chosen);
  resolve_thresholds(chosen);
  if (hertz_of(chosen) * chosen.width_bits < gbps * kGiga) {
    throw sim::InputError(fmt::format(
        "nic.mac.width_bits = {} at nic.mac.clock_mhz = {} carries {:g} Gb/s, less than "
        "link.gbps = {}; raise them, or set both to 0 to follow the line rate",
        chosen.width_bits, chosen.clock_mhz, chosen.width_bits * chosen.clock_mhz / 1e3, gbps));
  }
  if (tx_queue_bytes != kAuto && tx_queue_bytes < kLargestFrame) {
    throw sim::InputError(
        fmt::format("nic.mac.tx_queue_bytes = {} cannot hold the largest frame, which needs {}",
                    tx_queue_bytes, kLargestFrame));
  }
  if (chosen.xon_bytes >= chosen.xoff_bytes) {
    throw sim::InputError(
        fmt::format("nic.mac.xon_bytes = {} must be below nic.mac.xoff_bytes = {}",
                    chosen.xon_bytes, chosen.xoff_bytes));
  }
  if (chosen.xoff_bytes + chosen.headroom_bytes < kLargestFrame) {
    throw sim::InputError(
        fmt::format("nic.mac.xoff_bytes = {} and nic.mac.headroom_bytes = {} together cannot hold "
                    "the largest frame, which needs {}",
                    chosen.xoff_bytes, chosen.headroom_bytes, kLargestFrame));
  }
}

MacParams MacParams::resolved(std::uint64_t core_hertz) const {
  validate();
  MacParams chosen = *this;
  resolve_datapath(chosen);
  resolve_thresholds(chosen);
  if (tx_queue_bytes == kAuto) {
    // One frame leaving, one arriving, and what the wire takes while a credit goes round.
    const std::uint64_t bytes_per_second = gbps * kGiga / 8;
    const std::uint64_t in_loop = bytes_per_second * kCreditLoopCoreCycles / core_hertz +
                                  bytes_per_second * (tx_latency_cycles + 3) / hertz_of(chosen);
    chosen.tx_queue_bytes =
        std::max(kLargestFrame, 2 * kLargestRoceFrame + static_cast<std::uint32_t>(in_loop));
  }
  return chosen;
}

PauseTimers::Settings timer_settings(const MacParams& params) {
  return {.pfc = params.global_pause ? 0 : params.lossless_priorities(),
          .global = params.global_pause || params.pfc,
          .quantum_cycles = kQuantumBytes / params.word_bytes()};
}

BufferWatch::Settings watch_settings(const MacParams& params) {
  const std::uint64_t bytes = std::uint64_t{params.storm_timeout_us} * params.gbps * 125;
  return {.lossless = params.lossless_priorities(), .storm_cycles = bytes / params.word_bytes()};
}

PauseAnnouncer::Settings announcer_settings(const MacParams& params) {
  return {.quanta = static_cast<std::uint16_t>(params.pause_quanta),
          .refresh_cycles = params.pause_quanta * kQuantumBytes / 2 / params.word_bytes(),
          .global = params.global_pause};
}

}  // namespace rnicsim
