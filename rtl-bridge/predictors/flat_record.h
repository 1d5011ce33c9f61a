// Records as structs. Such a struct has one std::uint64_t for each entry of its `kFields`, in that
// order, and no other member.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl::flat {

struct Field {
  const char* name;
  std::uint32_t bits;
};
using Widths = std::vector<std::pair<std::string, std::uint32_t>>;

template <class R>
using Values = std::array<std::uint64_t, R::kFields.size()>;

template <class R>
Widths widths() {
  Widths all;
  for (const Field& field : R::kFields) all.emplace_back(field.name, field.bits);
  return all;
}

template <class R>
const ItemLayout& layout() {
  static const ItemLayout kLayout = ItemLayout::of(widths<R>());
  return kLayout;
}

template <class R>
R unpack(const std::uint8_t* bytes) {
  const std::vector<BitField>& fields = layout<R>().fields;
  Values<R> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = fields[i].get(bytes);
  return std::bit_cast<R>(values);
}

/// `below` zero bytes come first, for further fields in the lowest bits.
template <class Bytes = std::vector<std::uint8_t>, class R>
Bytes pack(const R& record, std::uint32_t below = 0) {
  const std::vector<BitField>& fields = layout<R>().fields;
  const auto values = std::bit_cast<Values<R>>(record);
  Bytes bytes(below + layout<R>().bytes());
  for (std::size_t i = 0; i < values.size(); ++i) fields[i].set(bytes.data() + below, values[i]);
  return bytes;
}

}  // namespace rnicsim::rtl::flat
