/* From reset to a NIC that carries traffic, and the events of its link. */
#include "model/firmware/bring_up.h"

#include "model/firmware/internal.h"

enum { EVENT_PORT_CHANGE = 9, PORT_DOWN = 1, PORT_ACTIVE = 4 };

_Static_assert(sizeof(struct rnic_pfc_settings) / 4 == RNIC_BOARD_PFC_COUNT &&
                   sizeof(struct rnic_ets_settings) / 4 == RNIC_BOARD_ETS_COUNT &&
                   sizeof(struct rnic_dcqcn_settings) / 4 == RNIC_BOARD_DCQCN_COUNT,
               "the board holds them whole");

static void enable(struct rnic_bus* bus, uint32_t blocks) {
  rnic_write(bus, RNIC_ENABLE_BLOCKS, rnic_read(bus, RNIC_ENABLE_BLOCKS) | blocks);
}

void rnic_enable_command_path(struct rnic_bus* bus) {
  enable(bus, RNIC_ENABLE_BLOCKS_DMA_WINDOW | RNIC_ENABLE_BLOCKS_CONTEXT_WINDOW);
}

static void read_words(struct rnic_bus* bus, uint32_t offset, void* to, uint32_t bytes) {
  for (uint32_t at = 0; at < bytes; at += 4) {
    const uint32_t word = rnic_read(bus, offset + at);
    rnic_copy((uint8_t*)to + at, &word, sizeof word);
  }
}

void rnic_read_board(struct rnic_firmware* fw) {
  read_words(fw->bus, RNIC_BOARD_PFC(0), &fw->pfc, sizeof fw->pfc);
  read_words(fw->bus, RNIC_BOARD_ETS(0), &fw->ets, sizeof fw->ets);
  read_words(fw->bus, RNIC_BOARD_DCQCN(0), &fw->dcqcn, sizeof fw->dcqcn);
}

void rnic_enable_datapath(struct rnic_bus* bus) {
  enable(bus, RNIC_ENABLE_BLOCKS_SCHEDULER | RNIC_ENABLE_BLOCKS_CONGESTION);
}

void rnic_power_link(struct rnic_bus* bus) {
  rnic_write(bus, RNIC_LINK_CONTROL, RNIC_LINK_CONTROL_POWER);
}

bool rnic_link_locked(struct rnic_bus* bus) {
  return (rnic_read(bus, RNIC_LINK_STATUS) & RNIC_LINK_STATUS_LOCKED) != 0;
}

void rnic_enable_port(struct rnic_bus* bus) {
  enable(bus, RNIC_ENABLE_BLOCKS_TRANSMIT | RNIC_ENABLE_BLOCKS_RECEIVE);
}

void rnic_declare_ready(struct rnic_bus* bus) { rnic_write(bus, RNIC_INIT_STATUS, 0); }

void rnic_start_bring_up(struct rnic_firmware* fw) {
  rnic_enable_command_path(fw->bus);
  rnic_read_board(fw);
  rnic_load_mac(fw);
  rnic_load_transmit(fw);
  rnic_load_dcqcn(fw);
  rnic_enable_datapath(fw->bus);
  rnic_power_link(fw->bus);
  fw->port_down = (rnic_read(fw->bus, RNIC_PORT_STATUS) & RNIC_PORT_STATUS_UP) == 0;
  fw->awaits_lock = true;
  rnic_on_link(fw); /* if only the core was reset, the PLL has stayed locked */
}

static void announce_port(struct rnic_firmware* fw, bool down) {
  if (down == fw->port_down) return;
  fw->port_down = down;
  rnic_write(fw->bus, RNIC_EVENT_NUMBER, RNIC_PORT_NUMBER);
  for (uint32_t function = 0; function <= fw->vf_count; ++function) {
    if (function != 0 && rnic_function_at(fw, function)->asynchronous_eqs == 0) continue;
    rnic_write(fw->bus, RNIC_EVENT_POST,
               RNIC_PUT(RNIC_EVENT_POST_TYPE, EVENT_PORT_CHANGE) |
                   RNIC_PUT(RNIC_EVENT_POST_SUBTYPE, down ? PORT_DOWN : PORT_ACTIVE) |
                   RNIC_PUT(RNIC_EVENT_POST_FUNCTION, function) | RNIC_EVENT_POST_START);
  }
}

void rnic_on_link(struct rnic_firmware* fw) {
  if (fw->awaits_lock && rnic_link_locked(fw->bus)) {
    fw->awaits_lock = false;
    rnic_enable_port(fw->bus);
    rnic_declare_ready(fw->bus);
  }
  if ((rnic_read(fw->bus, RNIC_LINK_STATUS) & RNIC_LINK_STATUS_WENT_DOWN) != 0) {
    rnic_write(fw->bus, RNIC_LINK_STATUS, RNIC_LINK_STATUS_WENT_DOWN);
    announce_port(fw, true);
  }
  announce_port(fw, (rnic_read(fw->bus, RNIC_PORT_STATUS) & RNIC_PORT_STATUS_UP) == 0);
}
