// What a scoreboard has compared, waived and found wrong. Nothing in this folder needs SystemC.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim::scoreboard {

/// A mistake of the bench's, as opposed to one of the design's.
class BadCall : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Mismatch {
  std::string interface;
  std::uint64_t transaction = 0;  ///< counted from 0 on its interface
  std::string context;            ///< "QP 0x11, PSN 0x5"
  std::string field;
  std::string expected;
  std::string actual;

  [[nodiscard]] std::string text() const;
};

std::string hex(std::uint64_t value);

class Verdict {
 public:
  static constexpr std::size_t kMostKept = 1000;

  /// Starts on one output of the design. Only its first fault is recorded.
  void begin(std::string_view interface, std::uint64_t transaction);
  /// Starts on something that the end of the test finds missing, which is no comparison.
  void begin_owed(std::string_view interface, std::uint64_t transaction);
  void set_context(std::string context) { current_.context = std::move(context); }

  void fail(std::string_view field, std::string expected, std::string actual);
  void compare(std::string_view field, std::uint64_t expected, std::uint64_t actual) {
    if (expected != actual) fail(field, hex(expected), hex(actual));
  }

  /// "payload" also covers "payload[17]".
  void waive(std::string_view field) { waivers_.try_emplace(std::string(field), 0); }
  [[nodiscard]] bool waives(std::string_view field) const { return waivers_.contains(field); }

  [[nodiscard]] std::uint64_t compared() const { return compared_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] const std::vector<Mismatch>& kept() const { return kept_; }
  /// For each waiver, the outputs in which it hid a difference.
  [[nodiscard]] const auto& waivers() const { return waivers_; }

 private:
  Mismatch current_;
  bool current_failed_ = false;
  std::vector<const std::uint64_t*> current_waivers_;
  std::map<std::string, std::uint64_t, std::less<>> waivers_;
  std::vector<Mismatch> kept_;
  std::uint64_t compared_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace rnicsim::scoreboard
