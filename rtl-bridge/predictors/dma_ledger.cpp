#include "rtl-bridge/predictors/dma_ledger.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl::dma {

Transfer::Transfer(const Request& taken) : request(taken), needs_header(taken.kind == kAnswer) {
  if (request.kind == kFence) request.length = 0;
  values_.resize(request.length);
  flags_.resize(request.length);
}

void Transfer::supply(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  for (std::uint64_t at = offset; at < std::min(offset + bytes.size(), request.length); ++at) {
    const std::uint8_t value = bytes[at - offset];
    if ((flags_[at] & kSupplied) == 0) {
      values_[at] = value;
      ++supplied_bytes_;
    }
    if (values_[at] != value) other_values_.emplace_back(at, value);
    flags_[at] |= kSupplied;
  }
}

bool Transfer::can_claim(std::uint64_t offset, std::uint64_t length) const {
  if (offset > request.length || length > request.length - offset) return false;
  return std::ranges::none_of(std::span(flags_).subspan(offset, length),
                              [](std::uint8_t flags) { return (flags & kClaimed) != 0; });
}

bool Transfer::claim(std::uint64_t offset, std::uint64_t length) {
  if (!can_claim(offset, length)) return false;
  for (std::uint8_t& flags : std::span(flags_).subspan(offset, length)) flags |= kClaimed;
  claimed_bytes_ += length;
  due_bytes_ += length;
  return true;
}

void Transfer::deliver(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  unchecked_.push_back({offset, {bytes.begin(), bytes.end()}});
  due_bytes_ -= bytes.size();
}

bool Transfer::was_supplied(std::uint64_t at, std::uint8_t value) const {
  return values_[at] == value ||
         std::ranges::find(other_values_, std::pair{at, value}) != other_values_.end();
}

Verdict Transfer::compare() {
  for (; !unchecked_.empty(); unchecked_.pop_front()) {
    const auto& [offset, bytes] = unchecked_.front();
    for (std::uint64_t at = offset; at < offset + bytes.size(); ++at) {
      const std::uint8_t actual = bytes[at - offset];
      if ((flags_[at] & kSupplied) == 0) {
        // What a failed read leaves in place of its bytes is the implementer's choice.
        if (request.kind != kRead || !may_fail) return {};
      } else if (!was_supplied(at, actual)) {
        return Difference{fmt::format("byte {} of {}", at, name()),
                          fmt::format("{:#04x}", values_[at]), fmt::format("{:#04x}", actual)};
      }
    }
  }
  if (request.kind == kRead && finished() && !failed && supplied_bytes_ < request.length) {
    return Difference{"error of " + name(), "1", "0"};
  }
  return {};
}

bool Transfer::finished() const {
  const bool whole = refused ? claimed_bytes_ >= asked_bytes : all_claimed();
  return has_status && whole && !needs_header && unchecked_.empty() && due_bytes_ == 0;
}

std::string Transfer::name() const {
  static constexpr std::array<const char*, 4> kNames{"read", "write", "fence", "answer"};
  return fmt::format("{} {} ({} bytes at {:#x})", kNames.at(request.kind), request.id,
                     request.length, request.address);
}

}  // namespace rnicsim::rtl::dma
