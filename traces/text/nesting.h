#pragma once

#include <string>
#include <string_view>

namespace rnicsim {

/// Throws sim::InputError if TOML or JSON `text` nests more than 64 deep, by brackets, braces and
/// the dots of keys together. It comes before parsing, as both libraries recurse on what they read.
void check_nesting(std::string_view text, const std::string& name);

}  // namespace rnicsim
