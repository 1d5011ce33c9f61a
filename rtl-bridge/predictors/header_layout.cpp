#include "rtl-bridge/predictors/header_layout.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace rnicsim::rtl {
namespace {

// ParsedFrame's own fields lie above its headers.
constexpr std::size_t kStatus = 0;
constexpr std::size_t kHasPayload = 1;

/// A descriptor in whole words, with one to spare, which is much faster than BitField's bytes.
using Words = std::array<std::uint64_t, 19>;
using Pair = __uint128_t;

std::uint64_t mask_of(const BitField& field) { return ~std::uint64_t{0} >> (64 - field.bits); }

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
  const ItemLayout& layout = layout_of<protocol::PacketHeaders>();
  Words words{};
  auto bits = layout.fields.begin();
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    const Pair placed = Pair{field.get(headers) & mask_of(*bits)} << (bits->lsb % 64);
    words[bits->lsb / 64] |= static_cast<std::uint64_t>(placed);
    words[bits->lsb / 64 + 1] |= static_cast<std::uint64_t>(placed >> 64U);
    ++bits;
  }
  std::memcpy(port, words.data(), layout.bytes());
}

void unpack(const std::uint8_t* port, protocol::PacketHeaders& headers) {
  const ItemLayout& layout = layout_of<protocol::PacketHeaders>();
  Words words{};
  std::memcpy(words.data(), port, layout.bytes());
  auto bits = layout.fields.begin();
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    const Pair pair = Pair{words[bits->lsb / 64 + 1]} << 64U | words[bits->lsb / 64];
    field.set(headers, static_cast<std::uint64_t>(pair >> (bits->lsb % 64)) & mask_of(*bits));
    ++bits;
  }
}

void pack(const ParsedFrame& frame, std::uint8_t* port) {
  const std::vector<BitField>& fields = layout_of<ParsedFrame>().fields;
  pack(frame.headers, port);
  fields[kStatus].set(port, static_cast<std::uint64_t>(frame.status));
  fields[kHasPayload].set(port, frame.has_payload ? 1 : 0);
}

void unpack(const std::uint8_t* port, ParsedFrame& frame) {
  const std::vector<BitField>& fields = layout_of<ParsedFrame>().fields;
  frame.status = static_cast<FrameStatus>(fields[kStatus].get(port));
  frame.has_payload = fields[kHasPayload].get(port) != 0;
  unpack(port, frame.headers);
}

}  // namespace rnicsim::rtl
