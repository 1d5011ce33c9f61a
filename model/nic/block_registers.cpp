#include "model/nic/block_registers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "model/firmware/settings_commands.h"
#include "model/mac/mac.h"
#include "model/scheduler/scheduler.h"
#include "model/transmit/transmit_queue.h"
#include "rnic_registers.h"

namespace rnicsim {
namespace {

std::uint8_t byte_of(std::uint32_t value) { return static_cast<std::uint8_t>(value); }

std::uint64_t wide(RegisterFile& registers, std::uint32_t low_offset) {
  return std::uint64_t{registers[low_offset + 4]} << 32U | registers[low_offset];
}

template <class Value>
void store(RegisterFile& registers, std::uint32_t offset, const Value& value) {
  std::memcpy(registers.bytes(offset).data(), &value, sizeof value);
}

rnic_pfc_settings board_pfc(const MacParams& mac) {
  return {.enabled = byte_of(mac.pfc ? 1 : 0),
          .priorities = byte_of(mac.pfc_priorities),
          .global_pause = byte_of(mac.global_pause ? 1 : 0),
          .pause_quanta = mac.pause_quanta,
          .xoff_bytes = mac.xoff_bytes,
          .xon_bytes = mac.xon_bytes,
          .storm_timeout_us = mac.storm_timeout_us};
}

rnic_dcqcn_settings board_dcqcn(const DcqcnParams& params) {
  const auto fraction = [](double value) {
    return static_cast<std::uint32_t>(std::llround(value * RNIC_DCQCN_ONE));
  };
  return {.g = fraction(params.g),
          .initial_alpha = fraction(params.initial_alpha),
          .alpha_period_ns = params.alpha_period_ns,
          .cut_interval_ns = params.cut_interval_ns,
          .increase_period_ns = params.increase_period_ns,
          .increase_bytes = params.increase_bytes,
          .fast_recovery_stages = params.fast_recovery_stages,
          .additive_mbps = params.additive_mbps,
          .hyper_mbps = params.hyper_mbps,
          .min_rate_mbps = params.min_rate_mbps,
          .catch_up_ns = params.catch_up_ns,
          .cnp_interval_ns = params.cnp_interval_ns,
          .rp_priorities = byte_of(params.rp_priorities),
          .np_priorities = byte_of(params.np_priorities),
          .cnp_dscp = byte_of(params.cnp_dscp),
          .cnp_priority = byte_of(params.cnp_priority)};
}

std::vector<MacWrite> mac_writes(RegisterFile& registers) {
  std::vector<MacWrite> writes{{MacWrite::kQuanta, registers[RNIC_MAC_QUANTA]},
                               {MacWrite::kRefresh, registers[RNIC_MAC_REFRESH]},
                               {MacWrite::kGlobal, registers[RNIC_MAC_GLOBAL]},
                               {MacWrite::kObey, registers[RNIC_MAC_OBEY]},
                               {MacWrite::kLossless, registers[RNIC_MAC_LOSSLESS]},
                               {MacWrite::kXoff, registers[RNIC_MAC_XOFF]},
                               {MacWrite::kXon, registers[RNIC_MAC_XON]},
                               {MacWrite::kStorm, wide(registers, RNIC_MAC_STORM_LOW)}};
  for (std::uint32_t priority = 0; priority < RNIC_MAC_COST_COUNT; ++priority) {
    writes.push_back({byte_of(MacWrite::kCost0 + priority), registers[RNIC_MAC_COST(priority)]});
  }
  return writes;
}

/// Firmware can write anything, but nothing may be divided by zero.
Dcqcn::Settings dcqcn_settings(RegisterFile& registers, protocol::DcqcnConfig config) {
  const auto positive = [&](std::uint32_t offset) { return std::max(registers[offset], 1U); };
  config.line_rate = std::min<std::uint32_t>(positive(RNIC_DCQCN_LINE_RATE), INT32_MAX);
  config.min_rate = positive(RNIC_DCQCN_MIN_RATE);
  config.additive_step = registers[RNIC_DCQCN_ADDITIVE_STEP];
  config.hyper_step = registers[RNIC_DCQCN_HYPER_STEP];
  config.gain = std::min(registers[RNIC_DCQCN_GAIN], protocol::kDcqcnOne);
  config.initial_alpha = std::min(registers[RNIC_DCQCN_INITIAL_ALPHA], protocol::kDcqcnOne);
  config.fast_recovery_stages = registers[RNIC_DCQCN_FAST_RECOVERY_STAGES];
  config.increase_bytes = positive(RNIC_DCQCN_INCREASE_BYTES);
  config.increase_period = positive(RNIC_DCQCN_INCREASE_PERIOD);
  config.alpha_period = positive(RNIC_DCQCN_ALPHA_PERIOD);
  config.cnp_interval = registers[RNIC_DCQCN_CNP_INTERVAL];
  config.cut_interval = registers[RNIC_DCQCN_CUT_INTERVAL];
  config.catch_up = registers[RNIC_DCQCN_CATCH_UP];
  config.byte_time = std::max<std::uint64_t>(wide(registers, RNIC_DCQCN_BYTE_TIME_LOW), 1);
  const std::uint32_t priorities = registers[RNIC_DCQCN_PRIORITIES];
  const std::uint32_t cnp = registers[RNIC_DCQCN_CNP];
  return {config, RNIC_GET(RNIC_DCQCN_PRIORITIES_REACTION, priorities),
          RNIC_GET(RNIC_DCQCN_PRIORITIES_NOTIFICATION, priorities),
          RNIC_GET(RNIC_DCQCN_CNP_DSCP, cnp),
          std::min(RNIC_GET(RNIC_DCQCN_CNP_PRIORITY, cnp), DcqcnParams::kFlowPriority)};
}

}  // namespace

BlockRegisters::BlockRegisters(BringUp& bring_up, const NicParams& params, const Ports& ports)
    : registers_(bring_up.registers()),
      params_(params),
      ports_(ports),
      congestion_(bring_up, ports.dcqcn) {
  bring_up.connect(*this);
  ports.mac.on_disabled_use.listen([&bring_up](Mac::Half half) {
    bring_up.note_use(half == Mac::Half::kTransmit ? RNIC_ENABLE_BLOCKS_TRANSMIT
                                                   : RNIC_ENABLE_BLOCKS_RECEIVE);
  });
  ports.scheduler.on_disabled_use.listen(
      [&bring_up] { bring_up.note_use(RNIC_ENABLE_BLOCKS_SCHEDULER); });
  ports.dcqcn.on_disabled_use.listen(
      [&bring_up] { bring_up.note_use(RNIC_ENABLE_BLOCKS_CONGESTION); });
  describe_board();
  ports.mac.preset(mac_writes(registers_));
  load_transmit();
  ports.dcqcn.preset(dcqcn_settings(registers_, ports.dcqcn.config()));
  enable(0);
}

void BlockRegisters::describe_board() {
  const MacParams& mac = ports_.mac.params();
  const std::uint64_t hertz = ports_.mac.clock().hertz();
  registers_[RNIC_BOARD_CORE_HERTZ_LOW] = static_cast<std::uint32_t>(hertz);
  registers_[RNIC_BOARD_CORE_HERTZ_HIGH] = static_cast<std::uint32_t>(hertz >> 32U);
  registers_[RNIC_BOARD_LINK_GBPS] = mac.gbps;
  registers_[RNIC_BOARD_WORD_BYTES] = mac.word_bytes();
  registers_[RNIC_BOARD_BUFFER_BYTES] = mac.xoff_bytes + mac.headroom_bytes;
  rnic_ets_settings ets{};
  std::ranges::transform(mac.ets_weights, ets.weights, byte_of);
  store(registers_, RNIC_BOARD_PFC(0), board_pfc(mac));
  store(registers_, RNIC_BOARD_ETS(0), ets);
  store(registers_, RNIC_BOARD_DCQCN(0), board_dcqcn(params_.dcqcn));
  store(registers_, RNIC_BOARD_PARAMETER(0), params_.dcqcn.custom.parameters);
}

void BlockRegisters::load_mac() { ports_.mac.configure(mac_writes(registers_)); }

void BlockRegisters::load_transmit() {
  EtsArbiter::Weights weights{};
  for (std::uint32_t priority = 0; priority < weights.size(); ++priority) {
    const std::uint32_t share = registers_[RNIC_TRANSMIT_SHARE(priority)];
    weights[priority] = RNIC_GET(RNIC_TRANSMIT_SHARE_WEIGHT, share);
    ports_.transmit_queue.set_cost(priority, RNIC_GET(RNIC_TRANSMIT_SHARE_COST, share));
  }
  ports_.scheduler.set_weights(weights);
}

void BlockRegisters::load_dcqcn() {
  ports_.dcqcn.configure(dcqcn_settings(registers_, ports_.dcqcn.config()));
}

void BlockRegisters::enable(std::uint32_t blocks) {
  ports_.scheduler.set_enabled((blocks & RNIC_ENABLE_BLOCKS_SCHEDULER) != 0);
  ports_.dcqcn.set_enabled((blocks & RNIC_ENABLE_BLOCKS_CONGESTION) != 0);
  if ((blocks & RNIC_ENABLE_BLOCKS_CONGESTION) == 0) congestion_.drop();
  ports_.mac.set_enabled((blocks & RNIC_ENABLE_BLOCKS_TRANSMIT) != 0,
                         (blocks & RNIC_ENABLE_BLOCKS_RECEIVE) != 0);
}

}  // namespace rnicsim
