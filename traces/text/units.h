// Sizes and durations as people write them. Letter case and spaces do not matter. Every function
// throws sim::InputError with the cause; the caller adds the place.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/sim/params.h"
#include "model/sim/time.h"

namespace rnicsim {

/// "4096", "0x1000", "4KiB", "64K", "1.5M". K, M and G are powers of 1024, as in perftest.
std::uint64_t parse_size(std::string_view text);

/// A whole number in `range`, in decimal or hex.
std::uint64_t parse_count(std::string_view text, sim::ParamSet::Range range);

/// "1us", "1000ns", "0.5 ms". A bare number is refused.
sim::Time parse_duration(std::string_view text);

/// ParamSet::set(), where a parameter that counts bytes or time may be given in any unit.
void set_parameter(sim::ParamSet& params, std::string_view key, std::string_view text);

/// `text` without the spaces around it.
std::string_view trimmed(std::string_view text);
/// The same in lower case.
std::string plain(std::string_view text);

}  // namespace rnicsim
