#include "rtl-bridge/binding/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "model/protocol/icrc.h"
#include "model/protocol/link_layer.h"
#include "rtl-bridge/binding/frame_fields.h"

namespace rnicsim::rtl {
namespace {

using protocol::PacketHeaders;
using Value = std::optional<std::uint64_t>;

const BitField* find(const ItemLayout& layout, std::string_view name) {
  const auto found = std::ranges::find(layout.fields, name, &BitField::name);
  return found == layout.fields.end() ? nullptr : &*found;
}

Field record_field(const BitField& bits) {
  return {
      bits.name, bits.bits,
      [bits](const Transaction& record) -> Value { return bits.get(record.bytes.data()); },
      [bits](Transaction& record, std::uint64_t value) { bits.set(record.bytes.data(), value); }};
}

/// Reads descriptors of one layout.
class HeaderReader {
 public:
  explicit HeaderReader(const ItemLayout& layout) {
    if (const BitField* status = find(layout, "status")) status_ = *status;
    for (const protocol::HeaderField& field : protocol::header_fields()) {
      all_.emplace_back(&field, layout.field(field.name));
      if (field.name == "encapsulation" || field.name == "vlan.present" ||
          field.name == "bth.opcode") {
        shape_.push_back(all_.back());
      }
    }
  }

  /// A frame that the parser refused has no headers.
  [[nodiscard]] bool good(const Transaction& record) const {
    return !status_ || status_->get(record.bytes.data()) == 0;
  }
  /// Only what decides which headers there are.
  [[nodiscard]] PacketHeaders shape(const Transaction& record) const {
    return read(shape_, record);
  }
  /// The headers of the frame that the record describes.
  [[nodiscard]] Transaction frame(const Transaction& record) const {
    Transaction frame{.bytes = std::vector<std::uint8_t>(protocol::kMaxHeaderBytes)};
    frame.bytes.resize(protocol::write_headers(read(all_, record), frame.bytes.data()));
    return frame;
  }

 private:
  using Places = std::vector<std::pair<const protocol::HeaderField*, BitField>>;

  static PacketHeaders read(const Places& places, const Transaction& record) {
    PacketHeaders headers;
    for (const auto& [field, bits] : places) field->set(headers, bits.get(record.bytes.data()));
    return headers;
  }

  Places all_;
  Places shape_;
  std::optional<BitField> status_;
};

void add_header_rules(const ItemLayout& layout, std::vector<Field>& fields) {
  const auto reader = std::make_shared<const HeaderReader>(layout);
  for (const protocol::HeaderField& header : protocol::header_fields()) {
    Field& field = *std::ranges::find(fields, header.name, &Field::name);
    field.get = [reader, &header, stored = field.get](const Transaction& record) -> Value {
      if (!reader->good(record) || !header.present(reader->shape(record))) return {};
      return stored(record);
    };
  }
  for (const Field& on_wire : header_fields_of_frames()) {
    if (std::ranges::count(fields, on_wire.name, &Field::name) != 0) continue;
    fields.push_back({on_wire.name, on_wire.bits,
                      [reader, get = on_wire.get](const Transaction& record) -> Value {
                        return reader->good(record) ? get(reader->frame(record)) : Value();
                      }});
  }
}

std::uint16_t ipv4_checksum(const std::uint8_t* header) {
  std::uint64_t sum = 0;
  for (std::uint32_t at = 0; at < protocol::kIpv4HeaderBytes; at += 2) {
    if (at != 10) sum += protocol::load_be16(header + at);
  }
  return static_cast<std::uint16_t>(~protocol::fold_checksum(sum));
}

}  // namespace

bool holds_headers(const Interface& interface) {
  return std::ranges::all_of(protocol::header_fields(), [&](const protocol::HeaderField& field) {
    return find(interface.layout, field.name) != nullptr;
  });
}

std::vector<Field> fields_of(const Interface& interface) {
  std::vector<Field> fields;
  if (interface.kind != Interface::Kind::kPackets) {
    for (const BitField& bits : interface.layout.fields) fields.push_back(record_field(bits));
    if (holds_headers(interface)) add_header_rules(interface.layout, fields);
    return fields;
  }
  if (interface.content != Interface::Content::kBytes) {
    fields = header_fields_of_frames();
    for (Field& trailer : trailer_fields(interface.content)) fields.push_back(std::move(trailer));
  }
  fields.push_back(
      {"length", 16, [](const Transaction& packet) -> Value { return packet.bytes.size(); }});
  fields.push_back({"bad", 1, [](const Transaction& packet) -> Value { return packet.bad ? 1 : 0; },
                    [](Transaction& packet, std::uint64_t value) { packet.bad = value != 0; }});
  return fields;
}

std::string name_byte(const Interface& interface, protocol::Bytes packet, std::uint32_t offset) {
  if (interface.content == Interface::Content::kBytes) {
    return fmt::format("{}[{}]", interface.name, offset);
  }
  return protocol::field_at(packet, offset);
}

Layers::Layers(protocol::Bytes frame) {
  const protocol::LinkLayer link = protocol::read_link_layer(frame);
  if (!link.complete) return;
  const auto within = [&frame](std::uint32_t start, std::uint32_t bytes) {
    return start + bytes <= frame.size() ? start : 0;
  };
  vlan = link.has_vlan ? protocol::kEthernetHeaderBytes : 0;
  ip = protocol::network_offset(link.has_vlan);
  ipv4 = link.ether_type == protocol::kEtherTypeIpv4;
  if (!protocol::is_roce(frame)) return;

  const protocol::Encapsulation encapsulation = protocol::encapsulation_of(link.ether_type);
  bth = within(ip + protocol::network_bytes(encapsulation), protocol::kBthBytes);
  if (bth == 0) return;
  if (encapsulation != protocol::Encapsulation::V1) udp = bth - protocol::kUdpHeaderBytes;
  const auto opcode = static_cast<protocol::Opcode>(frame[bth]);
  payload = within(bth + protocol::kBthBytes + protocol::traits(opcode).extended_bytes, 0);
}

std::uint32_t stored_icrc(protocol::Bytes frame) {
  if (!protocol::is_roce(frame)) return 0;
  const std::uint32_t by_length = protocol::find_icrc(frame);
  const auto at_end = static_cast<std::uint32_t>(frame.size()) - protocol::kIcrcBytes;
  if (by_length == at_end || protocol::icrc_matches(frame, at_end)) return at_end;
  return by_length < at_end ? by_length : 0;
}

void mask_for_icrc(const Layers& layers, protocol::MutableBytes from_ip) {
  const auto fill = [&from_ip](std::initializer_list<std::uint32_t> offsets) {
    for (const std::uint32_t offset : offsets) {
      if (offset < from_ip.size()) from_ip[offset] = 0xFF;
    }
  };
  if (layers.ipv4) {
    fill({1, 8, 10, 11});
  } else {
    from_ip[0] |= 0x0FU;
    fill({1, 2, 3, 7});
  }
  const std::uint32_t bth = layers.bth - layers.ip;
  if (layers.udp != 0) fill({bth - 2, bth - 1});
  fill({bth + 4});
}

void refresh_checksums(const Interface& interface, const Transaction& before, Transaction& after) {
  if (interface.content == Interface::Content::kBytes) return;
  const Layers layers(before.bytes);
  const protocol::MutableBytes frame = after.bytes;
  if (layers.ipv4 && layers.ip + protocol::kIpv4HeaderBytes <= frame.size() &&
      ipv4_checksum(&before.bytes[layers.ip]) ==
          protocol::load_be16(&before.bytes[layers.ip + 10])) {
    protocol::store_be16(&frame[layers.ip + 10], ipv4_checksum(&frame[layers.ip]));
  }
  if (const std::uint32_t icrc = stored_icrc(before.bytes);
      protocol::icrc_matches(before.bytes, icrc)) {
    protocol::store_icrc(frame.first(icrc + protocol::kIcrcBytes));
  }
  if (interface.content == Interface::Content::kFrameWithFcs &&
      frame.size() > protocol::kFcsBytes) {
    const std::size_t fcs = frame.size() - protocol::kFcsBytes;
    if (protocol::compute_fcs({before.bytes.data(), fcs}) == protocol::load_le32(&frame[fcs])) {
      protocol::store_le32(&frame[fcs], protocol::compute_fcs(frame.first(fcs)));
    }
  }
}

}  // namespace rnicsim::rtl
