// All that the bench does to one module in one run. The same case always gives the same run.
#pragma once

#include <cstdint>
#include <vector>

#include "rtl-bridge/design.h"

namespace rnicsim::rtl {

inline constexpr std::size_t kLongestPacket = 65000;

/// How the bench treats one interface.
struct Pace {
  static constexpr std::uint32_t kMostPercent = 95;

  std::uint32_t stall = 0;  ///< percent of cycles: a gap on an input, ready low on an output
  std::uint32_t hold = 0;   ///< percent of spans of 64 cycles in which an output is not emptied
  /// Beats. An input begins only while fewer than these wait for the module, and an output with
  /// stalls or holds has a FIFO of this many.
  std::uint32_t depth = 16;

  [[nodiscard]] bool is_free() const { return stall == 0 && hold == 0; }

  bool operator==(const Pace&) const = default;
};

/// From one reset to the next.
///
/// An action begins once every input of the one before has begun, or, if it has a wait, that long
/// after they have ended. An input's `first` delays it within its action.
struct Episode {
  std::uint64_t seed = 0;           ///< of the stalls and the environment
  std::vector<Pace> paces;          ///< by interface
  std::vector<Transaction> set_up;  ///< all taken before the first action
  std::vector<Action> actions;
  sim::Cycle reset_at = sim::kNever;  ///< otherwise it runs until all is done
};

struct TestCase {
  std::vector<Episode> episodes;
  /// False if an action may need those before it, so that only the last ones can be left out.
  bool independent = true;

  [[nodiscard]] std::size_t actions() const;
};

struct CaseOptions {
  std::uint32_t actions = 1000;
  bool stalls = true;
  bool resets = true;
};

/// Four episodes that run to their end (back to back, with gaps, with stalls, with both) and short
/// ones between them that a reset cuts off.
TestCase random_case(const Design& design, const NicParams& params, const CaseOptions& options,
                     std::uint64_t seed);

/// Gives the episode the seed, and one of those four paces: that of `number` modulo 4.
void set_pace(Episode& episode, const Edge& edge, std::uint64_t number, std::uint64_t seed);

/// The width of the golden block's packet interfaces.
std::uint32_t beat_bytes_of(const Design& design);

}  // namespace rnicsim::rtl
