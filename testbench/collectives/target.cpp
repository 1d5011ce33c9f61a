#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/sim/error.h"
#include "testbench/collectives/storage.h"

namespace rnicsim::testbench {

using Opcode = CommandCapsule::Opcode;

Target::Target(Team& team, std::uint32_t index, std::uint32_t number, const DriveSpec& drive,
               const Ledger& ledger)
    : team_(team),
      self_(team.member(index)),
      number_(number),
      ledger_(ledger),
      layout_(team.spec()),
      drive_(drive),
      slots_(self_.links.size() * layout_.depth) {
  for (const PeerLink& link : self_.links) unfinished_ += link.peer != PeerLink::kNobody ? 1 : 0;
}

void Target::run() {
  while (unfinished_ != 0) {
    for (const WorkCompletion& done : team_.poll(self_, drive_.next_change(), "a command")) {
      completed(done);
    }
    while (const auto slot = drive_.take_finished(self_.host.now())) respond(*slot);
  }
}

std::uint64_t Target::block_of(std::uint32_t slot) const {
  const std::uint64_t block =
      slots_[slot].command.capsule.sector * kSectorBytes / layout_.block_bytes;
  return Ledger::name_of(slot / layout_.depth, number_, static_cast<std::uint32_t>(block));
}

std::span<std::uint8_t> Target::data_of(std::uint32_t slot) const {
  return {self_.buffer.data + layout_.data(self_.links.size(), slot), layout_.block_bytes};
}

SendRequest Target::transfer(std::uint32_t slot, SendOpcode opcode, Sge& entry) const {
  const auto& [capsule, lane] = slots_[slot].command;
  entry = self_.entry(layout_.data(self_.links.size(), slot), capsule.length);
  return {.wr_id = work_id(lane, slot),
          .opcode = opcode,
          .gather = {&entry, 1},
          .remote_address = capsule.address,
          .rkey = capsule.key};
}

void Target::completed(const WorkCompletion& done) {
  if (done.is_receive()) return received(done);
  const std::uint32_t slot = detail_of(done);
  if (done.opcode == WcOpcode::kRead) {
    const std::span<std::uint8_t> data = data_of(slot);
    ledger_.verify(block_of(slot), data, self_);
    team_.tally.bytes_verified += data.size();
    written_[block_of(slot)].assign(data.begin(), data.end());
    return submit(slot);
  }
  --unfinished_;
  slots_[slot].busy = false;
  if (const auto next = std::exchange(slots_[slot].next, std::nullopt)) begin(slot, *next);
}

void Target::received(const WorkCompletion& done) {
  const std::uint32_t lane = lane_of(done);
  const CommandCapsule capsule =
      CommandCapsule::decode(self_.buffer.data + layout_.capsule(lane, detail_of(done)));
  layout_.post_receive(team_, self_, lane, detail_of(done));
  if (capsule.opcode == Opcode::kDisconnect) {
    --unfinished_;
    return;
  }
  if (done.byte_len != CommandCapsule::kBytes || capsule.id >= layout_.depth ||
      capsule.length != layout_.block_bytes) {
    throw sim::CheckFailure(fmt::format("{}: a command of {} bytes is not one that was sent",
                                        self_.subject, done.byte_len));
  }
  ++unfinished_;
  const std::uint32_t slot = lane / layout_.qps * layout_.depth + capsule.id;
  if (slots_[slot].busy) {
    slots_[slot].next = Command{capsule, lane};
  } else {
    begin(slot, {capsule, lane});
  }
}

void Target::begin(std::uint32_t slot, const Command& command) {
  slots_[slot].command = command;
  slots_[slot].busy = true;
  self_.host.thread().spend(team_.spec().traffic.service_time.value_or(0) / sim::kNanosecond);
  if (command.capsule.opcode != Opcode::kWrite) return submit(slot);
  Sge entry;
  SendRequest fetch = transfer(slot, SendOpcode::kRead, entry);
  fetch.flags = kSendSignaled;
  team_.post(self_, command.lane, std::span<const SendRequest>(&fetch, 1));
}

void Target::submit(std::uint32_t slot) {
  const CommandCapsule& capsule = slots_[slot].command.capsule;
  const std::uint64_t volume = std::uint64_t{slot / layout_.depth} * layout_.blocks;
  const std::uint64_t offset = volume * layout_.block_bytes + capsule.sector * kSectorBytes;
  drive_.submit(self_.host.now(), {slot, capsule.opcode == Opcode::kWrite,
                                   offset / Drive::kPageBytes, capsule.length});
}

// The response follows a read's data on one QP, so it cannot complete before the data is in place.
void Target::respond(std::uint32_t slot) {
  const auto& [capsule, lane] = slots_[slot].command;
  const bool read = capsule.opcode != Opcode::kWrite;
  if (const auto found = written_.find(block_of(slot)); read && found != written_.end()) {
    std::ranges::copy(found->second, data_of(slot).begin());
  } else if (read) {
    ledger_.first_contents(block_of(slot), data_of(slot));
  }
  Sge entry;
  const auto response = ResponseCapsule{capsule.id}.encode();
  const std::array<SendRequest, 2> requests{transfer(slot, SendOpcode::kWrite, entry),
                                            SendRequest{.wr_id = work_id(lane, slot),
                                                        .flags = kSendSignaled | kSendInline,
                                                        .inline_data = response}};
  team_.post(self_, lane, std::span<const SendRequest>(requests).subspan(read ? 0 : 1));
}

}  // namespace rnicsim::testbench
