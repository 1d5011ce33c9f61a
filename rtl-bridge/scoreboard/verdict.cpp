#include "rtl-bridge/scoreboard/verdict.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::scoreboard {

std::string hex(std::uint64_t value) { return fmt::format("{:#x}", value); }

std::string Mismatch::text() const {
  return fmt::format("{} #{}{}: {}: expected {}, got {}", interface, transaction,
                     context.empty() ? "" : " (" + context + ")", field, expected, actual);
}

void Verdict::begin(std::string_view interface, std::uint64_t transaction) {
  begin_owed(interface, transaction);
  ++compared_;
}

void Verdict::begin_owed(std::string_view interface, std::uint64_t transaction) {
  current_ = {std::string(interface), transaction};
  current_failed_ = false;
  current_waivers_.clear();
}

void Verdict::fail(std::string_view field, std::string expected, std::string actual) {
  if (const auto waiver = waivers_.find(field.substr(0, field.find('[')));
      waiver != waivers_.end()) {
    if (std::count(current_waivers_.begin(), current_waivers_.end(), &waiver->second) != 0) return;
    current_waivers_.push_back(&waiver->second);
    ++waiver->second;
    return;
  }
  if (current_failed_) return;
  current_failed_ = true;
  if (++failures_ > kMostKept) return;
  Mismatch& mismatch = kept_.emplace_back(current_);
  mismatch.field = field;
  mismatch.expected = std::move(expected);
  mismatch.actual = std::move(actual);
}

}  // namespace rnicsim::scoreboard
