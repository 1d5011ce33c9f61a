// How the records of an item stream lie on a parallel port. The same structs are in roce_pkg.sv.
#pragma once

#include <cstdint>
#include <vector>

#include "model/parser/parsed_frame.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

template <class T>
const ItemLayout& layout_of();
template <>
const ItemLayout& layout_of<protocol::PacketHeaders>();
template <>
const ItemLayout& layout_of<ParsedFrame>();

void pack(const protocol::PacketHeaders& headers, std::uint8_t* port);
void pack(const ParsedFrame& frame, std::uint8_t* port);
void unpack(const std::uint8_t* port, protocol::PacketHeaders& headers);
void unpack(const std::uint8_t* port, ParsedFrame& frame);

template <class T>
std::vector<std::uint8_t> packed(const T& record) {
  std::vector<std::uint8_t> bytes(layout_of<T>().bytes());
  pack(record, bytes.data());
  return bytes;
}

}  // namespace rnicsim::rtl
