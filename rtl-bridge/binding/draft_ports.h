#pragma once

#include <string>
#include <vector>

#include "rtl-bridge/binding/port_names.h"

namespace rnicsim::rtl {

/// The part of a binding that concerns ports, guessed from their names.
struct PortDraft {
  std::string keys;    ///< for the top of the file
  std::string tables;  ///< for its end
  /// How well the ports fit the edge; higher is better.
  int fit = 0;
};

PortDraft draft_ports(const std::vector<NamedPort>& ports, const Edge& edge);

/// `text` as a TOML string.
std::string as_toml(const std::string& text);
/// The same for a list of them.
std::string as_toml(const std::vector<std::string>& texts);

}  // namespace rnicsim::rtl
