#include "testbench/collectives/rank_worker.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kWordBytes = sizeof(std::uint32_t);
constexpr std::uint32_t kReceiveBatch = 16;

}  // namespace

RankWorker::RankWorker(Team& team, std::uint32_t rank, std::uint32_t reduce_gbps)
    : team_(team),
      self_(team.member(rank)),
      rank_(rank),
      qps_(team.spec().qps),
      reduce_gbps_(reduce_gbps),
      lanes_(self_.links.size() * qps_) {}

std::uint32_t* RankWorker::buffer() const {
  return reinterpret_cast<std::uint32_t*>(self_.buffer.data);
}

void RankWorker::run(const Algorithm& algorithm) {
  left_ = algorithm.ports(rank_);
  for (const RankPort& port : left_) unfinished_ += port.sends + port.arrivals;
  counts_.clear();
  algorithm.begin(rank_, *this);
  while (unfinished_ != 0) {
    for (const WorkCompletion& done : team_.poll(self_, sim::kNever, "a peer's chunk or ACK")) {
      if (done.is_receive()) {
        arrived(algorithm, done);
        continue;
      }
      unfinished_ -= detail_of(done);
      lanes_[lane_of(done)].in_flight -= detail_of(done);
      post_waiting(lane_of(done));
    }
  }
}

void RankWorker::arrived(const Algorithm& algorithm, const WorkCompletion& done) {
  --unfinished_;
  ++team_.tally.messages_done;
  team_.bytes_delivered += done.byte_len;
  algorithm.arrive(rank_, *this, done.immediate);
  const std::uint32_t depth = link_of(lane_of(done)).receive_depth;
  const std::uint32_t missing = depth - --lanes_[lane_of(done)].receives;
  if (missing >= std::min(kReceiveBatch, depth / 2)) post_receives(lane_of(done));
}

void RankWorker::post_receives() {
  for (std::uint32_t lane = 0; lane < lanes_.size(); ++lane) post_receives(lane);
}

void RankWorker::post_receives(std::uint32_t number) {
  std::array<ReceiveRequest, kReceiveBatch> batch;
  batch.fill({work_id(number, 0)});
  const std::uint32_t depth = link_of(number).receive_depth;
  for (std::uint32_t& posted = lanes_[number].receives; posted < depth;) {
    const std::uint32_t more = std::min(kReceiveBatch, depth - posted);
    team_.post(self_, number, std::span<const ReceiveRequest>(batch.data(), more));
    posted += more;
  }
}

void RankWorker::work_on(std::uint32_t words) {
  const std::uint64_t bits = std::uint64_t{words} * kWordBytes * 8;
  self_.host.thread().spend(sim::ceil_div<std::uint64_t>(bits, reduce_gbps_));
}

void RankWorker::add(std::uint32_t to, std::uint32_t from, std::uint32_t words) {
  std::uint32_t* sums = buffer() + to;
  const std::uint32_t* terms = buffer() + from;
  for (std::uint32_t at = 0; at < words; ++at) sums[at] += terms[at];
  work_on(words);
}

void RankWorker::copy(std::uint32_t to, std::uint32_t from, std::uint32_t words) {
  std::copy_n(buffer() + from, words, buffer() + to);
  work_on(words);
}

std::uint32_t RankWorker::count(std::uint32_t tag) {
  if (tag >= counts_.size()) counts_.resize(tag + 1);
  return ++counts_[tag];
}

void RankWorker::send(std::uint32_t port, std::uint32_t tag, std::uint32_t to, std::uint32_t from,
                      std::uint32_t words) {
  const std::uint32_t later = --left_[port].sends;
  const std::uint32_t lane = port * qps_ + later % qps_;
  lanes_[lane].waiting.push({tag, to, from, words, later < qps_});
  post_waiting(lane);
}

void RankWorker::post_waiting(std::uint32_t number) {
  Lane& lane = lanes_[number];
  const PeerLink& link = link_of(number);
  const Mr& remote = team_.member(link.peer).mr;
  while (!lane.waiting.empty() && lane.in_flight < link.send_depth) {
    const Message message = lane.waiting.pop();
    const Sge entry =
        self_.entry(std::uint64_t{message.from} * kWordBytes, message.words * kWordBytes);
    SendRequest request{.wr_id = work_id(number, 0),
                        .opcode = SendOpcode::kWriteImmediate,
                        .gather = {&entry, message.words != 0 ? 1U : 0U},
                        .remote_address = remote.address + std::uint64_t{message.to} * kWordBytes,
                        .rkey = remote.key,
                        .immediate = message.tag};
    ++lane.in_flight;
    ++lane.unsignalled;
    // One completion stands for half a queue of requests.
    if (message.last || 2 * lane.unsignalled >= link.send_depth) {
      request.flags = kSendSignaled;
      request.wr_id = work_id(number, std::exchange(lane.unsignalled, 0));
    }
    team_.post(self_, number, std::span<const SendRequest>(&request, 1));
  }
}

}  // namespace rnicsim::testbench
