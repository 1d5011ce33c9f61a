#include "rtl-bridge/predictors/header_layout.h"

#include <algorithm>

namespace rnicsim::rtl {
namespace {

// ParsedFrame's own fields lie above its headers.
constexpr std::size_t kStatus = 0;
constexpr std::size_t kHasPayload = 1;

ItemLayout above_headers(std::vector<BitField> fields) {
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    fields.push_back({std::string(field.name), 0, field.bits});
  }
  std::uint32_t lsb = 0;
  std::for_each(fields.rbegin(), fields.rend(), [&lsb](BitField& field) {
    field.lsb = lsb;
    lsb += field.bits;
  });
  return {std::move(fields)};
}

}  // namespace

template <>
const ItemLayout& layout_of<protocol::PacketHeaders>() {
  static const ItemLayout layout = above_headers({});
  return layout;
}

template <>
const ItemLayout& layout_of<ParsedFrame>() {
  static const ItemLayout layout = above_headers({{"status", 0, 3}, {"has_payload", 0, 1}});
  return layout;
}

void pack(const protocol::PacketHeaders& headers, std::uint8_t* port) {
  auto bits = layout_of<protocol::PacketHeaders>().fields.begin();
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    (bits++)->set(port, field.get(headers));
  }
}

void unpack(const std::uint8_t* port, protocol::PacketHeaders& headers) {
  auto bits = layout_of<protocol::PacketHeaders>().fields.begin();
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    field.set(headers, (bits++)->get(port));
  }
}

void pack(const ParsedFrame& frame, std::uint8_t* port) {
  const std::vector<BitField>& fields = layout_of<ParsedFrame>().fields;
  fields[kStatus].set(port, static_cast<std::uint64_t>(frame.status));
  fields[kHasPayload].set(port, frame.has_payload ? 1 : 0);
  pack(frame.headers, port);
}

void unpack(const std::uint8_t* port, ParsedFrame& frame) {
  const std::vector<BitField>& fields = layout_of<ParsedFrame>().fields;
  frame.status = static_cast<FrameStatus>(fields[kStatus].get(port));
  frame.has_payload = fields[kHasPayload].get(port) != 0;
  unpack(port, frame.headers);
}

}  // namespace rnicsim::rtl
