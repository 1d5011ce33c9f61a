// What the two halves of the MAC share.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>

#include "model/mac/mac_params.h"
#include "model/protocol/ethernet.h"
#include "model/sim/channel.h"
#include "model/sim/clock.h"

namespace rnicsim {

struct MacClocks {
  /// The arbiter decides this many words ahead of the wire: one each to hear, to choose and to say.
  static constexpr sim::Cycle kArbiterWords = 3;

  /// `params` are resolved.
  MacClocks(sim::Clock& core_clock, const MacParams& params)
      : core(core_clock),
        mac(core.wheel(), sim::Clock::hertz_from_mhz(params.clock_mhz)),
        wire(core.wheel(), params.gbps * std::uint64_t{125'000'000}),
        word_shift(std::countr_zero(params.word_bytes())),
        word(core.wheel(), wire.hertz() >> word_shift),
        receive_words(sim::ceil_div(params.rx_latency_cycles * word.hertz(), mac.hertz())) {}

  /// The MAC cycle that sees what the core wrote in `core_cycle`.
  [[nodiscard]] sim::Cycle mac_cycle_of(sim::Cycle core_cycle) const {
    return sim::after_crossing(mac, core.time_of(core_cycle));
  }
  /// The first word that can act on what the MAC knows in `mac_cycle`.
  [[nodiscard]] sim::Cycle word_of(sim::Cycle mac_cycle) const {
    return word.at_or_after(mac.time_of(mac_cycle));
  }
  /// The word that acts on the buffer levels of `core_cycle`, having sampled them for one.
  [[nodiscard]] sim::Cycle word_of_levels(sim::Cycle core_cycle) const {
    return word_of(mac_cycle_of(core_cycle)) + 1;
  }
  /// The byte time at which a word starts.
  [[nodiscard]] sim::Cycle start_of(sim::Cycle word_cycle) const {
    return word_cycle == sim::kNever ? sim::kNever : word_cycle << word_shift;
  }

  sim::Clock& core;
  sim::Clock mac;
  /// One edge for each byte on the wire. Counting in these keeps the line rate exact.
  sim::Clock wire;
  unsigned word_shift;
  /// One edge for each MacParams::word_bytes() on the wire.
  sim::Clock word;
  /// The receive pipeline, in words.
  sim::Cycle receive_words;
};

enum class MacHalf : std::uint8_t { kTransmit, kReceive };

template <class T>
using PerPriority = std::array<T, protocol::kPriorities>;

/// T(priority, args...) for each priority, made in place.
template <class T, class... Args>
PerPriority<T> make_per_priority(Args&... args) {
  return [&]<unsigned... kPriority>(std::integer_sequence<unsigned, kPriority...>) {
    return PerPriority<T>{T(kPriority, args...)...};
  }
  (std::make_integer_sequence<unsigned, protocol::kPriorities>());
}

/// Sets of priorities are bit masks.
constexpr unsigned priority_bit(unsigned priority) { return 1U << priority; }
/// `priorities` is not empty.
constexpr unsigned highest_priority(unsigned priorities) {
  return protocol::kPriorities - 1 - std::countl_zero(static_cast<std::uint8_t>(priorities));
}

/// The destination is a multicast or the broadcast address. `frame` is not empty.
inline bool is_for_group(protocol::Bytes frame) { return (frame[0] & 1U) != 0; }

/// "prio3.rx_drops"
inline std::string counter_name(unsigned priority, const char* name) {
  return "prio" + std::to_string(priority) + "." + name;
}

}  // namespace rnicsim
