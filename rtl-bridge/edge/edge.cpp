#include "rtl-bridge/edge/edge.h"

#include <algorithm>
#include <stdexcept>

namespace rnicsim::rtl {

ItemLayout ItemLayout::of(const std::vector<std::pair<std::string, std::uint32_t>>& widths) {
  std::uint32_t lsb = 0;
  for (const auto& [name, bits] : widths) lsb += bits;
  ItemLayout layout;
  for (const auto& [name, bits] : widths) layout.fields.push_back({name, lsb -= bits, bits});
  return layout;
}

const BitField& ItemLayout::field(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &BitField::name);
  if (found == fields.end()) throw std::out_of_range("no field " + std::string(name));
  return *found;
}

std::uint32_t Edge::index_of(std::string_view name) const {
  const auto found = std::ranges::find(interfaces, name, &Interface::name);
  if (found == interfaces.end()) throw std::out_of_range("no interface " + std::string(name));
  return static_cast<std::uint32_t>(found - interfaces.begin());
}

}  // namespace rnicsim::rtl
