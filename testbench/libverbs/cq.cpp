// Completion queues, both ways of polling them, and their channels.
#include <unistd.h>

#include <algorithm>
#include <array>

#include "testbench/libverbs/library.h"

using namespace rnicsim;
using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

struct Channel : ibv_comp_channel {
  Handle handle = 0;
};

/// `first`: the program has found nothing yet, so it may be spinning.
std::int64_t take_completions(Handle cq, bool first, Completion* out, std::size_t room) {
  const Target request{cq, first ? 1U : 0U};
  return preload::call(static_cast<std::uint32_t>(Op::kPollCq), &request, sizeof request, out,
                       room * sizeof *out);
}

int poll_cq(ibv_cq* cq, int wanted, ibv_wc* out) {
  std::array<Completion, kMaxPolled> taken;
  int total = 0;
  while (total < wanted) {
    const std::size_t room = std::min<std::size_t>(wanted - total, taken.size());
    const std::int64_t count = take_completions(Cq::of(cq)->handle, total == 0, taken.data(), room);
    if (count < 0) return total != 0 ? total : -error_of(count);
    for (std::int64_t i = 0; i < count; ++i) out[total++] = taken[i].wc;
    if (static_cast<std::size_t>(count) < room) break;
  }
  return total;
}

int advance(ibv_cq_ex* polled, bool first) {
  auto& cq = *static_cast<Cq*>(polled);
  Completion next{};
  const std::int64_t count = take_completions(cq.handle, first, &next, 1);
  if (count <= 0) return count == 0 ? ENOENT : error_of(count);
  cq.current = next;
  cq.wr_id = next.wc.wr_id;
  cq.status = next.wc.status;
  return 0;
}

// One thread at a time has the CQ, from a start that finds something to the end.
int start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
  pthread_mutex_lock(&cq->mutex);
  const int error = advance(cq, true);
  if (error != 0) pthread_mutex_unlock(&cq->mutex);
  return error;
}

const ibv_wc& current(ibv_cq_ex* cq) { return static_cast<Cq*>(cq)->current.wc; }

void offer_readers(ibv_cq_ex& made) {
  made.start_poll = start_poll;
  made.next_poll = [](ibv_cq_ex* cq) { return advance(cq, false); };
  made.end_poll = [](ibv_cq_ex* cq) { pthread_mutex_unlock(&cq->mutex); };
  made.read_opcode = [](ibv_cq_ex* cq) { return current(cq).opcode; };
  made.read_vendor_err = [](ibv_cq_ex* cq) { return current(cq).vendor_err; };
  made.read_byte_len = [](ibv_cq_ex* cq) { return current(cq).byte_len; };
  made.read_imm_data = [](ibv_cq_ex* cq) { return current(cq).imm_data; };
  made.read_qp_num = [](ibv_cq_ex* cq) { return current(cq).qp_num; };
  made.read_src_qp = [](ibv_cq_ex* cq) { return current(cq).src_qp; };
  made.read_wc_flags = [](ibv_cq_ex* cq) { return current(cq).wc_flags; };
  made.read_slid = [](ibv_cq_ex* cq) { return std::uint32_t{current(cq).slid}; };
  made.read_sl = [](ibv_cq_ex* cq) { return current(cq).sl; };
  made.read_dlid_path_bits = [](ibv_cq_ex* cq) { return current(cq).dlid_path_bits; };
  made.read_completion_ts = [](ibv_cq_ex* cq) { return static_cast<Cq*>(cq)->current.timestamp; };
}

int refusal_of(const ibv_cq_init_attr_ex& wanted) {
  constexpr std::uint32_t kMasks = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD;
  constexpr std::uint64_t kFields =
      std::uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
  if ((wanted.comp_mask & ~kMasks) != 0) return EINVAL;
  const std::uint32_t flags =
      (wanted.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? wanted.flags : 0;
  const bool known = (flags & ~std::uint32_t{IBV_CREATE_CQ_ATTR_SINGLE_THREADED}) == 0;
  return known && (wanted.wc_flags & ~kFields) == 0 ? 0 : EOPNOTSUPP;
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* wanted) {
  if (const int error = refusal_of(*wanted)) return no_object(error);
  auto cq = std::make_unique<Cq>();
  cq->context = context;
  cq->channel = wanted->channel;
  cq->cq_context = wanted->cq_context;
  offer_readers(*cq);
  const auto* channel = static_cast<Channel*>(wanted->channel);
  const NewCq request{Context::of(context).handle, channel == nullptr ? 0 : channel->handle,
                      wanted->cqe, wanted->comp_vector, cookie_of(cq.get())};
  const std::int64_t result = ask(Op::kCreateCq, request, cq->cqe);
  return adopt(std::move(cq), result);
}

int arm_cq(ibv_cq* cq, int solicited_only) {
  return error_of(ask(Op::kArmCq, Target{Cq::of(cq)->handle, solicited_only != 0 ? 1U : 0U}));
}

int modify_cq(ibv_cq* cq, ibv_modify_cq_attr* attributes) {
  if (attributes->attr_mask != IBV_CQ_ATTR_MODERATE) return fail(EINVAL);
  const ibv_moderate_cq& wanted = attributes->moderate;
  return error_of(
      ask(Op::kModerateCq, Moderation{Cq::of(cq)->handle, wanted.cq_count, wanted.cq_period}));
}

}  // namespace

void rnicsim::verbs::library::offer_cqs(verbs_context& context) {
  context.create_cq_ex = create_cq_ex;
  context.modify_cq = modify_cq;
  context.context.ops.poll_cq = poll_cq;
  context.context.ops.req_notify_cq = arm_cq;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  auto channel = std::make_unique<Channel>(Channel{{context}});
  const std::int64_t result =
      create_with_fd(Op::kCreateChannel, Context::of(context).handle, channel->fd);
  return adopt(std::move(channel), result);
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const int fd = channel->fd;
  const int error = destroy(static_cast<Channel*>(channel));
  if (error == 0) close(fd);
  return error;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  ibv_cq_init_attr_ex wanted{static_cast<std::uint32_t>(cqe), cq_context, channel,
                             static_cast<std::uint32_t>(comp_vector)};
  return ibv_cq_ex_to_cq(create_cq_ex(context, &wanted));
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  int entries = 0;
  const Target request{Cq::of(cq)->handle, static_cast<std::uint32_t>(cqe)};
  const int error = error_of(ask(Op::kResizeCq, request, entries));
  if (error == 0) Cq::of(cq)->cqe = entries;
  return error;
}

int ibv_destroy_cq(ibv_cq* cq) { return destroy_after_events(Cq::of(cq)); }

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  Cookie cookie = 0;
  if (!next_event(channel->fd, Op::kTakeCqEvent, static_cast<Channel*>(channel)->handle, cookie)) {
    return -1;
  }
  Cq* notified = object_of<Cq>(cookie);
  notified->events.add();
  *cq = ibv_cq_ex_to_cq(notified);
  *cq_context = notified->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) { Cq::of(cq)->events.remove(nevents); }
