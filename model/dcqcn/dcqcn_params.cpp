#include "model/dcqcn/dcqcn_params.h"

#include <algorithm>
#include <string_view>

#include "model/sim/error.h"
#include "model/sim/params.h"

namespace rnicsim {
namespace {

constexpr std::uint64_t kSecondNs = 1'000'000'000;
constexpr std::uint64_t kFastestMbps = 1'600'000;
constexpr std::array<std::string_view, 4> kBuiltIn{"none", "dcqcn", "timely", "nscc"};
constexpr const char* kAlgorithms = "none, dcqcn, timely, nscc, FILE";

void choose_algorithm(DcqcnParams& p, std::string_view text) {
  const auto* found = std::ranges::find(kBuiltIn, sim::lower_case(text));
  if (found != kBuiltIn.end()) {
    p.cc = static_cast<CongestionControl>(found - kBuiltIn.begin());
    return;
  }
  const std::string file(text);
  if (p.custom.load == nullptr || text.find_first_of("./") == std::string_view::npos) {
    throw sim::InputError("'" + file + "' is not one of the choices (allowed: " + kAlgorithms +
                          ")");
  }
  p.custom.algorithm = p.custom.load(file);
  p.custom.file = file;
  p.cc = CongestionControl::kCustom;
}

void declare_common(DcqcnParams& p, sim::ParamSet& params) {
  params.add({.key = "nic.cc",
              .range = kAlgorithms,
              .meaning = "congestion control; a FILE (.c, .cpp, .so) holds one's own algorithm",
              .get = [&p] { return sim::Param::Value(p.algorithm_name()); },
              .set = [&p](std::string_view text) { choose_algorithm(p, text); },
              .keeps_case = true});
  params.integer("nic.congestion.event_cycles", p.event_cycles, {1, 10'000}, "core cycles",
                 "arithmetic for one event of an algorithm other than DCQCN");
  params.power_of_two("nic.congestion.timestamps", p.timestamps, {1, 1U << 20U}, "packets",
                      "times of departure kept to measure round trips");
  for (std::size_t i = 0; i < p.custom.parameters.size(); ++i) {
    params.integer("nic.congestion.p" + std::to_string(i), p.custom.parameters.at(i),
                   {0, UINT64_MAX}, "", "a number for one's own algorithm");
  }
}

void declare_notification(DcqcnParams& p, sim::ParamSet& params) {
  params.integer("nic.dcqcn.np_priorities", p.np_priorities, {0, 255}, "",
                 "a bit for each priority whose marks are answered (roce_np/enable)");
  params.integer("nic.dcqcn.cnp_dscp", p.cnp_dscp, {0, 63}, "", "DSCP of CNPs (cnp_dscp)");
  params.optional_integer("nic.dcqcn.cnp_priority", p.cnp_priority, {0, 7},
                          DcqcnParams::kFlowPriority, "",
                          "priority of CNPs that have a VLAN tag; none: the QP's (cnp_802p_prio)");
  params.integer("nic.dcqcn.cnp_interval_ns", p.cnp_interval_ns, {0, kSecondNs}, "ns",
                 "least time between CNPs within their scope (N, min_time_between_cnps)");
  params.choice("nic.dcqcn.cnp_scope", p.cnp_scope, {"qp", "destination", "port"},
                "what shares one CNP interval");
}

void declare_reaction(DcqcnParams& p, sim::ParamSet& params) {
  params.choice("nic.dcqcn.variant", p.variant, {"paper", "connectx"},
                "whose rules DCQCN's sender follows");
  params.integer("nic.dcqcn.rp_priorities", p.rp_priorities, {0, 255}, "",
                 "a bit for each priority whose senders are controlled (roce_rp/enable)");
  params.real("nic.dcqcn.g", p.g, 0, 1, "",
              "weight of the latest period in alpha (g, 1 - dce_tcp_g / 1024)");
  params.real("nic.dcqcn.initial_alpha", p.initial_alpha, 0, 1, "",
              "alpha at a QP's first CNP (initial_alpha_value / 1024)");
  params.integer("nic.dcqcn.alpha_period_ns", p.alpha_period_ns, {1, kSecondNs}, "ns",
                 "time without a CNP after which alpha decays (K, dce_tcp_rtt)");
  params.integer("nic.dcqcn.cut_interval_ns", p.cut_interval_ns, {0, kSecondNs}, "ns",
                 "least time between rate cuts (rate_reduce_monitor_period)");
  params.integer("nic.dcqcn.increase_period_ns", p.increase_period_ns, {1, kSecondNs}, "ns",
                 "time between rate increases by the timer (T, rpg_time_reset)");
  params.integer("nic.dcqcn.increase_bytes", p.increase_bytes, {64, 4'000'000'000}, "bytes",
                 "wire bytes between rate increases by the byte counter (B, 64 rpg_byte_reset)");
  params.integer("nic.dcqcn.fast_recovery_stages", p.fast_recovery_stages, {0, 1000}, "",
                 "increases after a cut that leave the target rate as it is (F, rpg_threshold)");
  params.integer("nic.dcqcn.additive_mbps", p.additive_mbps, {0, kFastestMbps}, "Mb/s",
                 "step of the target rate in additive increase (Rai, rpg_ai_rate)");
  params.integer("nic.dcqcn.hyper_mbps", p.hyper_mbps, {0, kFastestMbps}, "Mb/s",
                 "step of the target rate in hyper increase (Rhai, rpg_hai_rate)");
  params.integer("nic.dcqcn.min_rate_mbps", p.min_rate_mbps, {1, kFastestMbps}, "Mb/s",
                 "rate below which no QP is cut (rpg_min_rate)");
  params.integer("nic.dcqcn.catch_up_ns", p.catch_up_ns, {0, kSecondNs}, "ns",
                 "lateness that a rate-limited QP may make up with its next packets");
}

void declare_connectx(ConnectxParams& p, sim::ParamSet& params) {
  params.integer("nic.dcqcn.connectx.gd", p.gd, {1, 15}, "",
                 "a cut takes 1024 alpha / 2^gd of the rate (rpg_gd)");
  params.integer("nic.dcqcn.connectx.min_dec_fac", p.min_dec_fac, {0, 100}, "%",
                 "share of the rate that a cut leaves at least (rpg_min_dec_fac)");
  params.integer("nic.dcqcn.connectx.first_cnp_rate_mbps", p.first_cnp_rate_mbps, {0, kFastestMbps},
                 "Mb/s", "rate at the first CNP; 0: the highest (rate_to_set_on_first_cnp)");
  params.integer("nic.dcqcn.connectx.max_rate_mbps", p.max_rate_mbps, {0, kFastestMbps}, "Mb/s",
                 "rate at which the limiter lets go; 0: the line rate (rpg_max_rate)");
  params.flag("nic.dcqcn.connectx.clamp_target", p.clamp_target,
              "every cut lowers the target to the current rate (clamp_tgt_rate)");
  params.flag("nic.dcqcn.connectx.clamp_target_after_timer", p.clamp_target_after_timer,
              "so does a cut after an increase by the timer (clamp_tgt_rate_after_time_inc)");
}

void declare_timely(TimelyParams& p, sim::ParamSet& params) {
  params.real("nic.timely.a", p.a, 0, 1, "", "weight of the latest change of the round trip");
  params.real("nic.timely.beta", p.beta, 0, 1, "", "strength of a decrease");
  params.integer("nic.timely.low_ns", p.low_ns, {0, kSecondNs}, "ns",
                 "round trip below which the rate always rises (Tlow)");
  params.integer("nic.timely.high_ns", p.high_ns, {0, kSecondNs}, "ns",
                 "round trip above which the rate always falls (Thigh)");
  params.integer("nic.timely.min_rtt_ns", p.min_rtt_ns, {1, kSecondNs}, "ns",
                 "change of the round trip that is a gradient of 1");
  params.integer("nic.timely.step_mbps", p.step_mbps, {0, kFastestMbps}, "Mb/s",
                 "additive increase; 0: a thousandth of the line rate");
  params.integer("nic.timely.min_rate_mbps", p.min_rate_mbps, {1, kFastestMbps}, "Mb/s",
                 "rate below which no QP is cut");
}

}  // namespace

std::string DcqcnParams::algorithm_name() const {
  if (cc == CongestionControl::kCustom) return custom.file;
  return std::string(kBuiltIn.at(static_cast<std::size_t>(cc)));
}

void DcqcnParams::declare(sim::ParamSet& params) {
  declare_common(*this, params);
  declare_notification(*this, params);
  declare_reaction(*this, params);
  declare_connectx(connectx, params);
  declare_timely(timely, params);
  params.integer("nic.nscc.base_rtt_ns", nscc.base_rtt_ns, {100, 10'000'000}, "ns",
                 "unloaded round trip of the longest path, which sets the largest window");
  params.integer("nic.nscc.target_ns", nscc.target_ns, {0, 10'000'000}, "ns",
                 "queueing delay to aim for; 0: one base round trip");
}

}  // namespace rnicsim
