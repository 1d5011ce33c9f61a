#pragma once

#include <string>
#include <vector>

#include "rtl-bridge/binding/binding.h"

namespace rnicsim::rtl {

/// Reads the keys of the table [NAME] that a binding file has for one interface, with those of its
/// sub-tables. Throws InputError.
InterfaceBinding read_interface(const Interface& interface, const std::vector<Entry>& entries,
                                const Comparison& usual);

/// `entry` as an assignment to the port or field whose name follows `skipped` parts of its key.
Assignment assignment_of(const Entry& entry, std::size_t skipped);

/// The place of the entry's value among `words`. Throws InputError.
std::size_t choice_of(const Entry& entry, const std::vector<std::string>& words);
std::uint32_t count_of(const Entry& entry, std::uint32_t least, std::uint32_t most = UINT32_MAX);
/// `entry`, with one value as a list of one.
Entry as_list(Entry entry);

}  // namespace rnicsim::rtl
