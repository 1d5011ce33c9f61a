/* Protection domains, doorbell pages, EQs and SRQs: few enough to be counted on the chip. */
#include "model/firmware/internal.h"

/* Doorbell pages and EQs are numbered within a function, but PDs within the device: it is by them
 * that the datapath keeps the functions' keys apart. */
static uint32_t first_number(const struct rnic_firmware* fw, enum rnic_resource kind) {
  if (kind != RNIC_PD || !rnic_serves_vf(fw)) return 0;
  return RNIC_MAX_PDS + (fw->self->number - 1) * RNIC_VF_PDS;
}

static uint32_t* vf_references(struct rnic_vf* vf, enum rnic_resource kind, uint32_t index) {
  if (kind == RNIC_PD) return index < RNIC_VF_PDS ? &vf->references.pds[index] : NULL;
  if (kind == RNIC_UAR) return index < RNIC_VF_UARS ? &vf->references.uars[index] : NULL;
  return index < RNIC_VF_EQS ? &vf->references.eqs[index] : NULL;
}

/* The count of an object, or null if the function can have no such number. */
static uint32_t* references(struct rnic_firmware* fw, enum rnic_resource kind, uint32_t number) {
  if (kind == RNIC_SRQ) {
    return rnic_owns(fw, RNIC_TABLE_SRQS, number) ? &fw->srq_references[number] : NULL;
  }
  if (rnic_serves_vf(fw)) {
    return vf_references(rnic_served_vf(fw), kind, number - first_number(fw, kind));
  }
  if (kind == RNIC_PD) return number < RNIC_MAX_PDS ? &fw->pd_references[number] : NULL;
  if (kind == RNIC_UAR) return number < RNIC_MAX_UARS ? &fw->uar_references[number] : NULL;
  return number < RNIC_MAX_EQS ? &fw->eq_references[number] : NULL;
}

uint32_t rnic_resource_limit(struct rnic_firmware* fw, enum rnic_resource kind) {
  const bool vf = rnic_serves_vf(fw);
  if (kind == RNIC_PD) return vf ? RNIC_VF_PDS : RNIC_MAX_PDS;
  if (kind == RNIC_EQ) return vf ? RNIC_VF_EQS : RNIC_MAX_EQS;
  if (vf) return RNIC_VF_UARS;
  const uint32_t pages = rnic_read(fw->bus, RNIC_CORE_UAR_PAGES);
  return pages < RNIC_MAX_UARS ? pages : RNIC_MAX_UARS;
}

bool rnic_exists(struct rnic_firmware* fw, enum rnic_resource kind, const uint32_t* number) {
  const uint32_t* count = references(fw, kind, *number);
  return rnic_require(fw, count != NULL && *count != 0, RNIC_STATUS_NO_SUCH_OBJECT, number);
}

bool rnic_allocate(struct rnic_firmware* fw, enum rnic_resource kind) {
  const uint32_t limit = rnic_resource_limit(fw, kind);
  uint32_t* counts = references(fw, kind, first_number(fw, kind));
  uint32_t number = 0;
  while (number < limit && counts[number] != 0) ++number;
  if (!rnic_require(fw, number < limit, RNIC_STATUS_EXHAUSTED, NULL)) return false;
  counts[number] = 1;
  fw->out.result.value = first_number(fw, kind) + number;
  return true;
}

bool rnic_free(struct rnic_firmware* fw, enum rnic_resource kind, const uint32_t* number) {
  if (!rnic_exists(fw, kind, number)) return false;
  uint32_t* count = references(fw, kind, *number);
  if (!rnic_require(fw, *count == 1, RNIC_STATUS_IN_USE, number)) return false;
  *count = 0;
  return true;
}

void rnic_hold(struct rnic_firmware* fw, enum rnic_resource kind, uint32_t number) {
  ++*references(fw, kind, number);
}

/* The number comes from a context, which a faulty host may have overwritten. */
void rnic_let_go(struct rnic_firmware* fw, enum rnic_resource kind, uint32_t number) {
  uint32_t* count = references(fw, kind, number);
  if (count != NULL && *count > 1) --*count;
}

void rnic_alloc_pd(struct rnic_firmware* fw) {
  if (rnic_allocate(fw, RNIC_PD)) rnic_succeed(fw);
}

void rnic_free_pd(struct rnic_firmware* fw) {
  if (rnic_free(fw, RNIC_PD, &fw->in.object.number)) rnic_succeed(fw);
}

void rnic_alloc_uar(struct rnic_firmware* fw) {
  if (rnic_allocate(fw, RNIC_UAR)) rnic_succeed(fw);
}

void rnic_free_uar(struct rnic_firmware* fw) {
  if (rnic_free(fw, RNIC_UAR, &fw->in.object.number)) rnic_succeed(fw);
}
