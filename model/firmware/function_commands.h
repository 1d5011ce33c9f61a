/* The commands by which the PF's driver sets up virtual functions. See docs/sriov.md. A VF's driver
 * follows commands.h: it is asked for no context memory, and may set only the MAC address that it
 * was given. Freestanding C. */
#ifndef RNICSIM_MODEL_FIRMWARE_FUNCTION_COMMANDS_H
#define RNICSIM_MODEL_FIRMWARE_FUNCTION_COMMANDS_H

#include <stdint.h>

/* NOLINTBEGIN(modernize-*) */

enum {
  RNIC_MAX_VFS = 64,
  /* What each VF has, whatever its quotas. */
  RNIC_VF_PDS = 64,
  RNIC_VF_UARS = 16,
  RNIC_VF_EQS = 16,
  RNIC_VF_ATTACHMENTS = 8, /* at most: the table is shared */
  RNIC_MAX_VF_MBPS = 1600000,
  RNIC_MAX_VF_BURST_BYTES = 1 << 24
};

/* The quotas are set aside in the PF's context memory. Once the VF has made a QP, its address stays
 * until it is reset; and so for each kind of object, the quota can neither fall below the most that
 * it has had at once nor rise above the most that it was ever allowed. */
struct rnic_set_vf_in {
  uint32_t opcode;
  uint32_t vf; /* from 1 */
  uint32_t qps;
  uint32_t cqs;
  uint32_t keys;
  uint32_t srqs;
  uint8_t mac[6]; /* unicast, and no other function's */
  uint8_t reserved[2];
};

/* At any time. */
struct rnic_set_vf_rate_in {
  uint32_t opcode;
  uint32_t vf;
  uint32_t mbps; /* on the wire; 0 is no limit */
  uint32_t burst_bytes;
};

/* NOLINTEND(modernize-*) */

#endif
