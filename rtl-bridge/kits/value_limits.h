// The limits of a binding on fields and knobs that are plain numbers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "rtl-bridge/edge/stimulus.h"

namespace rnicsim::rtl {

class ValueLimits {
 public:
  /// `most` has every key with its greatest value. Throws sim::InputError for any other key, and
  /// for what is not a number, a range, true or false.
  ValueLimits(const Limits& limits, const std::map<std::string, std::uint64_t>& most);

  [[nodiscard]] bool limited(const std::string& key) const { return ranges_.contains(key); }
  [[nodiscard]] bool allows(const std::string& key, std::uint64_t value) const;
  /// `wanted` if it is allowed, or else a value that is, which depends on `wanted` alone. Values
  /// that follow each other stay apart, as far as there are enough.
  [[nodiscard]] std::uint64_t fit(const std::string& key, std::uint64_t wanted) const;

 private:
  struct Range {
    std::uint64_t least;
    std::uint64_t most;
  };

  std::map<std::string, std::vector<Range>> ranges_;
};

}  // namespace rnicsim::rtl
