// The device, its port, and asynchronous events.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "testbench/libverbs/qp.h"

using namespace rnicsim;
using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

constexpr __be16 kDefaultPkey = 0xFFFF;

/// A vendor's library looks past the end of a device to see whether it is its own.
struct Device {
  ibv_device device{.node_type = IBV_NODE_CA,
                    .transport_type = IBV_TRANSPORT_IB,
                    .name = "rnic0",
                    .dev_name = "uverbs0",
                    .dev_path = "/sys/class/infiniband_verbs/uverbs0",
                    .ibdev_path = "/sys/class/infiniband/rnic0"};
  std::array<std::uint64_t, 16> nothing{};
};
Device the_device;

template <class Known>
void copy_known(void* to, std::size_t room, const Known& known) {
  std::memset(to, 0, room);
  std::memcpy(to, &known, std::min(room, sizeof known));
}

int query_device_ex(ibv_context* /*context*/, const ibv_query_device_ex_input* /*input*/,
                    ibv_device_attr_ex* attributes, std::size_t bytes) {
  ibv_device_attr_ex all{};
  if (const int error = error_of(ask(Op::kQueryDevice, Target{}, all))) return error;
  if (const char* part = std::getenv("RNICSIM_VENDOR_PART_ID")) {
    all.orig_attr.vendor_part_id = static_cast<std::uint32_t>(std::strtoul(part, nullptr, 0));
  }
  copy_known(attributes, bytes, all);
  return 0;
}

int query_port(ibv_context* /*context*/, std::uint8_t port, ibv_port_attr* attributes,
               std::size_t bytes) {
  if (port != kPort) return fail(EINVAL);
  ibv_port_attr all{};
  if (const int error = error_of(ask(Op::kQueryPort, Target{}, all))) return error;
  copy_known(attributes, bytes, all);
  return 0;
}

/// As mlx5 does, it gives a count of cycles as nanoseconds.
int query_clock(ibv_context* /*context*/, ibv_values_ex* values) {
  if ((values->comp_mask & ~std::uint32_t{IBV_VALUES_MASK_RAW_CLOCK}) != 0) return fail(EINVAL);
  std::uint64_t cycles = 0;
  const int error = error_of(ask(Op::kReadClock, Target{}, cycles));
  values->raw_clock = {0, static_cast<long>(cycles)};
  return error;
}

int query_entry(std::uint32_t port, std::uint32_t index, ibv_gid_entry& entry) {
  return port != kPort ? fail(EINVAL) : error_of(ask(Op::kQueryGid, Target{0, index}, entry));
}

/// Null for an event of the port or the device.
Unacknowledged* events_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR:
      return &Cq::of(event.element.cq)->events;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      return &static_cast<Srq*>(event.element.srq)->events;
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
      return nullptr;
    default:
      return &Qp::of(event.element.qp)->events;
  }
}

}  // namespace

ibv_device** ibv_get_device_list(int* num_devices) {
  auto** list = new ibv_device* [2] { preload::attached() ? &the_device.device : nullptr, nullptr };
  if (num_devices != nullptr) *num_devices = preload::attached() ? 1 : 0;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
int ibv_get_device_index(ibv_device* /*device*/) { return 0; }

__be64 ibv_get_device_guid(ibv_device* /*device*/) {
  Identity identity;
  ask(Op::kIdentify, Target{}, identity);
  return identity.guid;
}

ibv_context* ibv_open_device(ibv_device* device) {
  if (device != &the_device.device) return no_object(ENODEV);
  auto made = std::make_unique<Context>();
  ibv_context& context = made->context;
  Opened opened;
  const std::int64_t result =
      create_with_fd(Op::kOpen, 0, context.async_fd, &opened, sizeof opened);
  context.device = device;
  context.cmd_fd = context.async_fd;  // there is no other, and some programs duplicate it
  context.num_comp_vectors = static_cast<int>(opened.vectors);
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;  // NOLINT(performance-no-int-to-ptr)
  made->sz = sizeof(verbs_context);
  made->query_device_ex = query_device_ex;
  made->query_port = query_port;
  made->query_rt_values = query_clock;
  offer_domains(*made);
  offer_cqs(*made);
  offer_qps(*made);
  offer_posting(*made);
  return adopt(std::move(made), result) == nullptr ? nullptr : &context;
}

// A forked child may close its parent's, which the simulator does not know as the child's.
int ibv_close_device(ibv_context* context) {
  const std::unique_ptr<Context> closing(&Context::of(context));
  ask(Op::kDestroy, Target{closing->handle});
  close(context->async_fd);
  return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  return query_device_ex(context, nullptr, reinterpret_cast<ibv_device_attr_ex*>(device_attr),
                         sizeof *device_attr);
}

int ibv_query_port(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                    offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(ibv_context* /*context*/, std::uint8_t port_num, int index, ibv_gid* gid) {
  ibv_gid_entry entry{};
  const int error = query_entry(port_num, index, entry);
  *gid = entry.gid;
  return error == 0 || error == ENODATA ? 0 : -1;
}

int _ibv_query_gid_ex(ibv_context* /*context*/, std::uint32_t port_num, std::uint32_t gid_index,
                      ibv_gid_entry* entry, std::uint32_t flags, std::size_t entry_size) {
  if (flags != 0 || entry_size < sizeof *entry) return fail(EINVAL);
  return query_entry(port_num, gid_index, *entry);
}

ssize_t _ibv_query_gid_table(ibv_context* /*context*/, ibv_gid_entry* entries,
                             std::size_t max_entries, std::uint32_t flags, std::size_t entry_size) {
  if (flags != 0 || entry_size != sizeof *entries) return -EINVAL;
  std::size_t count = 0;
  for (std::uint32_t index = 0;; ++index) {
    ibv_gid_entry entry{};
    const int error = query_entry(kPort, index, entry);
    if (error == ENODATA) continue;
    if (error != 0) return error == EINVAL ? static_cast<ssize_t>(count) : -error;
    if (count == max_entries) return -EINVAL;
    entries[count++] = entry;
  }
}

/// Private to rdma-core, but ibv_devinfo and pyverbs call it. 1 is RoCEv2.
extern "C" [[gnu::visibility("default")]] int ibv_query_gid_type(ibv_context* /*context*/,
                                                                 std::uint8_t port_num,
                                                                 unsigned index, int* type) {
  ibv_gid_entry entry{};
  const int error = query_entry(port_num, index, entry);
  *type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 1 : 0;
  return error == 0 || error == ENODATA ? 0 : -1;
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t port_num, int index, __be16* pkey) {
  if (port_num != kPort || index != 0) return status_of(-EINVAL);
  *pkey = kDefaultPkey;
  return 0;
}

int ibv_get_pkey_index(ibv_context* /*context*/, std::uint8_t port_num, __be16 pkey) {
  return status_of(port_num != kPort ? -EINVAL : pkey != kDefaultPkey ? -ENOENT : 0);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  AsyncEvent next;
  if (!next_event(context->async_fd, Op::kTakeAsyncEvent, Context::of(context).handle, next)) {
    return -1;
  }
  *event = {.event_type = next.type};
  if (next.object == 0) {
    event->element.port_num = kPort;
    return 0;
  }
  event->element.qp = object_of<ibv_qp>(next.object);  // or a CQ or an SRQ
  if (Unacknowledged* events = events_of(*event)) events->add();
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  if (Unacknowledged* events = events_of(*event)) events->remove(1);
}

// DMA goes by the process's own addresses, whatever a child does with its copy of the pages.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
