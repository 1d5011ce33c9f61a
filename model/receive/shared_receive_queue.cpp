// Taking receives from a shared receive queue, which several engines may do at once.
#include <algorithm>

#include "model/receive/receive_queue.h"

namespace rnicsim {
namespace {

using protocol::kSrqLinkBytes;

/// Keeps the tags of an SRQ's WQEs apart from those of the QP with the same number.
constexpr std::uint32_t kSharedTag = 1U << 31U;
constexpr std::uint32_t kPrefetchedWqes = 8;

std::uint32_t posted(const rnic_srq_context& srq) { return srq.producer - srq.consumer; }

}  // namespace

sim::Task<bool> ReceiveQueue::hold_srq() {
  const std::uint32_t number = qp_.context().config.srq;
  if (!qp_.ports.srqs.in_table(number)) co_return false;
  if (!srq_.holds({qp_.function, number})) {
    qp_.ports.srqs.acquire(srq_, qp_.function, number);
    co_await qp_.engine.finish("an SRQ context", srq_.ready());
  }
  co_return srq_.read<rnic_srq_context>().valid != 0 && qp_.working();
}

ReceiveQueue::Place ReceiveQueue::shared_place(std::uint32_t counter, std::uint16_t index) {
  const auto& srq = srq_.read<rnic_srq_context>();
  const std::uint32_t stride = 1U << srq.log_stride;
  index &= (1U << srq.log_entries) - 1;
  // Each use of a WQE has a tag of its own, so none is ever stale.
  return {{qp_.function, qp_.context().config.srq | kSharedTag, counter,
           std::uint64_t{srq.generation} << 16U | index},
          srq.address + std::uint64_t{index} * stride,
          stride,
          kSrqLinkBytes,
          stride - kSrqLinkBytes};
}

/// Guesses that the list goes on in ring order, which it does until receives finish out of order.
void ReceiveQueue::prefetch_shared() {
  const auto& srq = srq_.read<rnic_srq_context>();
  for (std::uint32_t ahead = 0; ahead < std::min(kPrefetchedWqes, posted(srq)); ++ahead) {
    const Place next = shared_place(srq.consumer + ahead, srq.head + ahead);
    qp_.ports.receive_wqes.prefetch(next.key, next.address, next.line_bytes);
  }
}

sim::Task<> ReceiveQueue::refresh_srq() {
  auto& srq = srq_.modify<rnic_srq_context>();
  const std::uint32_t generation = srq.generation;
  const std::uint32_t count =
      co_await read_posted(srq.doorbell_record, srq.consumer, 1U << srq.log_entries);
  if (srq.generation == generation) srq.producer = srq.consumer + std::max(count, posted(srq));
}

sim::Task<bool> ReceiveQueue::claim_shared() {
  rnic_responder_state& state = qp_.context().responder;
  return take_shared(state.srq_counter, state.srq_index, state.holds_srq_wqe);
}

/// Receives are taken in the order of the QP's messages, whichever of them comes first.
sim::Task<bool> ReceiveQueue::claim_shared_ahead(std::uint32_t ahead) {
  bool posted = co_await claim_shared();
  while (posted && qp_.recovery.find(qp_.qpn)->receives.size() < ahead) {
    Tracker::SharedReceive receive;
    std::uint8_t taken = 0;
    posted = co_await take_shared(receive.counter, receive.index, taken);
    if (taken != 0 && qp_.alive()) qp_.recovery.find(qp_.qpn)->receives.push(receive);
  }
  co_return posted;
}

/// After a message has ended, under selective recovery.
void ReceiveQueue::use_next_shared() {
  rnic_responder_state& state = qp_.context().responder;
  ++state.rq_consumer;
  Tracker* tracker = qp_.recovery.find(qp_.qpn);
  if (tracker == nullptr || tracker->receives.empty()) return;
  const Tracker::SharedReceive next = tracker->receives.pop();
  state.holds_srq_wqe = 1;
  state.srq_counter = next.counter;
  state.srq_index = next.index;
}

sim::Task<bool> ReceiveQueue::take_shared(std::uint32_t& counter, std::uint16_t& index,
                                          std::uint8_t& taken) {
  if (taken != 0) co_return true;
  const bool held = co_await hold_srq();
  if (!held) co_return false;

  auto& srq = srq_.modify<rnic_srq_context>();
  // The head's link is needed to take it, and another engine may get there first.
  do {
    if (posted(srq) == 0) co_await refresh_srq();
    if (posted(srq) == 0 || !qp_.working()) co_return false;
    counter = srq.consumer;
    const bool readable = co_await load(shared_place(srq.consumer, srq.head));
    if (!readable || !qp_.working()) co_return false;
  } while (counter != srq.consumer);

  taken = 1;
  index = srq.head & ((1U << srq.log_entries) - 1);
  srq.head = protocol::decode_srq_link(line_.bytes().data());
  ++srq.consumer;
  if (qp_.ports.receive_wqes.params().prefetch) prefetch_shared();

  const std::uint32_t number = qp_.context().config.srq;
  if (posted(srq) < srq.limit) co_await refresh_srq();
  if (posted(srq) < srq.limit) {
    srq.limit = 0;
    qp_.ports.completions.post_event(qp_.function, protocol::EventType::SrqLimitReached, number);
  }
  co_return qp_.working();
}

}  // namespace rnicsim
