#pragma once

#include <array>
#include <cstdint>
#include <string>

struct rnic_cc_algorithm;

namespace rnicsim {

namespace sim {
class ParamSet;
}

enum class CongestionControl : std::uint8_t { kNone, kDcqcn, kTimely, kNscc, kCustom };
enum class DcqcnVariant : std::uint8_t { kPaper, kConnectx };
enum class CnpScope : std::uint8_t { kQp, kDestination, kPort };

/// The defaults are those of the cards.
struct ConnectxParams {
  std::uint32_t gd = 11;
  std::uint32_t min_dec_fac = 50;
  std::uint32_t first_cnp_rate_mbps = 0;
  std::uint32_t max_rate_mbps = 0;
  bool clamp_target = false;
  bool clamp_target_after_timer = true;

  bool operator==(const ConnectxParams&) const = default;
};

struct TimelyParams {
  double a = 0.875;
  double beta = 0.8;
  std::uint32_t low_ns = 50'000;
  std::uint32_t high_ns = 500'000;
  std::uint32_t min_rtt_ns = 20'000;
  std::uint32_t step_mbps = 0;
  std::uint32_t min_rate_mbps = 100;
};

struct NsccParams {
  std::uint32_t base_rtt_ns = 12'000;
  std::uint32_t target_ns = 0;
};

/// A user's algorithm: see model/protocol/rnic_cc.h.
struct CustomCcParams {
  /// Gives the algorithm in a file, for as long as the program runs, or throws sim::InputError. The
  /// model reads no files: whoever embeds it sets this, or sets `algorithm` itself.
  const rnic_cc_algorithm* (*load)(const std::string& file) = nullptr;
  const rnic_cc_algorithm* algorithm = nullptr;
  std::string file;
  std::array<std::uint64_t, 4> parameters{};
};

/// All of congestion control; declare() says what each means. DCQCN's defaults are those of the
/// paper and its simulator.
struct DcqcnParams {
  static constexpr std::uint32_t kFlowPriority = 8;

  CongestionControl cc = CongestionControl::kDcqcn;

  std::uint32_t cnp_dscp = 48;
  std::uint32_t cnp_priority = 6;  ///< or kFlowPriority
  std::uint32_t cnp_interval_ns = 50'000;

  double g = 1.0 / 256;
  double initial_alpha = 1;
  std::uint32_t alpha_period_ns = 55'000;
  std::uint32_t cut_interval_ns = 0;
  std::uint32_t increase_period_ns = 55'000;
  std::uint32_t increase_bytes = 10'000'000;
  std::uint32_t fast_recovery_stages = 5;
  std::uint32_t additive_mbps = 40;
  std::uint32_t hyper_mbps = 200;
  std::uint32_t min_rate_mbps = 1;
  std::uint32_t catch_up_ns = 2000;

  DcqcnVariant variant = DcqcnVariant::kPaper;
  CnpScope cnp_scope = CnpScope::kQp;
  std::uint32_t rp_priorities = 0xFF;
  std::uint32_t np_priorities = 0xFF;
  std::uint32_t event_cycles = 2;
  std::uint32_t timestamps = 4096;
  ConnectxParams connectx;
  TimelyParams timely;
  NsccParams nscc;
  CustomCcParams custom;

  /// The value of `nic.cc`.
  [[nodiscard]] std::string algorithm_name() const;
  void declare(sim::ParamSet& params);
};

}  // namespace rnicsim
