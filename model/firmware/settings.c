/* Commands for PFC, ETS and DCQCN. */
#include "model/firmware/bring_up.h"
#include "model/firmware/internal.h"

enum {
  MIN_QUANTA = 256,
  MAX_STORM_US = 8000000,
  MAX_WEIGHT = 100,
  MAX_NS = 1000000000,
  MAX_MBPS = 1600000,
  MIN_INCREASE_BYTES = 64,
  MAX_STAGES = 1000
};
#define MAX_INCREASE_BYTES 4000000000U

void rnic_query_pfc(struct rnic_firmware* fw) {
  rnic_copy(&fw->out.pfc.settings, &fw->pfc, sizeof fw->pfc);
  rnic_succeed(fw);
}

void rnic_set_pfc(struct rnic_firmware* fw) {
  const struct rnic_pfc_settings* in = &fw->in.set_pfc.settings;
  if (!(RNIC_IN_RANGE(fw, in->enabled, 0, 1) && RNIC_IN_RANGE(fw, in->global_pause, 0, 1) &&
        RNIC_IN_RANGE(fw, in->pause_quanta, MIN_QUANTA, RNIC_MAC_QUANTA_VALUE) &&
        RNIC_IN_RANGE(fw, in->xoff_bytes, 1, rnic_read(fw->bus, RNIC_BOARD_BUFFER_BYTES)) &&
        RNIC_IN_RANGE(fw, in->xon_bytes, 0, in->xoff_bytes - 1) &&
        RNIC_IN_RANGE(fw, in->storm_timeout_us, 0, MAX_STORM_US))) {
    return;
  }
  rnic_copy(&fw->pfc, in, sizeof fw->pfc);
  rnic_load_mac(fw);
  rnic_succeed(fw);
}

void rnic_query_ets(struct rnic_firmware* fw) {
  rnic_copy(&fw->out.ets.settings, &fw->ets, sizeof fw->ets);
  rnic_succeed(fw);
}

void rnic_set_ets(struct rnic_firmware* fw) {
  const struct rnic_ets_settings* in = &fw->in.set_ets.settings;
  for (uint32_t priority = 0; priority < RNIC_PRIORITIES; ++priority) {
    if (!RNIC_IN_RANGE(fw, in->weights[priority], 0, MAX_WEIGHT)) return;
  }
  rnic_copy(&fw->ets, in, sizeof fw->ets);
  rnic_load_mac(fw);
  rnic_load_transmit(fw);
  rnic_succeed(fw);
}

void rnic_query_dcqcn(struct rnic_firmware* fw) {
  rnic_copy(&fw->out.dcqcn.settings, &fw->dcqcn, sizeof fw->dcqcn);
  rnic_succeed(fw);
}

static bool valid_dcqcn(struct rnic_firmware* fw, const struct rnic_dcqcn_settings* in) {
  return RNIC_IN_RANGE(fw, in->g, 0, RNIC_DCQCN_ONE) &&
         RNIC_IN_RANGE(fw, in->initial_alpha, 0, RNIC_DCQCN_ONE) &&
         RNIC_IN_RANGE(fw, in->alpha_period_ns, 1, MAX_NS) &&
         RNIC_IN_RANGE(fw, in->cut_interval_ns, 0, MAX_NS) &&
         RNIC_IN_RANGE(fw, in->increase_period_ns, 1, MAX_NS) &&
         RNIC_IN_RANGE(fw, in->increase_bytes, MIN_INCREASE_BYTES, MAX_INCREASE_BYTES) &&
         RNIC_IN_RANGE(fw, in->fast_recovery_stages, 0, MAX_STAGES) &&
         RNIC_IN_RANGE(fw, in->additive_mbps, 0, MAX_MBPS) &&
         RNIC_IN_RANGE(fw, in->hyper_mbps, 0, MAX_MBPS) &&
         RNIC_IN_RANGE(fw, in->min_rate_mbps, 1, rnic_read(fw->bus, RNIC_BOARD_LINK_GBPS) * 1000) &&
         RNIC_IN_RANGE(fw, in->catch_up_ns, 0, MAX_NS) &&
         RNIC_IN_RANGE(fw, in->cnp_interval_ns, 0, MAX_NS) &&
         RNIC_IN_RANGE(fw, in->cnp_dscp, 0, RNIC_DCQCN_CNP_DSCP) &&
         RNIC_IN_RANGE(fw, in->cnp_priority, 0, RNIC_CNP_FLOW_PRIORITY);
}

/* Every QP is a user of its PD. */
static bool may_have_qps(const struct rnic_firmware* fw) {
  for (uint32_t pd = 0; pd < RNIC_MAX_PDS; ++pd) {
    if (fw->pd_references[pd] > 1) return true;
  }
  for (uint32_t i = 0; i < fw->vf_count; ++i) {
    for (uint32_t pd = 0; pd < RNIC_VF_PDS; ++pd) {
      if (fw->vfs[i].references.pds[pd] > 1) return true;
    }
  }
  return false;
}

void rnic_set_dcqcn(struct rnic_firmware* fw) {
  const struct rnic_dcqcn_settings* in = &fw->in.set_dcqcn.settings;
  if (!(valid_dcqcn(fw, in) &&
        rnic_require(fw, in->min_rate_mbps <= fw->dcqcn.min_rate_mbps || !may_have_qps(fw),
                     RNIC_STATUS_IN_USE, &in->min_rate_mbps))) {
    return;
  }
  rnic_copy(&fw->dcqcn, in, sizeof fw->dcqcn);
  rnic_load_dcqcn(fw);
  rnic_succeed(fw);
}
