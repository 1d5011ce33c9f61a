#pragma once

#include <cstdint>

#include "model/mac/ets_arbiter.h"
#include "model/mac/flow_control.h"
#include "model/sim/params.h"

namespace rnicsim {

/// A field that is kAuto follows the line rate, so that `link.gbps` can be changed alone.
struct MacParams {
  static constexpr std::uint32_t kAuto = 0;
  /// The longest plain Ethernet frame, without FCS, for which every queue and buffer has room.
  static constexpr std::uint32_t kJumboBytes = 9216;

  std::uint32_t gbps = 100;
  double clock_mhz = kAuto;
  std::uint32_t width_bits = kAuto;
  std::uint32_t tx_latency_cycles = 4;
  std::uint32_t rx_latency_cycles = 4;
  std::uint32_t tx_queue_bytes = kAuto;

  bool pfc = true;
  std::uint32_t pause_quanta = 0xFFFF;
  std::uint32_t xoff_bytes = kAuto;
  std::uint32_t xon_bytes = kAuto;
  std::uint32_t headroom_bytes = kAuto;
  std::uint32_t headroom_cable_m = 7;
  std::uint32_t pfc_priorities = 0xFF;
  bool global_pause = false;
  std::uint32_t storm_timeout_us = 0;
  EtsArbiter::Weights ets_weights{};

  /// A bit for each priority whose receive buffer pauses the peer before it overflows.
  [[nodiscard]] unsigned lossless_priorities() const {
    if (global_pause) return 0xFF;
    return pfc ? pfc_priorities : 0;
  }
  /// The byte times in a cycle of the word clock. These settings are resolved.
  [[nodiscard]] std::uint32_t word_bytes() const;

  void declare(sim::ParamSet& params);
  /// Throws sim::InputError, naming the keys that disagree.
  void validate() const;

  /// These settings with a value in place of every kAuto. Only the depth of the transmit queues
  /// depends on the core clock.
  [[nodiscard]] MacParams resolved(std::uint64_t core_hertz) const;
};

// What resolved settings mean to the parts of flow control, on the word clock.
PauseTimers::Settings timer_settings(const MacParams& params);
BufferWatch::Settings watch_settings(const MacParams& params);
PauseAnnouncer::Settings announcer_settings(const MacParams& params);

}  // namespace rnicsim
