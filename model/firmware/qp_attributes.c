/* Checks the attributes of MODIFY_QP, and puts them into the QP's context. */
#include "model/firmware/internal.h"

enum {
  MAX_24_BITS = 0xFFFFFF,
  MAX_FLOW_LABEL = 0xFFFFF,
  MAX_TIMER_CODE = 31,
  MAX_RETRIES = 7,
  MAX_SERVICE_LEVEL = 7,
  MIN_LOG_MTU = 8,
  MAX_LOG_MTU = 12,
  DEFAULT_PKEY = 0xFFFF,
  VLAN_PRIORITY_SHIFT = 13,
  ECN_MASK = 3,
  ECN_CAPABLE = 2 /* ECT(0) */
};

static bool has(const struct rnic_firmware* fw, enum rnic_qp_attribute attribute) {
  return (fw->in.modify_qp.mask & (uint32_t)attribute) != 0;
}

/* Whether a QP that has no path is taking its MTU and priority. */
static bool starts_unconnected(const struct rnic_firmware* fw) {
  const struct rnic_qp_config* config = &fw->context.qp.config;
  return config->state == RNIC_QP_RESET &&
         (config->transport == RNIC_TRANSPORT_UD || config->transport == RNIC_TRANSPORT_ETHERNET);
}

static bool valid_source(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  return rnic_require(fw, rnic_is_unicast(fw->self->port_mac), RNIC_STATUS_NO_PORT_MAC, NULL) &&
         RNIC_IN_RANGE(fw, in->gid_index, 0, RNIC_MAX_GIDS - 1) &&
         rnic_require(fw, fw->self->gids[in->gid_index].roce_version != 0,
                      RNIC_STATUS_NO_SUCH_OBJECT, &in->gid_index) &&
         RNIC_IN_RANGE(fw, in->service_level, 0, MAX_SERVICE_LEVEL);
}

static bool valid_path(struct rnic_firmware* fw) {
  if (!valid_source(fw)) return false;
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const struct rnic_gid_entry* source = &fw->self->gids[in->gid_index];
  const uint8_t* gid = in->destination_gid;
  const uint8_t* mac = in->destination_mac;
  const bool one_family =
      source->roce_version == 1 || rnic_is_ipv4(source->gid) == rnic_is_ipv4(gid);
  return rnic_require(fw, !rnic_is_zero(gid, sizeof source->gid), RNIC_STATUS_OUT_OF_RANGE, gid) &&
         rnic_require(fw, one_family, RNIC_STATUS_ADDRESS_FAMILY, gid) &&
         rnic_require(fw, rnic_is_unicast(mac), RNIC_STATUS_OUT_OF_RANGE, mac) &&
         RNIC_IN_RANGE(fw, in->flow_label, 0, MAX_FLOW_LABEL);
}

#define ABSENT_OR_IN_RANGE(fw, attribute, field, least, most) \
  (!has(fw, attribute) || RNIC_IN_RANGE(fw, field, least, most))

bool rnic_valid_attributes(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const bool migrates = has(fw, RNIC_ATTR_ALTERNATE_PATH) ||
                        (has(fw, RNIC_ATTR_MIGRATION_STATE) && in->migration_state != 0);
  const bool takes_mtu = has(fw, RNIC_ATTR_MTU) || starts_unconnected(fw);
  return rnic_require(fw, !migrates, RNIC_STATUS_UNSUPPORTED, &in->mask) &&
         (!has(fw, RNIC_ATTR_PATH) || valid_path(fw)) &&
         (!starts_unconnected(fw) || valid_source(fw)) &&
         (!takes_mtu || RNIC_IN_RANGE(fw, in->log_mtu, MIN_LOG_MTU, MAX_LOG_MTU)) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_ACCESS, in->access, 0, RNIC_ALL_ACCESS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_PKEY_INDEX, in->pkey_index, 0, 0) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_PORT, in->port, RNIC_PORT_NUMBER, RNIC_PORT_NUMBER) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_DESTINATION_QP, in->destination_qp, RNIC_FIRST_QPN,
                            MAX_24_BITS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_RECEIVE_PSN, in->receive_psn, 0, MAX_24_BITS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_SEND_PSN, in->send_psn, 0, MAX_24_BITS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_MAX_READS_IN, in->max_reads_in, 0, RNIC_MAX_READS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_MAX_READS_OUT, in->max_reads_out, 0, RNIC_MAX_READS) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_MIN_RNR_TIMER, in->min_rnr_timer, 0, MAX_TIMER_CODE) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_ACK_TIMEOUT, in->ack_timeout, 0, MAX_TIMER_CODE) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_RETRY_COUNT, in->retry_count, 0, MAX_RETRIES) &&
         ABSENT_OR_IN_RANGE(fw, RNIC_ATTR_RNR_RETRY, in->rnr_retry, 0, MAX_RETRIES);
}

/* As Linux chooses it, so that both ends of a connection use one port. */
static uint16_t udp_source_port(const struct rnic_firmware* fw) {
  uint32_t label = fw->in.modify_qp.flow_label;
  if (label == 0) {
    uint64_t product = (uint64_t)fw->number * fw->context.qp.config.destination_qp;
    product ^= product >> 20U;
    product ^= product >> 40U;
    label = (uint32_t)(product & MAX_FLOW_LABEL);
  }
  return (uint16_t)(0xC000U | ((label & 0x3FFFU) ^ (label >> 14U)));
}

/* Stages a path that has nothing but a priority. */
static void stage_priority(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const struct rnic_gid_entry* source = &fw->self->gids[in->gid_index];
  struct rnic_path* path = &fw->context.qp.path;
  rnic_zero(path, sizeof *path);
  path->traffic_class = in->traffic_class;
  path->has_vlan = source->has_vlan;
  if (source->has_vlan != 0) {
    path->vlan_tci = (uint16_t)(in->service_level << VLAN_PRIORITY_SHIFT | source->vlan_id);
  }
  RNIC_STAGE(fw, *path);
}

static void stage_path(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const struct rnic_gid_entry* source = &fw->self->gids[in->gid_index];
  struct rnic_path* path = &fw->context.qp.path;
  stage_priority(fw);
  rnic_copy(path->destination_gid, in->destination_gid, sizeof path->destination_gid);
  rnic_copy(path->source_gid, source->gid, sizeof path->source_gid);
  rnic_copy(path->destination_mac, in->destination_mac, sizeof path->destination_mac);
  rnic_copy(path->source_mac, fw->self->port_mac, sizeof path->source_mac);
  path->flow_label = in->flow_label;
  path->hop_limit = in->hop_limit;
  path->encapsulation = rnic_encapsulation_of(source);
  if (path->encapsulation != RNIC_ROCE_V1) {
    path->traffic_class = (uint8_t)((in->traffic_class & ~ECN_MASK) | ECN_CAPABLE);
    path->udp_source_port = udp_source_port(fw);
  }
}

static void stage_send_psn(struct rnic_firmware* fw, uint32_t psn) {
  struct rnic_requester_state* requester = &fw->context.qp.requester;
  RNIC_SET(fw, requester->oldest_wqe_psn, psn);
  RNIC_SET(fw, requester->unacked_psn, psn);
  RNIC_SET(fw, requester->next_wqe_psn, psn);
  RNIC_SET(fw, requester->next_psn, psn);
  RNIC_SET(fw, requester->unsent_psn, psn);
}

void rnic_stage_attributes(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  struct rnic_qp_context* qp = &fw->context.qp;
  struct rnic_qp_config* config = &qp->config;
  if (has(fw, RNIC_ATTR_ACCESS)) RNIC_SET(fw, config->access, in->access);
  if (has(fw, RNIC_ATTR_QKEY)) RNIC_SET(fw, config->qkey, in->qkey);
  if (has(fw, RNIC_ATTR_DESTINATION_QP)) RNIC_SET(fw, config->destination_qp, in->destination_qp);
  if (has(fw, RNIC_ATTR_MAX_READS_IN)) RNIC_SET(fw, config->max_reads_in, in->max_reads_in);
  if (has(fw, RNIC_ATTR_MAX_READS_OUT)) RNIC_SET(fw, config->max_reads_out, in->max_reads_out);
  if (has(fw, RNIC_ATTR_MIN_RNR_TIMER)) RNIC_SET(fw, config->min_rnr_timer, in->min_rnr_timer);
  if (has(fw, RNIC_ATTR_ACK_TIMEOUT)) RNIC_SET(fw, config->ack_timeout, in->ack_timeout);
  if (has(fw, RNIC_ATTR_RETRY_COUNT)) RNIC_SET(fw, config->retry_count, in->retry_count);
  if (has(fw, RNIC_ATTR_RNR_RETRY)) RNIC_SET(fw, config->rnr_retry, in->rnr_retry);
  if (has(fw, RNIC_ATTR_PKEY_INDEX)) RNIC_SET(fw, config->pkey, DEFAULT_PKEY);
  if (has(fw, RNIC_ATTR_RECEIVE_PSN)) RNIC_SET(fw, qp->responder.expected_psn, in->receive_psn);
  if (has(fw, RNIC_ATTR_SEND_PSN)) stage_send_psn(fw, in->send_psn);
  if (has(fw, RNIC_ATTR_MTU) || starts_unconnected(fw)) RNIC_SET(fw, config->log_mtu, in->log_mtu);
  if (starts_unconnected(fw)) stage_priority(fw);
  if (has(fw, RNIC_ATTR_PATH)) stage_path(fw); /* last: it uses the destination QP */
}
