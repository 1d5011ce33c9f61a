#include <fmt/core.h>

#include <algorithm>

#include "testbench/collectives/kinds.h"
#include "testbench/collectives/storage.h"
#include "testbench/workloads/request_source.h"

namespace rnicsim::testbench {

Initiator::Initiator(Team& team, std::uint32_t index, std::uint32_t read_percent, Ledger& ledger)
    : team_(team),
      self_(team.member(index)),
      index_(index),
      read_percent_(read_percent),
      ledger_(ledger),
      layout_(team.spec()),
      random_(self_.host.random("blocks " + team.spec().name)),
      busy_blocks_(self_.links.size() * layout_.blocks),
      ios_(layout_.depth) {
  for (std::uint32_t lane = 0; lane < self_.links.size() * layout_.qps; ++lane) {
    if (self_.links[lane / layout_.qps].peer != PeerLink::kNobody) lanes_.push_back(lane);
  }
  for (auto id = static_cast<std::uint16_t>(layout_.depth); id != 0;) free_ids_.push_back(--id);
}

void Initiator::run() {
  FlowSpec load = without_group(team_.spec());
  load.qps = static_cast<std::uint32_t>(lanes_.size());
  load.traffic.messages = load.iterations;
  load.traffic.pattern = QpPattern{QpPattern::Kind::kUniform};
  RequestSource source(load, 0, 1, self_.host.random("requests " + load.name));

  const sim::Cycle origin = self_.host.now();
  WorkRequest next;
  bool more = source.next(next);
  const auto due = [&] { return more && !free_ids_.empty() ? origin + next.due_ns : sim::kNever; };
  while (more || free_ids_.size() < layout_.depth) {
    // It polls as often as it posts, or completions would seem later than they are.
    for (auto batch = self_.completions.size(); batch != 0 && due() <= self_.host.now(); --batch) {
      issue(lanes_[next.qp], load.traffic.open_loop() ? due() : self_.host.now());
      more = source.next(next);
    }
    for (const WorkCompletion& done : team_.poll(self_, due(), "a response")) completed(done);
  }
  disconnect();
}

std::span<std::uint8_t> Initiator::data_of(std::uint16_t id) const {
  return {self_.buffer.data + layout_.data(self_.links.size(), id), layout_.block_bytes};
}

// Commands for one block may pass each other, so it has one at a time.
void Initiator::issue(std::uint32_t lane, sim::Cycle start) {
  const std::uint16_t id = free_ids_.back();
  free_ids_.pop_back();
  const std::uint32_t target = lane / layout_.qps;
  const std::uint64_t volume = std::uint64_t{target} * layout_.blocks;
  std::uint32_t block = random_.below(layout_.blocks);
  while (busy_blocks_[volume + block]) block = random_.below(layout_.blocks);
  busy_blocks_[volume + block] = true;

  const bool write = random_.below(100) >= read_percent_;
  ios_[id] = {{write, start, self_.host.now()}, volume + block, 2};
  if (write) {
    ledger_.rewrite(Ledger::name_of(index_, target, block), data_of(id));
  } else {
    std::ranges::fill(data_of(id), 0);
  }
  on_post();
  send(lane, {write ? CommandCapsule::Opcode::kWrite : CommandCapsule::Opcode::kRead, id,
              self_.mr.address + layout_.data(self_.links.size(), id), layout_.block_bytes,
              self_.mr.key, std::uint64_t{block} * (layout_.block_bytes / kSectorBytes)});
}

void Initiator::send(std::uint32_t lane, const CommandCapsule& command) {
  const auto bytes = command.encode();
  const SendRequest request{.wr_id = work_id(lane, command.id),
                            .flags = kSendSignaled | kSendInline,
                            .inline_data = bytes};
  team_.post(self_, lane, std::span<const SendRequest>(&request, 1));
}

void Initiator::completed(const WorkCompletion& done) {
  auto id = static_cast<std::uint16_t>(detail_of(done));
  if (done.is_receive()) {
    const std::uint32_t lane = lane_of(done);
    id = ResponseCapsule::decode(self_.buffer.data + layout_.capsule(lane, detail_of(done))).id;
    if (done.byte_len != ResponseCapsule::kBytes || id >= ios_.size() ||
        ios_[id].completions_left == 0) {
      throw sim::CheckFailure(
          fmt::format("{}: a response of {} bytes names command {}, which is not due",
                      self_.subject, done.byte_len, id));
    }
    const Io& io = ios_[id];
    if (!io.facts.write) {
      const auto block = static_cast<std::uint32_t>(io.block % layout_.blocks);
      ledger_.verify(Ledger::name_of(index_, lane / layout_.qps, block), data_of(id), self_);
      team_.tally.bytes_verified += layout_.block_bytes;
    }
    busy_blocks_[io.block] = false;
    on_finish(io.facts);
    layout_.post_receive(team_, self_, lane, detail_of(done));
  }
  if (--ios_[id].completions_left == 0) free_ids_.push_back(id);
}

void Initiator::disconnect() {
  for (const std::uint32_t lane : lanes_) {
    if (lane % layout_.qps != 0) continue;
    send(lane, {});
    team_.poll(self_, sim::kNever, "a target to acknowledge its disconnection");
  }
}

}  // namespace rnicsim::testbench
