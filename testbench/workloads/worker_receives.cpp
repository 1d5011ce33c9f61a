// The worker's receives, and its patience with messages that may never come.
#include <fmt/core.h>

#include "testbench/workloads/worker.h"

namespace rnicsim::testbench {
namespace {

/// Silence after which a message counts as lost, beyond what the link may take. Longer than the
/// longest pause at 25 Gb/s.
constexpr std::uint64_t kPatienceNs = 2'000'000;

}  // namespace

void Worker::post_first_receives(Lane& lane) {
  const std::uint32_t depth = spec_.receive_depth();
  if (!spec_.uses_slots()) {
    const std::uint32_t end = lane.received + std::min(depth, messages_ - lane.received);
    while (lane.receives_posted < end) post_receive(lane);
    return;
  }
  // A slot suits every size and is always posted again, so this is needed only once.
  for (; lane.receives_posted < depth; ++lane.receives_posted) {
    post_slot(lane, lane.index * depth + lane.receives_posted);
  }
  self_.receives_offered[lane.index] = SharedCount(lane.received + depth);
}

void Worker::post_receive(Lane& lane) {
  const MessageLayout& layout = round_.layout;
  const std::uint32_t message = lane.receives_posted++;
  ReceiveRequest request{.wr_id = wr_id(lane, message)};
  if (is_send(spec_.test)) {
    request.scatter =
        cut({layout.size(), layout.piece_bytes(), layout.destination_pitch()}, self_.destination_mr,
            layout.destination_offset(lane.index, message), scatter_.data());
  }
  submit(lane, request);
}

void Worker::post_slot(Lane& lane, std::uint32_t slot) {
  std::size_t entries = 0;
  if (spec_.transport == Transport::kUd) {
    scatter_[entries++] = {kGrhBytes, self_.headers_mr.key, self_.headers_mr.address};
  }
  if (is_send(spec_.test)) {
    const SlotLayout& slots = self_.slots;
    entries += cut({slots.capacity(), slots.piece_bytes(), slots.piece_pitch()},
                   self_.destination_mr, slots.offset(slot), &scatter_[entries])
                   .size();
  }
  submit(lane, {wr_id(lane, slot), {scatter_.data(), entries}});
}

void Worker::submit(const Lane& lane, const ReceiveRequest& request) {
  const PostResult result =
      srq_ != nullptr ? srq_->post_recv(request) : lane.qp->post_recv(request);
  if (!result.ok()) {
    fail(lane, lane.received, fmt::format("cannot post a receive: {}", name(result.status)));
  }
}

void Worker::check_receive(const Lane& lane, const WorkCompletion& completion) const {
  const std::uint32_t message = lane.received;
  const bool datagram = spec_.transport == Transport::kUd;
  const WcOpcode opcode =
      is_send(spec_.test) ? WcOpcode::kReceive : WcOpcode::kReceiveWriteImmediate;
  check(lane, message, "completion opcode", static_cast<unsigned>(opcode),
        static_cast<unsigned>(completion.opcode));
  check(lane, message, "a byte count of", round_.layout.size() + (datagram ? kGrhBytes : 0),
        completion.byte_len);
  check(lane, message, "an immediate flag of", spec_.immediates ? 1 : 0,
        completion.has_immediate ? 1 : 0);
  if (datagram) {
    check(lane, message, "source QP", peer_.qps[lane.index]->number(), completion.source_qp);
  }
  if (!spec_.immediates) return;
  if (!round_.lossy) {
    check(lane, message, "immediate", immediate_of(lane.index, message), completion.immediate);
  } else if (message_of(lane.index, completion.immediate) >= messages_) {
    fail(lane, message, fmt::format("no message has the immediate {}", completion.immediate));
  }
}

void Worker::receive_completed(Lane& lane, std::uint32_t tag, const WorkCompletion& completion) {
  check_receive(lane, completion);
  if (!spec_.uses_slots()) {
    check(lane, lane.received, "the receive for message", lane.received, tag);
  } else if (is_send(spec_.test)) {
    self_.slot_verifier->take(tag, lane.index);
  }
  ++lane.received;
  if (!round_.lossy) {
    self_.verifier->require_arrived(lane.index, lane.received);
    --unfinished_;
  }
  if (spec_.uses_slots()) {
    post_slot(lane, tag);
    self_.receives_offered[lane.index].add_one(thread_.now());
  } else if (lane.receives_posted < messages_) {
    post_receive(lane);
  }
}

std::uint32_t Worker::messages_in(const Lane& lane) const {
  const bool visible = is_send(spec_.test) || !self_.receives;
  return visible ? self_.verifier->arrived(lane.index) : lane.received;
}

bool Worker::await_sign_of_life() {
  const std::uint64_t deadline =
      thread_.now() + kPatienceNs + 2 * self_.hazards.longest_trip / sim::kNanosecond;
  const std::uint64_t landed = self_.slot_verifier->bytes_landed();
  if (self_.receives || !is_latency(spec_.test)) {
    if (await_completion_until(deadline)) return true;
  } else {
    // As perftest does, it watches the last byte of the message.
    const std::uint8_t* const last =
        self_.destination.data + self_.slots.offset(0) + round_.layout.size() - 1;
    while (self_.slot_verifier->bytes_landed() == landed && thread_.now() < deadline) {
      self_.host.platform().wait_for_any_write({&last, 1}, deadline, "the peer's WRITE");
    }
  }
  return self_.slot_verifier->bytes_landed() != landed;
}

bool Worker::may_get_more() {
  const bool peer_done = peer_.workers_done.seen_at(thread_.now()) == peer_.workers;
  return await_sign_of_life() || !peer_done;
}

}  // namespace rnicsim::testbench
