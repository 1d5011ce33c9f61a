#include "rtl-bridge/scoreboard/atomics.h"

#include <algorithm>
#include <array>

#include "model/protocol/rc_rules.h"

namespace rnicsim::scoreboard {
namespace {

using protocol::kAtomicBytes;

std::array<std::uint8_t, kAtomicBytes> bytes_of(std::uint64_t value) {
  std::array<std::uint8_t, kAtomicBytes> bytes{};
  protocol::store_le64(bytes.data(), value);
  return bytes;
}

}  // namespace

bool Atomics::write(std::uint64_t address, std::uint64_t value) {
  const auto found = words_.find(address);
  if (found == words_.end()) return false;
  Word& word = found->second;
  const std::uint64_t old = memory_.word(address);
  const auto told = std::ranges::find_if(
      word.unwritten, [&](const Step& step) { return step.from == old && step.to == value; });
  const auto explains = [&](const Request& request) {
    return protocol::atomic_result(request.headers, old) == value;
  };
  if (told != word.unwritten.end()) {
    word.latest[told->stream] = memory_.now();
    word.unwritten.erase(told);
  } else if (old == value && word.idle_writes != 0) {
    --word.idle_writes;
  } else if (word.unanswered.size() < word.open.size() &&
             std::ranges::any_of(word.open, explains)) {
    word.unanswered.push_back({old, value, memory_.now()});
  } else {
    return false;
  }
  memory_.store(address, bytes_of(value));
  // An atomic that changed nothing has only to see its value.
  std::erase_if(word.unwritten,
                [&](const Step& step) { return step.from == value && step.to == value; });
  return true;
}

bool Atomics::held(const Request& request, std::uint64_t value) {
  const Buffer word{{{0, request.bus_address, kAtomicBytes}}, kAtomicBytes, kAtomicBytes};
  return !memory_.misread(word, 0, bytes_of(value), request.since, request.order);
}

void Atomics::answer(std::uint64_t address, Order order, std::uint64_t original, Verdict& verdict) {
  Word& word = words_[address];
  const auto open = std::ranges::find_if(word.open, [&](const Request& each) {
    return each.order.stream == order.stream && each.order.place == order.place;
  });
  if (open == word.open.end()) return;
  const Request request = *open;
  word.open.erase(open);

  const std::uint64_t result = protocol::atomic_result(request.headers, original);
  Memory::Tick& latest = word.latest[order.stream];
  const auto written = std::ranges::find_if(word.unanswered, [&](const Step& step) {
    return step.from == original && step.to == result && step.tick >= latest;
  });
  if (written != word.unanswered.end()) {
    latest = written->tick;
    word.unanswered.erase(written);
    return;
  }
  if (result == original) ++word.idle_writes;
  if (result == original && held(request, original)) return;
  const bool alone =
      word.open.empty() && word.unwritten.empty() && !memory_.awaits_write(address, kAtomicBytes);
  if (alone && (memory_.word(address) != original || !word.unanswered.empty())) {
    const std::uint64_t expected =
        word.unanswered.empty() ? memory_.word(address) : word.unanswered.front().from;
    word.unanswered.clear();
    return verdict.fail("atomic_ack.original_value", hex(expected), hex(original));
  }
  word.unwritten.push_back({original, result, 0, order.stream});
}

std::optional<std::uint64_t> Atomics::owed() const {
  for (const auto& [address, word] : words_) {
    if (!word.unwritten.empty()) return address;
  }
  return {};
}

}  // namespace rnicsim::scoreboard
