#include "testbench/workloads/worker.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

/// How often a sender looks whether the peer has posted more receives.
constexpr sim::Cycle kReceivePollNs = 500;

constexpr std::uint32_t kScramble = 0x9E3779B9;
constexpr std::uint32_t kUnscramble = 0x144CBC89;
static_assert(kScramble * kUnscramble == 1);

SendOpcode opcode_of(const FlowSpec& spec) {
  using enum SendOpcode;
  if (is_atomic(spec.test)) return spec.atomic == Atomic::kCompareSwap ? kCompareSwap : kFetchAdd;
  if (is_read(spec.test)) return kRead;
  if (is_write(spec.test)) return spec.immediates ? kWriteImmediate : kWrite;
  return spec.immediates ? kSendImmediate : kSend;
}

std::uint32_t salt_of(std::uint32_t qp) { return static_cast<std::uint32_t>(sim::mix(qp + 1)); }

}  // namespace

std::uint32_t Worker::immediate_of(std::uint32_t qp, std::uint32_t message) {
  return message * kScramble + salt_of(qp);
}

std::uint32_t Worker::message_of(std::uint32_t qp, std::uint32_t immediate) {
  return (immediate - salt_of(qp)) * kUnscramble;
}

std::span<const Sge> Worker::cut(const Pieces& pieces, const Mr& mr, std::uint64_t offset,
                                 Sge* list) {
  std::size_t count = 0;
  for (std::uint32_t left = pieces.total; left != 0; offset += pieces.pitch) {
    const std::uint32_t length = std::min(left, pieces.each);
    list[count++] = {length, mr.key, mr.address + offset};
    left -= length;
  }
  return {list, count};
}

Worker::Worker(Endpoint& self, const Endpoint& peer, Round& round, std::uint32_t index)
    : self_(self),
      peer_(peer),
      spec_(self.spec),
      round_(round),
      thread_(self.host.thread()),
      index_(index),
      depth_(spec_.send_depth()),
      signal_interval_(spec_.signal_interval()),
      signal_slots_(signal_slots(spec_)),
      opcode_(opcode_of(spec_)),
      requests_(spec_.post_list),
      lists_(std::size_t{spec_.post_list} * spec_.gather) {
  for (std::uint32_t qp = index; qp < spec_.qps; qp += self.workers) {
    lanes_.push_back({.index = qp});
  }
  take_queues();
  if (self.posts) post_times_.resize(lanes_.size() * signal_slots_);
}

void Worker::take_queues() {
  cq_ = self_.cqs[index_];
  srq_ = self_.srqs.empty() ? nullptr : self_.srqs[index_];
  for (Lane& lane : lanes_) lane.qp = self_.qps[lane.index];
}

void Worker::begin() {
  messages_ = round_.messages;
  for (Lane& lane : lanes_) {
    lane = {.qp = lane.qp,
            .index = lane.index,
            .receives_posted = spec_.uses_slots() ? lane.receives_posted : 0};
  }
}

void Worker::save() const {
  for (const Lane& lane : lanes_)
    self_.marks[lane.index] = {lane.posted, lane.completed, lane.received};
}

void Worker::resume() {
  for (Lane& lane : lanes_) {
    const Endpoint::Mark& mark = self_.marks[lane.index];
    lane = {.index = lane.index,
            .posted = mark.completed,
            .completed = mark.completed,
            .receives_posted = spec_.uses_slots() ? 0 : mark.received,
            .received = mark.received};
  }
  take_queues();
  ready_.clear();
  signalled_ = 0;
  unfinished_ = 0;
}

void Worker::prepare() {
  for (Lane& lane : lanes_) {
    if (self_.posts) unfinished_ += messages_ - lane.completed;
    if (!self_.receives) continue;
    if (!round_.lossy) unfinished_ += messages_ - lane.received;
    post_first_receives(lane);
    ++self_.set_up_steps;
  }
}

void Worker::run() {
  if (!is_latency(spec_.test) || !self_.posts) {
    stream();
  } else if (self_.is_client) {
    ping(lanes_.front());
  } else {
    pong(lanes_.front());
  }
  self_.workers_done.add_one(thread_.now());
  // Nothing, not even a duplicate, may be left to arrive in the next round.
  for (bool more = round_.lossy && self_.verifier; more;) more = may_get_more();
}

// Each pass fills every QP that has room, one after the other, and then empties the CQ.
void Worker::stream() {
  if (self_.posts) {
    for (Lane& lane : lanes_) offer(lane);
  }
  while (unfinished_ != 0) {
    post_ready_lanes();
    if (ready_.empty() || signalled_ >= kMaxSignalled) {
      await_completion();
    } else {
      await_completion_until(thread_.now() + kReceivePollNs);
    }
  }
}

// A lane stays ready only if it waits for the peer's receives.
void Worker::post_ready_lanes() {
  for (std::size_t left = ready_.size(); left != 0 && signalled_ < kMaxSignalled; --left) {
    Lane& lane = *ready_.pop();
    std::uint32_t count = next_batch(lane);
    for (; count != 0 && peer_can_take(lane, count); count = next_batch(lane)) post(lane, count);
    lane.ready = false;
    offer(lane);
  }
}

void Worker::ping(Lane& lane) {
  while (lane.posted < messages_) {
    const sim::Cycle start = thread_.now();
    const std::uint32_t answers = round_.lossy ? messages_in(lane) : lane.posted;
    post(lane, 1);
    await_request(lane);
    if (!spec_.two_way() || await_message(lane, answers + 1)) {
      round_.latency.add(thread_.now() - start);
    }
    round_.rate.completed(thread_.now(), 1);
  }
}

void Worker::pong(Lane& lane) {
  while (lane.posted < messages_ && await_message(lane, lane.posted + 1)) {
    post(lane, 1);
    await_request(lane);
  }
  unfinished_ -= messages_ - lane.posted;
}

void Worker::await_request(const Lane& lane) {
  while (lane.completed < lane.posted) await_completion();
}

bool Worker::await_message(const Lane& lane, std::uint32_t count) {
  while (round_.lossy && messages_in(lane) < count) {
    if (!(self_.is_client ? await_sign_of_life() : may_get_more())) return false;
  }
  if (self_.receives) {
    while (lane.received < count) await_completion();
    return true;
  }
  Platform& platform = self_.host.platform();
  while (self_.verifier->arrived(lane.index) < count) {
    platform.wait_for_write({self_.destination.data, self_.destination.bytes}, "the peer's WRITE");
  }
  platform.spend(CpuWork::kPoll, 1);
  return true;
}

std::uint32_t Worker::next_batch(const Lane& lane) const {
  // After a fault, the first list may be a short one.
  const std::uint32_t list =
      spec_.post_list == 1 ? 1 : spec_.post_list - lane.posted % spec_.post_list;
  const std::uint32_t count = std::min(list, messages_ - lane.posted);
  return lane.posted + count - lane.completed <= depth_ ? count : 0;
}

// Without acknowledgements, a message that finds no receive would be lost through no fault of the
// NIC.
bool Worker::peer_can_take(const Lane& lane, std::uint32_t count) const {
  return spec_.reliable() || round_.lossy || !peer_.receives ||
         lane.posted + count <= peer_.receives_offered[lane.index].seen_at(thread_.now());
}

void Worker::offer(Lane& lane) {
  if (lane.ready || next_batch(lane) == 0) return;
  lane.ready = true;
  ready_.push(&lane);
}

void Worker::post(Lane& lane, std::uint32_t count) {
  const sim::Cycle now = thread_.now();
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t message = lane.posted + i;
    SendRequest& request = requests_[i];
    describe(lane, message, request, &lists_[std::size_t{i} * spec_.gather]);
    if ((message + 1) % signal_interval_ == 0 || message + 1 == messages_) {
      request.flags |= kSendSignaled;
      post_time(lane, message) = now;
      ++signalled_;
    }
  }
  self_.sent += count;
  if (self_.is_client || spec_.bidirectional) round_.rate.posted(now, count);
  const PostResult result = lane.qp->post_send({requests_.data(), count});
  lane.posted += result.posted;
  if (!result.ok()) fail(lane, lane.posted, fmt::format("cannot post: {}", name(result.status)));
}

void Worker::describe(const Lane& lane, std::uint32_t message, SendRequest& request,
                      Sge* list) const {
  const MessageLayout& layout = round_.layout;
  const std::uint64_t from = layout.source_offset(lane.index, message);
  const std::uint64_t to = spec_.uses_slots() ? self_.slots.offset(lane.index)
                                              : layout.destination_offset(lane.index, message);
  request = {.wr_id = wr_id(lane, message), .opcode = opcode_};
  if (fetches(spec_.test)) {
    request.gather = cut({layout.size(), layout.piece_bytes(), layout.destination_pitch()},
                         self_.destination_mr, to, list);
    request.remote_address = peer_.source_mr.address + from;
    request.rkey = peer_.source_mr.key;
    if (peer_.words) peer_.words->describe(lane.index, message, request);
    return;
  }
  if (layout.is_inline()) {
    request.flags = kSendInline;
    request.inline_data = {self_.source.data + from, layout.size()};
  } else {
    request.gather = cut({layout.size(), layout.piece_bytes(), layout.source_pitch()},
                         self_.source_mr, from, list);
  }
  request.remote_address = peer_.destination_mr.address + to;
  request.rkey = peer_.destination_mr.key;
  if (spec_.immediates) request.immediate = immediate_of(lane.index, message);
  if (spec_.transport == Transport::kUd) {
    request.ah = &self_.peer_address;
    request.remote_qpn = peer_.qps[lane.index]->number();
    request.remote_qkey = kFlowQkey;
  }
}

void Worker::await_completion() {
  if (!spec_.events) {
    cq_->wait();
    drain();
    return;
  }
  while (!drain()) {
    cq_->arm();
    self_.device().wait_cq_event(*cq_);
  }
}

bool Worker::await_completion_until(sim::Cycle deadline) {
  return self_.device().wait_any({&cq_, 1}, deadline - thread_.now()) != nullptr && drain();
}

Worker::Lane& Worker::lane_of(const WorkCompletion& completion) {
  if (srq_ == nullptr) return lanes_[completion.wr_id >> 32U];
  const std::optional<std::uint32_t> qp = self_.find_qp(completion.qpn);
  if (!qp) {
    throw sim::CheckFailure(fmt::format("{}: a completion names QPN {:#x}, which is not the flow's",
                                        self_.subject, completion.qpn));
  }
  return lanes_[*qp / self_.workers];
}

bool Worker::drain() {
  bool any = false;
  for (std::size_t count = completions_.size(); count == completions_.size();) {
    count = cq_->poll(completions_);
    for (const WorkCompletion& completion : std::span(completions_).first(count)) {
      Lane& lane = lane_of(completion);
      const auto message = static_cast<std::uint32_t>(completion.wr_id);
      if (completion.status != WcStatus::kSuccess) {
        throw ErrorCompletion(
            fmt::format("{}: the {} completed with status {} ({})", place(lane, message),
                        completion.is_receive() ? "receive" : "request",
                        static_cast<unsigned>(completion.status), name(completion.status)));
      }
      if (completion.is_receive()) {
        receive_completed(lane, message, completion);
      } else {
        request_completed(lane, message, completion);
      }
      any = true;
    }
  }
  return any;
}

void Worker::request_completed(Lane& lane, std::uint32_t message,
                               const WorkCompletion& completion) {
  const std::uint32_t count =
      std::min(signal_interval_ - lane.completed % signal_interval_, messages_ - lane.completed);
  check(lane, message, "a completion for message", lane.completed + count - 1, message);
  if (fetches(spec_.test)) {
    check(lane, message, "a byte count of", round_.layout.size(), completion.byte_len);
    self_.verifier->require_arrived(lane.index, message + 1);
  }
  lane.completed += count;
  self_.completed += count;
  unfinished_ -= count;
  --signalled_;
  if (is_latency(spec_.test)) return;
  round_.latency.add(thread_.now() - post_time(lane, message));
  round_.rate.completed(thread_.now(), count);
  offer(lane);
}

void Worker::fail(const Lane& lane, std::uint32_t message, const char* what, std::uint64_t expected,
                  std::uint64_t actual) const {
  fail(lane, message, fmt::format("expected {} {}, got {}", what, expected, actual));
}

void Worker::fail(const Lane& lane, std::uint32_t message, const std::string& cause) const {
  throw sim::CheckFailure(place(lane, message) + ": " + cause);
}

std::string Worker::place(const Lane& lane, std::uint32_t message) const {
  return fmt::format("{}, QP {} (QPN {:#x}), message {} of {} bytes", self_.subject, lane.index,
                     lane.qp->number(), message, round_.layout.size());
}

std::uint64_t Worker::wr_id(const Lane& lane, std::uint32_t message) const {
  return (static_cast<std::uint64_t>(&lane - lanes_.data()) << 32U) | message;
}

sim::Cycle& Worker::post_time(const Lane& lane, std::uint32_t message) {
  const auto position = static_cast<std::size_t>(&lane - lanes_.data());
  return post_times_[position * signal_slots_ + message / signal_interval_ % signal_slots_];
}

}  // namespace rnicsim::testbench
