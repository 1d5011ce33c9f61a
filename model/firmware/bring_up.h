/* The steps from reset to a NIC that carries traffic, for firmware that takes them itself. The
 * reset event of rnic_firmware_run() takes them in this order. See docs/bring-up.md. */
#ifndef RNICSIM_MODEL_FIRMWARE_BRING_UP_H
#define RNICSIM_MODEL_FIRMWARE_BRING_UP_H

#include "model/firmware/firmware.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Clears `fw` and the reset event, and tells the host the revision. */
void rnic_firmware_init(struct rnic_firmware* fw, struct rnic_bus* bus);
/* The DMA window and the context window. */
void rnic_enable_command_path(struct rnic_bus* bus);
/* Into fw->pfc, fw->ets and fw->dcqcn, from which the next three load the blocks. */
void rnic_read_board(struct rnic_firmware* fw);
void rnic_load_mac(struct rnic_firmware* fw);
void rnic_load_transmit(struct rnic_firmware* fw);
void rnic_load_dcqcn(struct rnic_firmware* fw);
/* The scheduler and congestion control. */
void rnic_enable_datapath(struct rnic_bus* bus);
void rnic_power_link(struct rnic_bus* bus);
/* CORE_EVENTS.LINK is set when this becomes true. */
bool rnic_link_locked(struct rnic_bus* bus);
void rnic_enable_port(struct rnic_bus* bus);
/* The driver may begin. */
void rnic_declare_ready(struct rnic_bus* bus);

#ifdef __cplusplus
}
#endif

#endif
