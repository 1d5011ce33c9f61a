#include "testbench/workloads/atomic_words.h"

#include <fmt/core.h>

#include <cstring>
#include <vector>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

/// For the last write to cross the PCIe link, which its response may have outrun.
constexpr std::uint64_t kSettleNs = 1'000'000;

}  // namespace

AtomicWords::AtomicWords(Host& host, const FlowSpec& spec, const Buffer& source,
                         std::string subject)
    : host_(host),
      spec_(spec),
      layout_(spec, kAtomicSize),
      source_(source),
      words_(host.memory().allocate(spec.qps * kPitch)),
      subject_(std::move(subject)),
      guard_(subject_) {
  rewind();
}

void AtomicWords::rewind() {
  std::memset(words_.data, 0, words_.bytes);
  rewind(std::vector<std::uint32_t>(spec_.qps));
}

void AtomicWords::rewind(std::span<const std::uint32_t> messages) {
  host_.memory().observe(words_, nullptr);
  for (std::uint32_t qp = 0; qp < spec_.qps; ++qp) {
    const std::uint64_t value = value_before(qp, messages[qp]);
    std::memcpy(words_.data + qp * kPitch, &value, sizeof value);
  }
}

AtomicWords::~AtomicWords() { host_.memory().observe(words_, nullptr); }

std::uint64_t AtomicWords::value_before(std::uint32_t qp, std::uint32_t message) const {
  std::uint64_t value = 0;
  std::memcpy(&value, source_.data + layout_.source_offset(qp, message), sizeof value);
  return value;
}

std::uint64_t AtomicWords::word_at(std::uint64_t offset) const {
  std::uint64_t value = 0;
  std::memcpy(&value, words_.data + offset, sizeof value);
  return value;
}

void AtomicWords::describe(std::uint32_t qp, std::uint32_t message, SendRequest& request) const {
  const std::uint64_t before = value_before(qp, message);
  const std::uint64_t after = value_before(qp, message + 1);
  request.remote_address = words_.address + qp * kPitch;
  if (request.opcode == SendOpcode::kFetchAdd) {
    request.compare_add = after - before;
  } else {
    request.compare_add = before;
    request.swap = after;
  }
}

void AtomicWords::check_final(std::uint32_t messages) {
  Platform& platform = host_.platform();
  const std::uint64_t deadline = platform.now_ns() + kSettleNs;
  for (std::uint64_t offset = 0; offset < words_.bytes; offset += kAtomicSize) {
    const auto qp = static_cast<std::uint32_t>(offset / kPitch);
    const bool is_word = offset % kPitch == 0;
    const std::uint64_t expected = is_word ? value_before(qp, messages) : 0;
    const std::uint8_t* const place = words_.data + offset;
    while (word_at(offset) != expected && platform.now_ns() < deadline) {
      platform.wait_for_any_write({&place, 1}, deadline, "the last atomic to land");
    }
    if (word_at(offset) == expected) continue;
    throw sim::CheckFailure(fmt::format("{}, QP {}: {} is {:#x}, but should be {:#x}", subject_, qp,
                                        is_word ? "the final word" : "a word beside the atomics'",
                                        word_at(offset), expected));
  }
  host_.memory().observe(words_, &guard_);
}

}  // namespace rnicsim::testbench
