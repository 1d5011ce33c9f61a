#include "testbench/exec/polling.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "testbench/exec/program_memory.h"

namespace rnicsim::exec {
namespace {

constexpr unsigned kDistrust = 16;
constexpr std::uint64_t kExactLaps = 16;
constexpr std::uint64_t kCloseLaps = 2048;
constexpr std::uint64_t kLongRestlessNs = 100'000;
constexpr std::uint64_t kShortestTrustedNs = 50'000;
constexpr std::uint64_t kLongestNs = 1'000'000;

}  // namespace

std::uint64_t Polling::missed(const std::uint8_t* byte, std::uint64_t now_ns, bool read_clock) {
  if (lap_.empty()) {
    since_ns_ = now_ns;
    disturbed_ = false;
  } else {
    reads_clock_ |= read_clock;
  }
  const Look look{byte, byte != nullptr ? *byte : std::uint8_t{0}};
  if (std::ranges::find(lap_, byte, &Look::byte) == lap_.end()) {
    lap_.push_back(look);
    return 0;
  }
  ++laps_;
  const bool stale = std::exchange(disturbed_, false) || has_changed_since_look(byte);
  bytes_.clear();
  for (const Look& earlier : lap_) {
    if (earlier.byte != nullptr) bytes_.push_back(earlier.byte);
  }
  lap_.assign(1, look);
  return stale ? 0 : longest_sleep(now_ns - since_ns_);
}

std::uint64_t Polling::longest_sleep(std::uint64_t idle_ns) const {
  if (!is_restless() && !reads_clock_) {
    return std::clamp(idle_ns / 2, kShortestTrustedNs, kLongestNs);
  }
  if (laps_ <= kExactLaps) return 0;
  if (laps_ <= kCloseLaps) return laps_;
  return std::min(idle_ns / 64, std::clamp(idle_ns / 1024, kLongRestlessNs, kLongestNs));
}

// Another thread may have freed a byte since, so it is read in a way that cannot fault.
bool Polling::has_changed_since_look(const std::uint8_t* latest) const {
  return std::ranges::any_of(lap_, [latest](const Look& look) {
    if (look.byte == nullptr || look.byte == latest) return false;
    std::uint8_t value = 0;
    return !ProgramMemory(getpid()).read(reinterpret_cast<std::uint64_t>(look.byte), {&value, 1}) ||
           value != look.value;
  });
}

void Polling::found() {
  if (is_looping() && distrust_ != 0) --distrust_;
  reset();
}

void Polling::interrupted() {
  if (is_looping()) distrust_ = kDistrust;
  reset();
}

void Polling::reset() {
  lap_.clear();
  laps_ = 0;
  reads_clock_ = false;
}

}  // namespace rnicsim::exec
