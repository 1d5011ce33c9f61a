/* From settings in people's units to the registers of the blocks. */
#include "model/firmware/bring_up.h"

enum {
  ALL_PRIORITIES = 0xFF,
  QUANTUM_BYTES = 64,
  BYTES_PER_US_AT_1_GBPS = 125,
  BYTE_TIME_FRACTION_BITS = 20,
  SECOND_NS = 1000000000
};

static uint32_t cost_of(uint32_t weight) {
  return weight == 0 ? 0 : (RNIC_MAC_COST_VALUE + weight / 2) / weight;
}

void rnic_load_mac(struct rnic_firmware* fw) {
  struct rnic_bus* bus = fw->bus;
  const struct rnic_pfc_settings* pfc = &fw->pfc;
  const uint32_t word_bytes = rnic_read(bus, RNIC_BOARD_WORD_BYTES);
  const uint32_t with_pfc = pfc->enabled && !pfc->global_pause ? pfc->priorities : 0;
  const uint64_t storm = (uint64_t)pfc->storm_timeout_us * rnic_read(bus, RNIC_BOARD_LINK_GBPS) *
                         BYTES_PER_US_AT_1_GBPS / word_bytes;
  rnic_write(bus, RNIC_MAC_QUANTA, pfc->pause_quanta);
  rnic_write(bus, RNIC_MAC_REFRESH, pfc->pause_quanta * QUANTUM_BYTES / 2 / word_bytes);
  rnic_write(bus, RNIC_MAC_GLOBAL, pfc->global_pause);
  rnic_write(bus, RNIC_MAC_OBEY,
             with_pfc | (pfc->enabled || pfc->global_pause ? RNIC_MAC_OBEY_PAUSE : 0));
  rnic_write(bus, RNIC_MAC_LOSSLESS, pfc->global_pause ? ALL_PRIORITIES : with_pfc);
  rnic_write(bus, RNIC_MAC_XOFF, pfc->xoff_bytes);
  rnic_write(bus, RNIC_MAC_XON, pfc->xon_bytes);
  rnic_write(bus, RNIC_MAC_STORM_LOW, (uint32_t)storm);
  rnic_write(bus, RNIC_MAC_STORM_HIGH, (uint32_t)(storm >> 32U));
  for (uint32_t priority = 0; priority < RNIC_PRIORITIES; ++priority) {
    rnic_write(bus, RNIC_MAC_COST(priority), cost_of(fw->ets.weights[priority]));
  }
  rnic_write(bus, RNIC_MAC_CONTROL, RNIC_MAC_CONTROL_LOAD);
}

void rnic_load_transmit(struct rnic_firmware* fw) {
  for (uint32_t priority = 0; priority < RNIC_PRIORITIES; ++priority) {
    const uint32_t weight = fw->ets.weights[priority];
    rnic_write(fw->bus, RNIC_TRANSMIT_SHARE(priority),
               RNIC_PUT(RNIC_TRANSMIT_SHARE_WEIGHT, weight) |
                   RNIC_PUT(RNIC_TRANSMIT_SHARE_COST, cost_of(weight)));
  }
  rnic_write(fw->bus, RNIC_TRANSMIT_CONTROL, RNIC_TRANSMIT_CONTROL_LOAD);
}

/* Rounded up, and held to what a register takes. */
static uint32_t cycles_in(uint32_t ns, uint64_t hertz) {
  const uint64_t cycles = (ns * hertz + SECOND_NS - 1) / SECOND_NS;
  return cycles > UINT32_MAX ? UINT32_MAX : (uint32_t)cycles;
}

void rnic_load_dcqcn(struct rnic_firmware* fw) {
  struct rnic_bus* bus = fw->bus;
  const struct rnic_dcqcn_settings* dcqcn = &fw->dcqcn;
  const uint64_t high = rnic_read(bus, RNIC_BOARD_CORE_HERTZ_HIGH);
  const uint64_t hertz = high << 32U | rnic_read(bus, RNIC_BOARD_CORE_HERTZ_LOW);
  const uint64_t byte_time = ((hertz * 8 << BYTE_TIME_FRACTION_BITS) + 999) / 1000;
  rnic_write(bus, RNIC_DCQCN_LINE_RATE, rnic_read(bus, RNIC_BOARD_LINK_GBPS) * 1000000);
  rnic_write(bus, RNIC_DCQCN_MIN_RATE, dcqcn->min_rate_mbps * 1000);
  rnic_write(bus, RNIC_DCQCN_ADDITIVE_STEP, dcqcn->additive_mbps * 1000);
  rnic_write(bus, RNIC_DCQCN_HYPER_STEP, dcqcn->hyper_mbps * 1000);
  rnic_write(bus, RNIC_DCQCN_GAIN, dcqcn->g);
  rnic_write(bus, RNIC_DCQCN_INITIAL_ALPHA, dcqcn->initial_alpha);
  rnic_write(bus, RNIC_DCQCN_FAST_RECOVERY_STAGES, dcqcn->fast_recovery_stages);
  rnic_write(bus, RNIC_DCQCN_INCREASE_BYTES, dcqcn->increase_bytes);
  rnic_write(bus, RNIC_DCQCN_INCREASE_PERIOD, cycles_in(dcqcn->increase_period_ns, hertz));
  rnic_write(bus, RNIC_DCQCN_ALPHA_PERIOD, cycles_in(dcqcn->alpha_period_ns, hertz));
  rnic_write(bus, RNIC_DCQCN_CNP_INTERVAL, cycles_in(dcqcn->cnp_interval_ns, hertz));
  rnic_write(bus, RNIC_DCQCN_CUT_INTERVAL, cycles_in(dcqcn->cut_interval_ns, hertz));
  rnic_write(bus, RNIC_DCQCN_CATCH_UP, cycles_in(dcqcn->catch_up_ns, hertz));
  rnic_write(bus, RNIC_DCQCN_BYTE_TIME_LOW, (uint32_t)byte_time);
  rnic_write(bus, RNIC_DCQCN_BYTE_TIME_HIGH, (uint32_t)(byte_time >> 32U));
  rnic_write(bus, RNIC_DCQCN_PRIORITIES,
             RNIC_PUT(RNIC_DCQCN_PRIORITIES_REACTION, dcqcn->rp_priorities) |
                 RNIC_PUT(RNIC_DCQCN_PRIORITIES_NOTIFICATION, dcqcn->np_priorities));
  rnic_write(bus, RNIC_DCQCN_CNP,
             RNIC_PUT(RNIC_DCQCN_CNP_DSCP, dcqcn->cnp_dscp) |
                 RNIC_PUT(RNIC_DCQCN_CNP_PRIORITY, dcqcn->cnp_priority));
  rnic_write(bus, RNIC_DCQCN_CONTROL, RNIC_DCQCN_CONTROL_LOAD);
}
