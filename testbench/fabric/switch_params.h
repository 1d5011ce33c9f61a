#pragma once

#include <cstdint>

#include "model/mac/ets_arbiter.h"
#include "model/sim/params.h"

namespace rnicsim::testbench {

/// All switches of a fabric are alike. See docs/blocks/switch.md.
struct SwitchParams {
  static constexpr std::uint32_t kAuto = 0;
  static constexpr std::uint32_t kAutoPoolBytes = 16U << 20U;
  enum class Trust : std::uint8_t { kAuto, kDscp, kVlan };
  enum class Routing : std::uint8_t { kEcmp, kAdaptive, kEcmpCrc };

  std::uint32_t latency_ns = 400;
  Trust trust = Trust::kAuto;
  EtsArbiter::Weights ets{};
  Routing routing = Routing::kEcmp;
  std::uint32_t flowlet_ns = 0;

  std::uint32_t buffer_bytes = kAuto;
  double lossy_alpha = 1;
  std::uint32_t queue_bytes = kAuto;

  bool pfc = true;
  std::uint32_t pfc_priorities = 0xFF;
  double pfc_alpha = 0.125;
  std::uint32_t xoff_bytes = kAuto;
  std::uint32_t xon_offset_bytes = 8192;
  std::uint32_t headroom_bytes = kAuto;
  std::uint32_t pause_quanta = 0xFFFF;
  std::uint32_t watchdog_us = 0;
  std::uint32_t watchdog_restore_us = kAuto;

  bool ecn = true;
  std::uint32_t ecn_priorities = 0xFF;
  std::uint32_t ecn_kmin_bytes = kAuto;
  std::uint32_t ecn_kmax_bytes = kAuto;
  double ecn_pmax = 0.2;

  bool trim = false;
  std::uint32_t trim_dscp = 62;

  void declare(sim::ParamSet& params);
  /// A bit for each priority that is paused rather than dropped.
  [[nodiscard]] unsigned lossless() const { return pfc ? pfc_priorities : 0; }
};

}  // namespace rnicsim::testbench
