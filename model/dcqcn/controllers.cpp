#include "model/dcqcn/controllers.h"

#include <cmath>
#include <string>

#include "model/protocol/cc_algorithm.h"
#include "model/protocol/dcqcn_connectx.h"
#include "model/protocol/nscc.h"
#include "model/protocol/timely.h"
#include "model/sim/error.h"

namespace rnicsim {
namespace {

std::uint32_t fixed_point(double fraction, std::int64_t one) {
  return static_cast<std::uint32_t>(std::llround(fraction * static_cast<double>(one)));
}

std::uint32_t least_rate(const std::string& key, std::uint32_t mbps, std::uint32_t line_gbps) {
  if (mbps > line_gbps * 1000) {
    throw sim::InputError(key + ": " + std::to_string(mbps) + " is above the line rate of " +
                          std::to_string(line_gbps) + " Gb/s");
  }
  return mbps * 1000;
}

protocol::Timely timely(const TimelyParams& params, std::uint32_t line_gbps) {
  if (params.low_ns > params.high_ns) {
    throw sim::InputError("nic.timely.low_ns is above nic.timely.high_ns");
  }
  return {.gain = fixed_point(params.a, protocol::Timely::kOne),
          .beta = fixed_point(params.beta, protocol::Timely::kOne),
          .low_ns = params.low_ns,
          .high_ns = params.high_ns,
          .min_rtt_ns = params.min_rtt_ns,
          .step = (params.step_mbps != 0 ? params.step_mbps : line_gbps) * 1000,
          .min_rate = least_rate("nic.timely.min_rate_mbps", params.min_rate_mbps, line_gbps)};
}

std::unique_ptr<protocol::CongestionController> make_dcqcn(const DcqcnParams& params,
                                                           const protocol::DcqcnConfig& config) {
  const ConnectxParams& own = params.connectx;
  if (params.variant == DcqcnVariant::kConnectx) {
    return std::make_unique<protocol::ConnectxRules>(
        config, protocol::ConnectxConfig{own.gd, own.min_dec_fac, own.first_cnp_rate_mbps * 1000,
                                         own.max_rate_mbps * 1000, own.clamp_target,
                                         own.clamp_target_after_timer});
  }
  if (params.cc == CongestionControl::kDcqcn && own != ConnectxParams{}) {
    throw sim::InputError("the settings nic.dcqcn.connectx.* need nic.dcqcn.variant = connectx");
  }
  return std::make_unique<protocol::DcqcnRules>(config);
}

}  // namespace

protocol::DcqcnConfig dcqcn_config(const DcqcnParams& params, std::uint64_t hertz,
                                   std::uint32_t line_gbps) {
  constexpr std::uint32_t kFastestGbps = 2000;  // twice the rate in kb/s fits 32 bits
  if (line_gbps > kFastestGbps) {
    throw sim::InputError("link.gbps: congestion control handles at most " +
                          std::to_string(kFastestGbps) + " Gb/s");
  }
  const auto cycles = [hertz](std::uint32_t ns) {
    constexpr std::uint64_t kSecondNs = 1'000'000'000;
    return (ns * hertz + kSecondNs - 1) / kSecondNs;
  };
  return {.ticks_per_second = hertz,
          .line_rate = line_gbps * 1'000'000,
          .min_rate = least_rate("nic.dcqcn.min_rate_mbps", params.min_rate_mbps, line_gbps),
          .additive_step = params.additive_mbps * 1000,
          .hyper_step = params.hyper_mbps * 1000,
          .gain = fixed_point(params.g, protocol::kDcqcnOne),
          .initial_alpha = fixed_point(params.initial_alpha, protocol::kDcqcnOne),
          .fast_recovery_stages = params.fast_recovery_stages,
          .increase_bytes = params.increase_bytes,
          .increase_period = cycles(params.increase_period_ns),
          .alpha_period = cycles(params.alpha_period_ns),
          .cnp_interval = cycles(params.cnp_interval_ns),
          .cut_interval = cycles(params.cut_interval_ns),
          .catch_up = cycles(params.catch_up_ns)};
}

std::uint32_t wants_of(const DcqcnParams& params) {
  switch (params.cc) {
    case CongestionControl::kNone:
      return 0;
    case CongestionControl::kDcqcn:
      return RNIC_CC_WANTS_CNPS;
    case CongestionControl::kTimely:
      return protocol::Timely::kWants;
    case CongestionControl::kNscc:
      return protocol::Nscc::kWants;
    default:
      if (params.custom.algorithm == nullptr)
        throw sim::InputError("nic.cc: no algorithm is loaded");
      const std::uint32_t wants = params.custom.algorithm->wants;
      return (wants & RNIC_CC_WANTS_ECN_ECHO) != 0 ? wants | RNIC_CC_WANTS_ACKS : wants;
  }
}

std::unique_ptr<protocol::CongestionController> make_controller(const DcqcnParams& params,
                                                                std::uint64_t hertz,
                                                                std::uint32_t line_gbps) {
  return make_controller(params, dcqcn_config(params, hertz, line_gbps), line_gbps);
}

std::unique_ptr<protocol::CongestionController> make_controller(const DcqcnParams& params,
                                                                const protocol::DcqcnConfig& dcqcn,
                                                                std::uint32_t line_gbps) {
  if (params.cc <= CongestionControl::kDcqcn) return make_dcqcn(params, dcqcn);

  protocol::AlgorithmConfig config{.wants = wants_of(params),
                                   .parameters = params.custom.parameters,
                                   .ticks_per_second = dcqcn.ticks_per_second,
                                   .line_rate = dcqcn.line_rate,
                                   .steps = params.event_cycles,
                                   .cnp_interval = dcqcn.cnp_interval,
                                   .pacer = dcqcn.pacer()};
  if (params.cc == CongestionControl::kTimely) {
    config.on_event = timely(params.timely, line_gbps);
  } else if (params.cc == CongestionControl::kNscc) {
    const NsccParams& own = params.nscc;
    config.on_event =
        protocol::Nscc{own.base_rtt_ns, own.target_ns != 0 ? own.target_ns : own.base_rtt_ns};
  } else {
    config.on_event = [call = params.custom.algorithm->on_event](
                          const rnic_cc_event& event, rnic_cc_flow& flow) { call(&event, &flow); };
  }
  return std::make_unique<protocol::AlgorithmController>(std::move(config));
}

}  // namespace rnicsim
