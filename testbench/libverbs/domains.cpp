// Protection domains, and the regions, windows and address handles in them.
#include <endian.h>

#include <cstring>

#include "testbench/libverbs/library.h"

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

/// A parent domain is another name for its PD. The rings are the simulator's, so the program's
/// allocator is never asked for one.
struct Pd : ibv_pd {
  Pd* named = nullptr;
  unsigned other_names = 0;
};

struct Mr : ibv_mr {
  Registration registration;
};

ibv_pd* alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* attributes) {
  constexpr std::uint32_t kKnown =
      IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
  if (attributes->pd == nullptr || (attributes->comp_mask & ~kKnown) != 0) return no_object(EINVAL);
  auto* named = static_cast<Pd*>(attributes->pd);
  ++named->other_names;
  return new Pd{{context, named->handle}, named};
}

ibv_td* alloc_td(ibv_context* context, ibv_td_init_attr* attributes) {
  if (attributes->comp_mask != 0) return no_object(EINVAL);
  return new ibv_td{context};
}

int dealloc_td(ibv_td* td) {
  delete td;
  return 0;
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  auto mw = std::make_unique<Mw>(Mw{{.context = pd->context, .pd = pd, .type = type}});
  const std::int64_t result = ask(Op::kAllocMw, Target{pd->handle, type}, mw->rkey);
  mw->present_key = mw->rkey;
  return adopt(std::move(mw), result);
}

int dealloc_mw(ibv_mw* mw) { return destroy(static_cast<Mw*>(mw)); }

/// The last 20 of a datagram's 40 bytes of header.
void read_ipv4_header(const ibv_grh& grh, ibv_global_route& route) {
  const auto* header = reinterpret_cast<const std::uint8_t*>(&grh) + 20;
  route.traffic_class = header[1];
  route.dgid = to_ibv(ipv4_gid(header + 12));
}

void read_grh(const ibv_grh& grh, ibv_global_route& route) {
  const std::uint32_t first = be32toh(grh.version_tclass_flow);
  route.traffic_class = static_cast<std::uint8_t>(first >> 20U);
  route.flow_label = first & 0xFFFFFU;
  route.dgid = grh.sgid;
}

}  // namespace

void rnicsim::verbs::library::offer_domains(verbs_context& context) {
  context.alloc_parent_domain = alloc_parent_domain;
  context.alloc_td = alloc_td;
  context.dealloc_td = dealloc_td;
  context.context.ops.alloc_mw = alloc_mw;
  context.context.ops.dealloc_mw = dealloc_mw;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return adopt(std::make_unique<Pd>(Pd{{context}}),
               ask(Op::kAllocPd, Target{Context::of(context).handle}));
}

int ibv_dealloc_pd(ibv_pd* pd) {
  auto* own = static_cast<Pd*>(pd);
  if (own->other_names != 0) return fail(EBUSY);
  if (own->named == nullptr) return destroy(own);
  --own->named->other_names;
  delete own;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                         unsigned access) {
  const bool zero_based = (access & IBV_ACCESS_ZERO_BASED) != 0;
  auto mr = std::make_unique<Mr>(Mr{{pd->context, pd, addr, length},
                                    {.pd = pd->handle,
                                     .address = cookie_of(addr),
                                     .length = length,
                                     .iova = zero_based ? 0 : iova,
                                     .access = access & ~unsigned{IBV_ACCESS_ZERO_BASED}}});
  const std::int64_t result = ask(Op::kRegister, mr->registration, mr->lkey);
  mr->rkey = mr->lkey;
  return adopt(std::move(mr), result);
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                        int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, cookie_of(addr), access);
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, std::size_t length, int access) {
  const bool moves = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
  const bool changes_pd = (flags & IBV_REREG_MR_CHANGE_PD) != 0;
  const bool changes_access = (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0;
  if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0 || (moves && (addr == nullptr || length == 0)) ||
      (changes_pd && pd == nullptr) || (!changes_access && access != 0)) {
    errno = EINVAL;
    return IBV_REREG_MR_ERR_INPUT;
  }
  Mr changed = *static_cast<Mr*>(mr);
  Registration& wanted = changed.registration;
  if (moves) {
    changed.addr = addr;
    changed.length = wanted.length = length;
    wanted.address = wanted.iova = cookie_of(addr);
  }
  if (changes_pd) changed.pd = pd;
  if (changes_access) wanted.access = access;
  wanted.pd = changed.pd->handle;
  wanted.replaces = mr->handle;
  if (error_of(ask(Op::kRegister, wanted)) != 0) return IBV_REREG_MR_ERR_CMD;
  *static_cast<Mr*>(mr) = changed;
  return 0;
}

int ibv_dereg_mr(ibv_mr* mr) { return destroy(static_cast<Mr*>(mr)); }

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return adopt(std::make_unique<ibv_ah>(ibv_ah{pd->context, pd}),
               ask(Op::kCreateAh, NewAh{pd->handle, *attr}));
}

int ibv_destroy_ah(ibv_ah* ah) { return destroy(ah); }

int ibv_init_ah_from_wc(ibv_context* /*context*/, std::uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  if (port_num != kPort || (wc->wc_flags & IBV_WC_GRH) == 0) return status_of(-EINVAL);
  Identity identity;
  if (error_of(ask(Op::kIdentify, Target{}, identity)) != 0) return -1;
  *ah_attr = {.grh = {.hop_limit = UINT8_MAX}, .sl = wc->sl, .is_global = 1, .port_num = kPort};
  (is_ipv4(identity.address) ? read_ipv4_header : read_grh)(*grh, ah_attr->grh);
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, std::uint8_t port_num) {
  ibv_ah_attr attributes{};
  if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attributes) != 0) return nullptr;
  return ibv_create_ah(pd, &attributes);
}

int ibv_resolve_eth_l2_from_gid(ibv_context* /*context*/, ibv_ah_attr* attr, std::uint8_t* eth_mac,
                                std::uint16_t* vid) {
  Neighbour neighbour;
  if (const int error = error_of(ask(Op::kResolve, *attr, neighbour))) return -error;
  std::memcpy(eth_mac, neighbour.mac.data(), neighbour.mac.size());
  if (vid != nullptr) *vid = neighbour.vlan;
  return 0;
}
