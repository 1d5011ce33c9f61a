/* Commands for the port: its state, addresses and multicast groups. */
#include "model/firmware/internal.h"

enum { MAX_VLAN_ID = 4094 };

void rnic_query_port(struct rnic_firmware* fw) {
  fw->out.result.value = rnic_read(fw->bus, RNIC_PORT_STATUS) & RNIC_PORT_STATUS_UP;
  rnic_succeed(fw);
}

void rnic_set_ethernet_qp(struct rnic_firmware* fw, uint32_t qpn) {
  fw->self->ethernet_qp = qpn;
  rnic_write(fw->bus, RNIC_PORT_ETHERNET_QP,
             RNIC_PUT(RNIC_PORT_ETHERNET_QP_NUMBER, qpn) | RNIC_PORT_ETHERNET_QP_LOAD);
}

static void load_port_mac(struct rnic_firmware* fw) {
  const uint8_t* mac = fw->in.set_port_mac.mac;

  rnic_copy(fw->self->port_mac, mac, sizeof fw->self->port_mac);
  rnic_write(fw->bus, RNIC_PORT_MAC_LOW, rnic_big_endian(mac + 2, 4));
  rnic_write(fw->bus, RNIC_PORT_MAC_HIGH,
             RNIC_PUT(RNIC_PORT_MAC_HIGH_BYTES, rnic_big_endian(mac, 2)) | RNIC_PORT_MAC_HIGH_LOAD);
  rnic_succeed(fw);
}

void rnic_set_port_mac(struct rnic_firmware* fw) {
  const uint8_t* mac = fw->in.set_port_mac.mac;
  if (!rnic_require(fw, rnic_is_unicast(mac), RNIC_STATUS_OUT_OF_RANGE, mac)) return;
  if (rnic_serves_vf(fw)) {
    const bool given = rnic_same(mac, fw->self->port_mac, sizeof fw->self->port_mac);
    if (rnic_require(fw, given, RNIC_STATUS_NOT_PERMITTED, mac)) rnic_succeed(fw);
  } else if (rnic_mac_is_free(fw, fw->self, mac)) {
    load_port_mac(fw);
  }
}

static bool is_foreign_gid(struct rnic_firmware* fw, const uint8_t* gid) {
  for (uint32_t number = 0; number <= fw->vf_count; ++number) {
    const struct rnic_function* other = rnic_function_at(fw, number);
    for (uint32_t i = 0; other != fw->self && i < RNIC_MAX_GIDS; ++i) {
      const struct rnic_gid_entry* entry = &other->gids[i];
      if (entry->roce_version != 0 && rnic_same(entry->gid, gid, sizeof entry->gid)) return true;
    }
  }
  return false;
}

static void write_gid(struct rnic_firmware* fw, const uint8_t* gid) {
  for (uint32_t i = 0; i < RNIC_PORT_GID_COUNT; ++i, gid += 4) {
    const uint32_t word =
        gid[0] | (uint32_t)gid[1] << 8U | (uint32_t)gid[2] << 16U | (uint32_t)gid[3] << 24U;
    rnic_write(fw->bus, RNIC_PORT_GID(i), word);
  }
}

void rnic_set_gid(struct rnic_firmware* fw) {
  const struct rnic_set_gid_in* in = &fw->in.set_gid;
  const bool has_address = in->roce_version == 0 || !rnic_is_zero(in->gid, sizeof in->gid);
  if (!(RNIC_IN_RANGE(fw, in->index, 0, RNIC_MAX_GIDS - 1) &&
        RNIC_IN_RANGE(fw, in->roce_version, 0, 2) && RNIC_IN_RANGE(fw, in->has_vlan, 0, 1) &&
        RNIC_IN_RANGE(fw, in->vlan_id, 0, MAX_VLAN_ID) &&
        rnic_require(fw, has_address, RNIC_STATUS_OUT_OF_RANGE, in->gid) &&
        rnic_require(fw, in->roce_version == 0 || !is_foreign_gid(fw, in->gid), RNIC_STATUS_IN_USE,
                     in->gid))) {
    return;
  }
  struct rnic_gid_entry* entry = &fw->self->gids[in->index];
  rnic_copy(entry->gid, in->gid, sizeof entry->gid);
  entry->vlan_id = in->vlan_id;
  entry->has_vlan = in->has_vlan;
  entry->roce_version = in->roce_version;
  write_gid(fw, entry->gid);
  rnic_write(fw->bus, RNIC_PORT_ADDRESS,
             RNIC_PUT(RNIC_PORT_ADDRESS_VLAN_ID, entry->vlan_id) |
                 RNIC_PUT(RNIC_PORT_ADDRESS_HAS_VLAN, entry->has_vlan) |
                 RNIC_PUT(RNIC_PORT_ADDRESS_ENCAPSULATION, rnic_encapsulation_of(entry)) |
                 RNIC_PUT(RNIC_PORT_ADDRESS_INDEX, in->index) |
                 (in->roce_version != 0 ? RNIC_PORT_ADDRESS_VALID : 0) | RNIC_PORT_ADDRESS_LOAD);
  rnic_succeed(fw);
}

/* The first entry of that QP and, unless it is null, that group; else RNIC_MAX_ATTACHMENTS. */
static uint32_t find_attachment(const struct rnic_firmware* fw, uint32_t qpn,
                                const uint8_t* group) {
  uint32_t index = 0;
  for (; index < RNIC_MAX_ATTACHMENTS; ++index) {
    const struct rnic_attachment* entry = &fw->attachments[index];
    if (entry->qpn == qpn && (group == NULL || rnic_same(entry->group, group, sizeof entry->group)))
      break;
  }
  return index;
}

bool rnic_is_attached(const struct rnic_firmware* fw, uint32_t qpn) {
  return find_attachment(fw, qpn, NULL) < RNIC_MAX_ATTACHMENTS;
}

static void load_attachment(struct rnic_firmware* fw, uint32_t index, uint32_t qpn) {
  struct rnic_attachment* entry = &fw->attachments[index];
  entry->qpn = qpn;
  rnic_copy(entry->group, fw->in.multicast.group, sizeof entry->group);
  write_gid(fw, entry->group);
  rnic_write(fw->bus, RNIC_PORT_MULTICAST,
             RNIC_PUT(RNIC_PORT_MULTICAST_QP, qpn) | RNIC_PUT(RNIC_PORT_MULTICAST_INDEX, index) |
                 RNIC_PORT_MULTICAST_LOAD);
}

bool rnic_leave_one_group(struct rnic_firmware* fw, uint32_t qpn) {
  const uint32_t index = find_attachment(fw, qpn, NULL);
  if (index < RNIC_MAX_ATTACHMENTS) load_attachment(fw, index, 0);
  return index < RNIC_MAX_ATTACHMENTS;
}

/* An empty entry that the function may take, or RNIC_MAX_ATTACHMENTS. */
static uint32_t find_room(const struct rnic_firmware* fw) {
  uint32_t held = 0;
  for (uint32_t i = 0; rnic_serves_vf(fw) && i < RNIC_MAX_ATTACHMENTS; ++i) {
    if (rnic_owns(fw, RNIC_TABLE_QPS, fw->attachments[i].qpn)) ++held;
  }
  return held < RNIC_VF_ATTACHMENTS ? find_attachment(fw, 0, NULL) : RNIC_MAX_ATTACHMENTS;
}

static void attach(struct rnic_firmware* fw) {
  const struct rnic_multicast_in* in = &fw->in.multicast;
  const bool may_join =
      fw->context.qp.config.transport == RNIC_TRANSPORT_UD && in->qpn != fw->self->gsi_qp;
  uint32_t index = find_attachment(fw, in->qpn, in->group);
  if (index == RNIC_MAX_ATTACHMENTS) index = find_room(fw);
  if (rnic_require(fw, may_join, RNIC_STATUS_OUT_OF_RANGE, &in->qpn) &&
      rnic_require(fw, index < RNIC_MAX_ATTACHMENTS, RNIC_STATUS_EXHAUSTED, NULL)) {
    load_attachment(fw, index, in->qpn);
    rnic_succeed(fw);
  }
}

void rnic_attach_multicast(struct rnic_firmware* fw) {
  const uint8_t* group = fw->in.multicast.group;
  const bool is_group = group[0] == 0xFF || (rnic_is_ipv4(group) && group[12] >> 4U == 0xE);
  if (rnic_require(fw, is_group, RNIC_STATUS_OUT_OF_RANGE, group)) rnic_open_qp(fw, attach);
}

static void detach(struct rnic_firmware* fw) {
  const struct rnic_multicast_in* in = &fw->in.multicast;
  const uint32_t index = find_attachment(fw, in->qpn, in->group);
  if (rnic_require(fw, index < RNIC_MAX_ATTACHMENTS, RNIC_STATUS_NO_SUCH_OBJECT, in->group)) {
    load_attachment(fw, index, 0);
    rnic_succeed(fw);
  }
}

void rnic_detach_multicast(struct rnic_firmware* fw) { rnic_open_qp(fw, detach); }
