// Protection domains, and the regions, windows and address handles in them.
#include <utility>

#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

struct Mr : Object {
  Mr() : Object(Rank::kInPd) {}
  void release(Kernel& kernel) override { kernel.device().dereg_mr(mr); }

  testbench::Mr mr;
  std::unique_ptr<exec::DmaRange> range;
};

struct Mw : Object {
  Mw() : Object(Rank::kInPd) {}
  void release(Kernel& kernel) override { kernel.device().dealloc_mw(mw); }

  testbench::Mw mw;
};

std::int64_t alloc_pd(Call& call) {
  const auto context = call.take_object<Context>();
  const auto pd = std::make_shared<Pd>();
  pd->context = context.get();
  pd->pd = call.kernel.device().alloc_pd();
  return call.objects.add(pd);
}

std::uint32_t rights_in(std::uint32_t access) {
  require((access & IBV_ACCESS_ON_DEMAND) == 0, EOPNOTSUPP);
  return access & ~(std::uint32_t{IBV_ACCESS_HUGETLB} | IBV_ACCESS_OPTIONAL_RANGE);
}

std::int64_t register_region(Call& call) {
  const auto wanted = call.take<Registration>();
  const auto pd = call.objects.find<Pd>(wanted.pd);
  const bool is_new = wanted.replaces == 0;
  const auto mr = is_new ? std::make_shared<Mr>() : call.objects.find<Mr>(wanted.replaces);
  const std::uint32_t rights = rights_in(wanted.access);
  require(is_new || mr->context == pd->context);
  require(wanted.length != 0 && wanted.length <= kMaxRegionBytes &&
          wanted.length <= UINT64_MAX - std::max(wanted.address, wanted.iova));

  const bool writable = (rights & ~testbench::kAccessRemoteRead) != 0;
  std::unique_ptr<exec::DmaRange> range = call.process.map(wanted.address, wanted.length, writable);
  require(range != nullptr, EFAULT);
  testbench::Buffer buffer = range->buffer();
  buffer.address = wanted.iova;
  testbench::Device& device = call.kernel.device();
  mr->mr = is_new ? device.reg_mr(pd->pd, buffer, rights)
                  : device.rereg_mr(mr->mr, pd->pd, buffer, rights);
  mr->range = std::move(range);
  mr->context = pd->context;
  call.give(mr->mr.key);
  return is_new ? call.objects.add(mr) : mr->handle;
}

std::int64_t alloc_mw(Call& call) {
  const auto [domain, type] = call.take<Target>();
  require(type == IBV_MW_TYPE_1 || type == IBV_MW_TYPE_2);
  const auto pd = call.objects.find<Pd>(domain);
  const auto mw = std::make_shared<Mw>();
  mw->context = pd->context;
  mw->mw = call.kernel.device().alloc_mw(pd->pd, static_cast<testbench::MwType>(type));
  call.give(mw->mw.key);
  return call.objects.add(mw);
}

std::int64_t create_ah(Call& call) {
  const auto wanted = call.take<NewAh>();
  const auto pd = call.objects.find<Pd>(wanted.pd);
  const auto ah = std::make_shared<Ah>();
  ah->context = pd->context;
  ah->ah = call.kernel.device().create_ah(call.kernel.path_of(wanted.attributes));
  return call.objects.add(ah);
}

}  // namespace

void Pd::release(Kernel& kernel) { kernel.device().dealloc_pd(pd); }

std::int64_t serve_domain(Call& call) {
  switch (call.op) {
    case Op::kAllocPd:
      return alloc_pd(call);
    case Op::kRegister:
      return register_region(call);
    case Op::kAllocMw:
      return alloc_mw(call);
    case Op::kCreateAh:
      return create_ah(call);
    default:
      return -ENOSYS;
  }
}

}  // namespace rnicsim::verbs
