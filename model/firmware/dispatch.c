#include "model/firmware/internal.h"

#define COMMAND(start, input, output) \
  ((struct rnic_command){start, sizeof(struct input), sizeof(struct output)})

struct rnic_command rnic_find_command(uint32_t opcode) {
  switch (opcode) {
    case RNIC_OP_QUERY_CAPABILITIES:
      return COMMAND(rnic_query_capabilities, rnic_object_in, rnic_capabilities_out);
    case RNIC_OP_QUERY_CONTEXT_MEMORY:
      return COMMAND(rnic_query_context_memory, rnic_context_memory_in, rnic_context_memory_out);
    case RNIC_OP_LEND_CONTEXT_MEMORY:
      return COMMAND(rnic_lend_context_memory, rnic_context_memory_in, rnic_result);
    case RNIC_OP_SET_PORT_MAC:
      return COMMAND(rnic_set_port_mac, rnic_set_port_mac_in, rnic_result);
    case RNIC_OP_SET_VF:
      return COMMAND(rnic_set_vf, rnic_set_vf_in, rnic_result);
    case RNIC_OP_SET_VF_RATE:
      return COMMAND(rnic_set_vf_rate, rnic_set_vf_rate_in, rnic_result);
    case RNIC_OP_SET_GID:
      return COMMAND(rnic_set_gid, rnic_set_gid_in, rnic_result);
    case RNIC_OP_QUERY_PFC:
      return COMMAND(rnic_query_pfc, rnic_object_in, rnic_pfc_out);
    case RNIC_OP_SET_PFC:
      return COMMAND(rnic_set_pfc, rnic_set_pfc_in, rnic_result);
    case RNIC_OP_QUERY_ETS:
      return COMMAND(rnic_query_ets, rnic_object_in, rnic_ets_out);
    case RNIC_OP_SET_ETS:
      return COMMAND(rnic_set_ets, rnic_set_ets_in, rnic_result);
    case RNIC_OP_QUERY_DCQCN:
      return COMMAND(rnic_query_dcqcn, rnic_object_in, rnic_dcqcn_out);
    case RNIC_OP_SET_DCQCN:
      return COMMAND(rnic_set_dcqcn, rnic_set_dcqcn_in, rnic_result);
    case RNIC_OP_ALLOC_PD:
      return COMMAND(rnic_alloc_pd, rnic_object_in, rnic_result);
    case RNIC_OP_FREE_PD:
      return COMMAND(rnic_free_pd, rnic_object_in, rnic_result);
    case RNIC_OP_ALLOC_UAR:
      return COMMAND(rnic_alloc_uar, rnic_object_in, rnic_result);
    case RNIC_OP_FREE_UAR:
      return COMMAND(rnic_free_uar, rnic_object_in, rnic_result);
    case RNIC_OP_CREATE_EQ:
      return COMMAND(rnic_create_eq, rnic_create_eq_in, rnic_result);
    case RNIC_OP_DESTROY_EQ:
      return COMMAND(rnic_destroy_eq, rnic_object_in, rnic_result);
    case RNIC_OP_QUERY_EQ:
      return COMMAND(rnic_query_eq, rnic_object_in, rnic_result);
    case RNIC_OP_CREATE_CQ:
      return COMMAND(rnic_create_cq, rnic_create_cq_in, rnic_result);
    case RNIC_OP_DESTROY_CQ:
      return COMMAND(rnic_destroy_cq, rnic_object_in, rnic_result);
    case RNIC_OP_MODIFY_CQ:
      return COMMAND(rnic_modify_cq, rnic_modify_cq_in, rnic_result);
    case RNIC_OP_CREATE_KEY:
      return COMMAND(rnic_create_key, rnic_create_key_in, rnic_result);
    case RNIC_OP_RESIZE_CQ:
      return COMMAND(rnic_resize_cq, rnic_resize_cq_in, rnic_result);
    case RNIC_OP_MODIFY_KEY:
      return COMMAND(rnic_modify_key, rnic_modify_key_in, rnic_result);
    case RNIC_OP_DESTROY_KEY:
      return COMMAND(rnic_destroy_key, rnic_object_in, rnic_result);
    case RNIC_OP_CREATE_QP:
      return COMMAND(rnic_create_qp, rnic_create_qp_in, rnic_result);
    case RNIC_OP_DESTROY_QP:
      return COMMAND(rnic_destroy_qp, rnic_object_in, rnic_result);
    case RNIC_OP_QUERY_QP:
      return COMMAND(rnic_query_qp, rnic_object_in, rnic_query_qp_out);
    case RNIC_OP_MODIFY_QP:
      return COMMAND(rnic_modify_qp, rnic_modify_qp_in, rnic_result);
    case RNIC_OP_CREATE_SRQ:
      return COMMAND(rnic_create_srq, rnic_create_srq_in, rnic_result);
    case RNIC_OP_DESTROY_SRQ:
      return COMMAND(rnic_destroy_srq, rnic_object_in, rnic_result);
    case RNIC_OP_QUERY_SRQ:
      return COMMAND(rnic_query_srq, rnic_object_in, rnic_result);
    case RNIC_OP_ARM_SRQ:
      return COMMAND(rnic_arm_srq, rnic_arm_srq_in, rnic_result);
    case RNIC_OP_QUERY_PORT:
      return COMMAND(rnic_query_port, rnic_object_in, rnic_result);
    case RNIC_OP_ATTACH_MULTICAST:
      return COMMAND(rnic_attach_multicast, rnic_multicast_in, rnic_result);
    case RNIC_OP_DETACH_MULTICAST:
      return COMMAND(rnic_detach_multicast, rnic_multicast_in, rnic_result);
    default:
      return (struct rnic_command){NULL, 0, 0};
  }
}
