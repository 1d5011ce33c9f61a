// What the names of a design's ports suggest.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rtl-bridge/binding/fields.h"

namespace rnicsim::rtl {

struct NamedPort {
  std::string name;
  std::uint32_t bits = 0;
  bool output = false;
};

/// The ports around one valid signal.
struct PortGroup {
  std::string prefix;
  bool output = false;
  std::map<std::string, NamedPort> roles;  ///< by the binding's key: "valid", "data", "last", ...

  [[nodiscard]] bool is_stream() const { return roles.contains("data") && roles.contains("last"); }
};

/// In lower case, and without a mark of direction such as "_i".
std::string bare_name(const std::string& port);

bool looks_like_clock(const NamedPort& port);
bool looks_like_reset(const NamedPort& port);
bool looks_active_low(const NamedPort& port);

std::vector<PortGroup> groups_of(const std::vector<NamedPort>& ports);

/// What a port seems to carry, as an expression of its width; empty if nothing.
std::string guess_field(const NamedPort& port, const std::vector<Field>& fields);

}  // namespace rnicsim::rtl
