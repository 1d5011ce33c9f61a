// Completion queues and their channels.
#include <endian.h>

#include <array>

#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

std::int64_t create_channel(Call& call) {
  const auto [context, fd] = call.take<Target>();
  const auto channel = std::make_shared<Channel>();
  channel->context = call.objects.find<Context>(context).get();
  channel->events.open(call.process, fd);
  return call.objects.add(channel);
}

std::int64_t create_cq(Call& call) {
  const auto wanted = call.take<NewCq>();
  const auto context = call.objects.find<Context>(wanted.context);
  const auto channel = wanted.channel == 0 ? nullptr : call.objects.find<Channel>(wanted.channel);
  require(wanted.vector < call.kernel.limits().vectors);
  require(!channel || channel->context == context.get());
  const auto cq = std::make_shared<Cq>();
  cq->context = context.get();
  cq->cookie = wanted.cookie;
  cq->channel = channel.get();
  cq->cq = &call.kernel.device().create_cq({wanted.entries, wanted.vector});
  if (channel) ++channel->users;
  call.kernel.cqs[cq->cq->number()] = cq.get();
  call.give(cq->cq->entries());
  return call.objects.add(cq);
}

std::int64_t resize(Call& call) {
  const auto [handle, entries] = call.take<Target>();
  const auto cq = call.objects.find<Cq>(handle);
  call.kernel.device().resize_cq(*cq->cq, entries);
  return call.give(cq->cq->entries());
}

std::int64_t moderate(Call& call) {
  const auto wanted = call.take<Moderation>();
  const auto cq = call.objects.find<Cq>(wanted.cq);
  call.kernel.device().moderate_cq(*cq->cq, wanted.count, wanted.period_us);
  return 0;
}

Completion translate(const testbench::WorkCompletion& done) {
  ibv_wc wc{.wr_id = done.wr_id,
            .status = static_cast<ibv_wc_status>(done.status),
            .opcode = static_cast<ibv_wc_opcode>(done.opcode),
            .vendor_err = done.vendor_error,
            .byte_len = done.byte_len};
  wc.imm_data = done.has_immediate ? htobe32(done.immediate) : done.invalidated_key;
  wc.qp_num = done.qpn;
  wc.src_qp = done.source_qp;
  if (done.has_grh) wc.wc_flags |= IBV_WC_GRH;
  if (done.has_immediate) wc.wc_flags |= IBV_WC_WITH_IMM;
  if (done.has_invalidated_key) wc.wc_flags |= IBV_WC_WITH_INV;
  return {wc, done.timestamp};
}

/// The CQ is not held between looks, so that a thread which spins on it delays no other.
class Poll {
 public:
  Poll(Call& call, Handle cq) : call_(call), cq_(cq) {}

  /// True if there is something to return: completions, or an error.
  bool look() {
    std::array<testbench::WorkCompletion, kMaxPolled> done;
    const std::size_t room = std::min(done.size(), call_.reply.size() / sizeof(Completion));
    try {
      const std::uint32_t count = call_.objects.find<Cq>(cq_)->cq->poll({done.data(), room});
      for (std::uint32_t i = 0; i < count; ++i) call_.give(translate(done[i]));
      result = count;
    } catch (const testbench::DriverError& error) {
      result = -static_cast<int>(error.code());
    }
    return result != 0;
  }

  std::int64_t result = 0;

 private:
  Call& call_;
  Handle cq_;
};

std::int64_t poll(Call& call) {
  const auto [handle, may_spin] = call.take<Target>();
  Poll polling(call, handle);
  if (may_spin != 0) {
    const std::uint8_t* next = call.objects.find<Cq>(handle)->cq->peek_raw().data();
    call.process.poll(next + protocol::kOwnerOffset, [&polling] { return polling.look(); });
  } else {
    polling.look();
  }
  return polling.result;
}

}  // namespace

void Cq::release(Kernel& kernel) {
  const std::uint32_t number = cq->number();
  const std::uint32_t vector = cq->vector();
  kernel.device().destroy_cq(*cq);
  kernel.forget(*this, number, vector);
}

std::int64_t serve_cq(Call& call) {
  switch (call.op) {
    case Op::kCreateChannel:
      return create_channel(call);
    case Op::kTakeCqEvent:
      return call.give(call.take_object<Channel>()->events.pop());
    case Op::kCreateCq:
      return create_cq(call);
    case Op::kResizeCq:
      return resize(call);
    case Op::kModerateCq:
      return moderate(call);
    case Op::kArmCq: {
      const auto [handle, solicited_only] = call.take<Target>();
      call.kernel.arm(*call.objects.find<Cq>(handle), solicited_only != 0);
      return 0;
    }
    case Op::kPollCq:
      return poll(call);
    default:
      return -ENOSYS;
  }
}

}  // namespace rnicsim::verbs
