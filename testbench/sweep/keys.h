// The keys that a sweep can vary, and their values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "traces/text/document.h"

namespace rnicsim::testbench::sweep {

/// In lower case, and without a "settings." or "flow." that says nothing.
std::string short_key(std::string key);
bool is_key(const std::string& key);
/// Whether a value for `key` leaves nothing of one for `other`.
bool overrides(const std::string& key, const std::string& other);
/// With its key made short. Throws sim::InputError, naming the nearest key, if there is no such.
Entry with_known_key(Entry entry);

/// A whole number with the suffixes that the key takes. Throws sim::InputError.
std::uint64_t amount_of(const std::string& key, const std::string& text);
/// An entry for each value of a list, with ranges such as "64..4096 x2" and "0..90 +10" spelled
/// out. Throws sim::InputError.
std::vector<Entry> values_of(const Entry& axis);

}  // namespace rnicsim::testbench::sweep
