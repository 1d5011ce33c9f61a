#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/core/image.h"

namespace rnicsim::core {

/// The calls and traps that have not returned. It is kept beside the hart, so a backtrace needs no
/// debug information and survives a smashed stack.
class CallStack {
 public:
  void enter(const Frame& frame) {
    // Code that never returns the usual way, such as a task switch, must not fill the memory.
    if (frames_.size() == kMostFrames) frames_.erase(frames_.begin(), frames_.end() - kShown);
    frames_.push_back(frame);
  }
  void leave_call(std::uint32_t to) {
    leave([to](const Frame& frame) { return frame.return_address == to; });
  }
  void leave_trap() {
    leave([](const Frame& frame) { return frame.trapped; });
  }
  void clear() { frames_.clear(); }

  /// Reuses the memory of `into`.
  void trace(std::uint32_t pc, Backtrace& into) const {
    into.assign(1, {pc});
    const auto shown = std::min(kShown, frames_.end() - frames_.begin());
    into.insert(into.end(), frames_.rbegin(), frames_.rbegin() + shown);
  }

 private:
  static constexpr std::size_t kMostFrames = 4096;
  static constexpr std::ptrdiff_t kShown = 23;

  template <class Matches>
  void leave(Matches matches) {
    const auto found = std::find_if(frames_.rbegin(), frames_.rend(), matches);
    if (found != frames_.rend()) frames_.erase(found.base() - 1, frames_.end());
  }

  std::vector<Frame> frames_;
};

}  // namespace rnicsim::core
