#include "testbench/workloads/traffic_worker.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"

namespace rnicsim::testbench {

RequestSource TrafficWorker::source_of(const Endpoint& end, std::uint32_t thread) {
  return {end.spec, thread, end.workers, end.random(fmt::format("requests {}", thread))};
}

TrafficWorker::TrafficWorker(Endpoint& self, const Endpoint& peer, Round& round,
                             std::uint32_t index)
    : self_(self),
      peer_(peer),
      spec_(self.spec),
      round_(round),
      thread_(self.host.thread()),
      index_(index),
      depth_(spec_.send_depth()),
      inline_bytes_(spec_.inline_bytes()),
      answer_bytes_(spec_.response_bytes()),
      places_(self.random(fmt::format("places {}", index))),
      lanes_(share_of_thread(spec_.qps, spec_.qps, index, self.workers)),
      awaited_(spec_.traffic.cqs.value_or(1)) {
  const std::uint32_t each = spec_.window() / self.workers;
  const std::uint32_t rest = spec_.window() % self.workers;
  first_slot_ = index * each + std::min(index, rest);
  slots_.resize(each + (index < rest ? 1 : 0));
  for (auto slot = static_cast<std::uint32_t>(slots_.size()); slot != 0;)
    free_slots_.push_back(--slot);
}

std::uint32_t TrafficWorker::cq_of(std::uint32_t qp) const {
  return static_cast<std::uint32_t>(qp % self_.cqs.size() / self_.workers);
}

void TrafficWorker::prepare() {
  if (!self_.receives) return;
  count_receives();
  for (std::uint32_t qp = index_; qp < spec_.qps; qp += self_.workers) {
    await_on(qp, lane_of(qp).receives_to_post);
    for (std::uint32_t depth = spec_.receive_depth(); depth != 0; --depth) post_receive(qp);
    ++self_.set_up_steps;
  }
}

// The requests depend on the seed alone, so it can work out which will come.
void TrafficWorker::count_receives() {
  const Endpoint& caller = spec_.test == Test::kRpc && self_.is_client ? self_ : peer_;
  for (std::uint32_t thread = 0; thread < caller.workers; ++thread) {
    if (caller.workers == self_.workers && thread != index_) continue;
    RequestSource source = source_of(caller, thread);
    for (WorkRequest request; source.next(request);) {
      const bool sent =
          request.operation == Operation::kSend || request.operation == Operation::kRpc;
      if (sent && request.qp % self_.workers == index_) ++lane_of(request.qp).receives_to_post;
    }
  }
}

void TrafficWorker::post_receive(std::uint32_t qp) {
  if (lane_of(qp).receives_to_post == 0) return;
  --lane_of(qp).receives_to_post;
  const TrafficLayout& layout = self_.traffic->layout();
  const Mr& mr = self_.traffic->keys()[qp % self_.traffic->keys().size()].destination;
  const Sge entry{layout.capacity(), mr.key, mr.address + layout.offset(layout.lane_of_send(qp))};
  const PostResult result = self_.qps[qp]->post_recv({std::uint64_t{qp} << 32U, {&entry, 1}});
  if (!result.ok()) {
    throw sim::CheckFailure(fmt::format("{}, QP {}: cannot post a receive: {}", self_.subject, qp,
                                        name(result.status)));
  }
}

void TrafficWorker::run() {
  const sim::Cycle origin = thread_.now();
  RequestSource source = source_of(self_, index_);
  WorkRequest request;
  bool more = (self_.is_client || spec_.bidirectional) && source.next(request);
  while (more || unfinished_ != 0) {
    // It polls as often as it posts, or completions would seem later than they are.
    for (std::size_t batch = completions_.size(); batch != 0; --batch) {
      if (!more || origin + request.due_ns > thread_.now() || !has_room_for(request)) break;
      // In an open loop, the time that a request waits to be posted is part of its latency.
      post(request, spec_.traffic.open_loop() ? origin + request.due_ns : thread_.now());
      more = source.next(request);
      if (!more) round_.window.thread_ran_dry(thread_.now());
    }
    await_completions(more && has_room_for(request) ? origin + request.due_ns : sim::kNever);
    post_answers();
  }
}

bool TrafficWorker::has_room_for(const WorkRequest& request) {
  return !free_slots_.empty() && lane_of(request.qp).in_flight < depth_;
}

void TrafficWorker::post(const WorkRequest& request, sim::Cycle start) {
  const std::uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  const bool call = request.operation == Operation::kRpc;
  slots_[slot] = {request, start, thread_.now(), kNone, call ? 2U : 1U};
  if (call) {
    Lane& lane = lane_of(request.qp);
    (lane.oldest_call == kNone ? lane.oldest_call : slots_[lane.newest_call].next_call) = slot;
    lane.newest_call = slot;
  }
  round_.window.posted(thread_.now());
  submit(request, slot);
}

void TrafficWorker::post_answers() {
  while (!unanswered_.empty() && lane_of(unanswered_.front()).in_flight < depth_) {
    thread_.spend(spec_.traffic.service_time.value_or(0) / sim::kNanosecond);
    submit({.qp = unanswered_.pop(), .bytes = answer_bytes_, .operation = Operation::kSend}, kNone);
  }
}

void TrafficWorker::submit(const WorkRequest& request, std::uint32_t slot) {
  Sge entry;
  SendRequest send{.wr_id = std::uint64_t{request.qp} << 32U | slot, .flags = kSendSignaled};
  if (request.bytes != 0) send.gather = {&entry, 1};
  if (request.operation == Operation::kRead || request.operation == Operation::kFetchAdd) {
    describe_fetch(request, first_slot_ + slot, send, entry);
  } else {
    describe_push(request, first_slot_ + slot, send, entry);
  }
  ++lane_of(request.qp).in_flight;
  await_on(request.qp, 1);
  const PostResult result = self_.qps[request.qp]->post_send(send);
  if (!result.ok()) {
    throw sim::CheckFailure(
        fmt::format("{}, QP {}: cannot post: {}", self_.subject, request.qp, name(result.status)));
  }
}

void TrafficWorker::describe_fetch(const WorkRequest& request, std::uint32_t slot,
                                   SendRequest& send, Sge& entry) {
  TrafficBuffers& here = *self_.traffic;
  TrafficBuffers& there = *peer_.traffic;
  const TrafficLayout& layout = here.layout();
  const std::uint32_t region = places_.below(static_cast<std::uint32_t>(here.keys().size()));
  const std::uint32_t lane = TrafficLayout::lane_of_fetch(slot);
  TrafficBuffers::Message message{layout.offset(lane, places_.below(layout.rows())), request.bytes};
  message.qp = request.qp;
  if (request.operation == Operation::kRead) {
    const std::uint64_t from = layout.source_offset(places_.below(layout.source_positions()));
    send.opcode = SendOpcode::kRead;
    send.remote_address = there.keys()[region].source.address + from;
    send.rkey = there.keys()[region].source.key;
    message.contents = there.source_at(from, request.bytes);
  } else {
    constexpr std::uint64_t kAddend = 0x9E3779B97F4A7C15;  // changes every byte
    send.opcode = SendOpcode::kFetchAdd;
    send.remote_address = there.words().address + std::uint64_t{request.qp} * kAtomicSize;
    send.rkey = there.words().key;
    send.compare_add = kAddend + request.qp;
    message.word = send.compare_add * lane_of(request.qp).atomics++;
  }
  const Mr& mr = here.keys()[region].destination;
  entry = {request.bytes, mr.key, mr.address + message.offset};
  here.expect(lane, message);
}

void TrafficWorker::describe_push(const WorkRequest& request, std::uint32_t slot, SendRequest& send,
                                  Sge& entry) {
  TrafficBuffers& here = *self_.traffic;
  TrafficBuffers& there = *peer_.traffic;
  const TrafficLayout& layout = here.layout();
  const std::uint32_t region = places_.below(static_cast<std::uint32_t>(here.keys().size()));
  const std::uint64_t from = layout.source_offset(places_.below(layout.source_positions()));
  const bool write = request.operation == Operation::kWrite;
  const std::uint32_t lane =
      write ? TrafficLayout::lane_of_write(slot) : layout.lane_of_send(request.qp);
  const TrafficBuffers::Message message{layout.offset(lane, places_.below(layout.rows())),
                                        request.bytes, here.source_at(from, request.bytes), 0,
                                        request.qp};
  send.opcode = write ? SendOpcode::kWrite : SendOpcode::kSend;
  send.remote_address = there.keys()[region].destination.address + message.offset;
  send.rkey = there.keys()[region].destination.key;
  const Mr& mr = here.keys()[region].source;
  entry = {request.bytes, mr.key, mr.address + from};
  if (request.bytes != 0 && request.bytes <= inline_bytes_) {
    send.flags |= kSendInline;
    send.gather = {};
    send.inline_data = {message.contents, request.bytes};
  }
  there.expect(lane, message);
}

void TrafficWorker::await_on(std::uint32_t qp, std::uint64_t completions) {
  std::uint64_t& awaited = awaited_[cq_of(qp)];
  if (awaited == 0 && completions != 0) busy_cqs_.push_back(self_.cqs[qp % self_.cqs.size()]);
  awaited += completions;
  unfinished_ += completions;
}

void TrafficWorker::await_completions(sim::Cycle deadline) {
  if (busy_cqs_.empty()) return thread_.sleep_until(deadline, "its next request to fall due");
  const std::uint64_t timeout =
      deadline == sim::kNever ? Platform::kForever : deadline - std::min(deadline, thread_.now());
  Cq* const cq = self_.device().wait_any(busy_cqs_, timeout);
  if (cq == nullptr) return;
  const std::uint32_t count = cq->poll(completions_);
  for (const WorkCompletion& completion : std::span(completions_).first(count))
    completed(completion);
  // To the back, so that a busy CQ cannot starve the others.
  std::erase(busy_cqs_, cq);
  if (awaited_[cq_of(static_cast<std::uint32_t>(completions_[0].wr_id >> 32U))] != 0)
    busy_cqs_.push_back(cq);
}

void TrafficWorker::completed(const WorkCompletion& completion) {
  const auto qp = static_cast<std::uint32_t>(completion.wr_id >> 32U);
  const auto slot = static_cast<std::uint32_t>(completion.wr_id);
  if (completion.status != WcStatus::kSuccess) {
    throw ErrorCompletion(
        fmt::format("{}, QP {} (QPN {:#x}): a {} completed with status {} ({})", self_.subject, qp,
                    completion.qpn, completion.is_receive() ? "receive" : "request",
                    static_cast<unsigned>(completion.status), name(completion.status)));
  }
  --awaited_[cq_of(qp)];
  --unfinished_;
  if (completion.is_receive()) return received(qp, completion);
  --lane_of(qp).in_flight;
  if (slot == kNone) return;
  const Operation operation = slots_[slot].request.operation;
  if (operation == Operation::kRead || operation == Operation::kFetchAdd) {
    self_.traffic->take(TrafficLayout::lane_of_fetch(first_slot_ + slot), completion.byte_len);
  }
  if (operation != Operation::kRpc) measure(slots_[slot]);
  release(slot);
}

void TrafficWorker::received(std::uint32_t qp, const WorkCompletion& completion) {
  self_.traffic->take(self_.traffic->layout().lane_of_send(qp), completion.byte_len);
  post_receive(qp);
  if (spec_.test != Test::kRpc) return;
  if (self_.is_client) {
    std::uint32_t& call = lane_of(qp).oldest_call;
    measure(slots_[call]);
    release(std::exchange(call, slots_[call].next_call));
  } else {
    unanswered_.push(qp);
  }
}

void TrafficWorker::measure(const Slot& slot) {
  ++self_.completed;
  if (round_.window.completed(slot.posted, thread_.now(), slot.request.bytes))
    round_.latency.add(thread_.now() - slot.start);
}

void TrafficWorker::release(std::uint32_t slot) {
  if (--slots_[slot].completions_left == 0) free_slots_.push_back(slot);
}

}  // namespace rnicsim::testbench
