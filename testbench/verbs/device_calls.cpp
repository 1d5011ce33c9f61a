// The device, its port and its contexts.
#include <endian.h>

#include <array>

#include "model/protocol/opcode.h"
#include "pcie/address_map.h"
#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

/// ConnectX-5's. perftest sends inline only on a device whose number it knows.
constexpr std::uint32_t kPartId = 4119;
constexpr std::uint8_t kLinkUp = 5;
constexpr std::uint8_t kLinkDisabled = 3;

/// InfiniBand's codes for lanes and their speed.
struct LinkCode {
  std::uint32_t gbps;
  std::uint8_t width;
  std::uint8_t speed;
};
constexpr std::array<LinkCode, 8> kLinkCodes{{{10, 1, 4},
                                              {25, 1, 32},
                                              {40, 2, 4},
                                              {50, 1, 64},
                                              {100, 2, 32},
                                              {200, 2, 64},
                                              {400, 2, 128},
                                              {800, 4, 128}}};

__be64 guid_of(const Kernel& kernel) {
  return htobe64(protocol::load_be64(&testbench::link_local_gid(kernel.address().mac)[8]));
}

std::int64_t open(Call& call) {
  const auto context = std::make_shared<Context>();
  context->events.open(call.process, call.take<Target>().value);
  call.give(Opened{call.kernel.limits().vectors});
  call.kernel.contexts[call.objects.add(context)] = context.get();
  return context->handle;
}

ibv_device_attr basic_attributes(const Kernel& kernel, const testbench::DeviceLimits& limits) {
  const auto count = [](std::uint32_t value) { return static_cast<int>(value); };
  return {.fw_ver = RNICSIM_VERSION_TEXT,
          .node_guid = guid_of(kernel),
          .sys_image_guid = guid_of(kernel),
          .max_mr_size = kMaxRegionBytes,
          .page_size_cap = 0x7FFFF000,
          .vendor_id = pcie::kVendorId,
          .vendor_part_id = kPartId,
          .max_qp = count(limits.qps),
          .max_qp_wr = testbench::kMaxQueueEntries,
          .device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
                              IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                              IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS |
                              IBV_DEVICE_MEM_WINDOW_TYPE_2B,
          .max_sge = testbench::kMaxReceiveSge,
          .max_sge_rd = testbench::kMaxReceiveSge,
          .max_cq = count(limits.cqs),
          .max_cqe = count(limits.cq_entries),
          .max_mr = count(limits.keys),
          .max_pd = count(limits.pds),
          .max_qp_rd_atom = count(limits.reads),
          .max_res_rd_atom = count(limits.reads * limits.qps),
          .max_qp_init_rd_atom = count(limits.reads),
          .atomic_cap = IBV_ATOMIC_HCA,
          .max_mw = count(limits.keys),
          .max_mcast_grp = count(limits.attachments),
          .max_mcast_qp_attach = count(limits.attachments),
          .max_total_mcast_qp_attach = count(limits.attachments),
          .max_ah = INT32_MAX,
          .max_srq = count(limits.srqs),
          .max_srq_wr = testbench::kMaxQueueEntries - 1,
          .max_srq_sge = testbench::kMaxSrqSge,
          .max_pkeys = 1,
          .phys_port_cnt = 1};
}

std::int64_t query_device(Call& call) {
  const testbench::DeviceLimits limits = call.kernel.limits();
  ibv_device_attr_ex attributes{.orig_attr = basic_attributes(call.kernel, limits)};
  attributes.completion_timestamp_mask = UINT64_MAX;
  attributes.hca_core_clock = limits.core_khz;
  attributes.device_cap_flags_ex = attributes.orig_attr.device_cap_flags;
  attributes.cq_mod_caps = {UINT16_MAX, UINT16_MAX};
  attributes.phys_port_cnt_ex = 1;
  return call.give(attributes);
}

std::int64_t query_port(Call& call) {
  testbench::Device& device = call.kernel.device();
  const bool active = device.query_port().active;
  LinkCode link = kLinkCodes.front();
  for (const LinkCode& code : kLinkCodes) {
    if (code.gbps <= call.kernel.cluster().link_gbps) link = code;
  }
  return call.give(ibv_port_attr{.state = active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
                                 .max_mtu = IBV_MTU_4096,
                                 .active_mtu = IBV_MTU_4096,
                                 .gid_tbl_len = static_cast<int>(device.addresses().size()),
                                 .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
                                 .max_msg_sz = protocol::kMaxMessageBytes,
                                 .pkey_tbl_len = 1,
                                 .lid = call.kernel.lid(),
                                 .max_vl_num = 1,
                                 .active_width = link.width,
                                 .active_speed = link.speed,
                                 .phys_state = active ? kLinkUp : kLinkDisabled,
                                 .link_layer = IBV_LINK_LAYER_ETHERNET,
                                 .flags = IBV_QPF_GRH_REQUIRED});
}

std::int64_t query_gid(Call& call) {
  const std::uint32_t index = call.take<Target>().value;
  const auto table = call.kernel.device().addresses();
  require(index < table.size());
  const std::optional<testbench::SourceAddress>& source = table[index];
  if (!source) return -ENODATA;
  ibv_gid_entry entry{.gid_index = index, .port_num = kPort};
  entry.gid_type = source->roce_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  std::ranges::copy(source->gid, entry.gid.raw);
  return call.give(entry);
}

std::int64_t resolve(Call& call) {
  const testbench::AhAttributes path = call.kernel.path_of(call.take<ibv_ah_attr>());
  const auto source = call.kernel.device().addresses()[path.source_index];
  const std::uint32_t vlan = source.value_or(testbench::SourceAddress{}).vlan;
  return call.give(Neighbour{path.destination.mac, static_cast<std::uint16_t>(vlan)});
}

}  // namespace

void Context::release(Kernel& kernel) { kernel.contexts.erase(handle); }

std::int64_t serve_device(Call& call) {
  switch (call.op) {
    case Op::kIdentify:
      return call.give(Identity{guid_of(call.kernel), call.kernel.address().gid});
    case Op::kOpen:
      return open(call);
    case Op::kDestroy:
      call.objects.destroy(call.take<Target>().handle);
      return 0;
    case Op::kQueryDevice:
      return query_device(call);
    case Op::kQueryPort:
      return query_port(call);
    case Op::kQueryGid:
      return query_gid(call);
    case Op::kReadClock:
      return call.give(call.kernel.device().read_clock());
    case Op::kTakeAsyncEvent:
      return call.give(call.take_object<Context>()->events.pop());
    case Op::kResolve:
      return resolve(call);
    default:
      return -ENOSYS;
  }
}

}  // namespace rnicsim::verbs
