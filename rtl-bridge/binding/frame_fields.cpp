#include "rtl-bridge/binding/frame_fields.h"

#include <array>
#include <string_view>

#include "model/protocol/icrc.h"

namespace rnicsim::rtl {
namespace {

using Value = std::optional<std::uint64_t>;
using namespace protocol;

enum class Part : std::uint8_t {
  kEthernet,
  kVlan,
  kEtherType,
  kControl,
  kIp,
  kUdp,
  kBth,
  kExtended
};

struct Extent {
  std::uint32_t first = 0;  ///< in bits, counted from the top of the first byte
  std::uint32_t bits = 0;   ///< 0 if there is no such field
};

struct Row {
  std::string_view name;
  Part part;
  Extent extent;
  Extent ipv6 = {};           ///< of an IP field; `extent` is then that in IPv4
  std::uint16_t headers = 0;  ///< the extended headers that have it
};

constexpr Row extended(std::string_view name, unsigned headers, Extent extent) {
  return {name, Part::kExtended, extent, {}, static_cast<std::uint16_t>(headers)};
}

constexpr std::array kRows = {
    Row{"eth.destination", Part::kEthernet, {0, 48}},
    Row{"eth.source", Part::kEthernet, {48, 48}},
    Row{"vlan.tci", Part::kVlan, {0, 16}},
    Row{"eth.type", Part::kEtherType, {0, 16}},
    Row{"control.opcode", Part::kControl, {0, 16}},
    Row{"control.priorities", Part::kControl, {16, 16}},
    Row{"control.quanta0", Part::kControl, {32, 16}},
    Row{"control.quanta1", Part::kControl, {48, 16}},
    Row{"control.quanta2", Part::kControl, {64, 16}},
    Row{"control.quanta3", Part::kControl, {80, 16}},
    Row{"control.quanta4", Part::kControl, {96, 16}},
    Row{"control.quanta5", Part::kControl, {112, 16}},
    Row{"control.quanta6", Part::kControl, {128, 16}},
    Row{"control.quanta7", Part::kControl, {144, 16}},
    Row{"ip.version", Part::kIp, {0, 4}, {0, 4}},
    Row{"ip.header_length", Part::kIp, {4, 4}},
    Row{"ip.traffic_class", Part::kIp, {8, 8}, {4, 8}},
    Row{"ip.flow_label", Part::kIp, {}, {12, 20}},
    Row{"ip.length", Part::kIp, {16, 16}, {32, 16}},
    Row{"ip.id", Part::kIp, {32, 16}},
    Row{"ip.flags", Part::kIp, {48, 16}},
    Row{"ip.hop_limit", Part::kIp, {64, 8}, {56, 8}},
    Row{"ip.protocol", Part::kIp, {72, 8}, {48, 8}},
    Row{"ip.checksum", Part::kIp, {80, 16}},
    Row{"ip.source", Part::kIp, {96, 32}},
    Row{"ip.destination", Part::kIp, {128, 32}},
    Row{"ip.source_high", Part::kIp, {}, {64, 64}},
    Row{"ip.source_low", Part::kIp, {}, {128, 64}},
    Row{"ip.destination_high", Part::kIp, {}, {192, 64}},
    Row{"ip.destination_low", Part::kIp, {}, {256, 64}},
    Row{"udp.source_port", Part::kUdp, {0, 16}},
    Row{"udp.destination_port", Part::kUdp, {16, 16}},
    Row{"udp.length", Part::kUdp, {32, 16}},
    Row{"udp.checksum", Part::kUdp, {48, 16}},
    Row{"bth.opcode", Part::kBth, {0, 8}},
    Row{"bth.solicited", Part::kBth, {8, 1}},
    Row{"bth.mig_req", Part::kBth, {9, 1}},
    Row{"bth.pad_count", Part::kBth, {10, 2}},
    Row{"bth.transport_version", Part::kBth, {12, 4}},
    Row{"bth.pkey", Part::kBth, {16, 16}},
    Row{"bth.fecn", Part::kBth, {32, 1}},
    Row{"bth.becn", Part::kBth, {33, 1}},
    Row{"bth.reserved6", Part::kBth, {34, 6}},
    Row{"bth.destination_qp", Part::kBth, {40, 24}},
    Row{"bth.ack_request", Part::kBth, {64, 1}},
    Row{"bth.reserved7", Part::kBth, {65, 7}},
    Row{"bth.psn", Part::kBth, {72, 24}},
    extended("deth.qkey", kDeth, {0, 32}),
    extended("deth.reserved", kDeth, {32, 8}),
    extended("deth.source_qp", kDeth, {40, 24}),
    extended("xrceth", kXrcEth, {0, 32}),
    extended("feth", kFeth, {0, 32}),
    extended("reth.virtual_address", kReth | kAtomicEth, {0, 64}),
    extended("reth.rkey", kReth | kAtomicEth, {64, 32}),
    extended("reth.dma_length", kReth, {96, 32}),
    extended("atomic.swap_add", kAtomicEth, {96, 64}),
    extended("atomic.compare", kAtomicEth, {160, 64}),
    extended("aeth.syndrome", kAeth, {0, 8}),
    extended("aeth.msn", kAeth, {8, 24}),
    extended("atomic_ack.original_value", kAtomicAckEth, {0, 64}),
    extended("immediate", kImmDt | kIeth, {0, 32}),
};

/// Where the first of `headers` starts; 0 if the frame has none of them.
std::uint32_t extended_start(Bytes frame, const Layers& layers, unsigned headers) {
  if (layers.bth == 0) return 0;
  const OpcodeTraits& opcode = traits(static_cast<Opcode>(frame[layers.bth]));
  std::uint32_t start = layers.bth + kBthBytes;
  for (unsigned bit = 0; bit < kExtendedHeaderBytes.size(); ++bit) {
    if (opcode.has(headers & 1U << bit)) return start;
    if (opcode.has(1U << bit)) start += kExtendedHeaderBytes.at(bit);
  }
  return 0;
}

std::uint32_t start_of(const Row& row, Bytes frame, const Layers& layers) {
  if (row.part == Part::kVlan) return layers.vlan;
  if (row.part == Part::kEtherType) return layers.ip == 0 ? 0 : layers.ip - 2;
  if (row.part == Part::kIp) return layers.ipv4 || layers.bth != 0 ? layers.ip : 0;
  if (row.part == Part::kControl) return is_mac_control(frame) ? layers.ip : 0;
  if (row.part == Part::kUdp) return layers.udp;
  return row.part == Part::kBth ? layers.bth : extended_start(frame, layers, row.headers);
}

Extent locate(const Row& row, Bytes frame) {
  const Layers layers(frame);
  Extent extent = row.part == Part::kIp && !layers.ipv4 ? row.ipv6 : row.extent;
  if (row.part != Part::kEthernet) {
    const std::uint32_t start = start_of(row, frame, layers);
    if (start == 0) return {};
    extent.first += 8 * start;
  }
  return extent.first + extent.bits <= 8 * frame.size() ? extent : Extent{};
}

Value read(Bytes frame, Extent extent) {
  if (extent.bits == 0) return {};
  const std::uint32_t end = extent.first + extent.bits;
  std::uint64_t value = 0;  // no field spans more than eight bytes
  for (std::uint32_t at = extent.first / 8; 8 * at < end; ++at) value = value << 8U | frame[at];
  return value >> (-end % 8) & ~std::uint64_t{0} >> (64 - extent.bits);
}

void write(MutableBytes frame, Extent extent, std::uint64_t value) {
  for (std::uint32_t bit = extent.first + extent.bits; bit-- > extent.first; value >>= 1U) {
    const unsigned mask = 0x80U >> bit % 8;
    frame[bit / 8] = static_cast<std::uint8_t>((frame[bit / 8] & ~mask) | ((value & 1U) * mask));
  }
}

Field presence(std::string name, unsigned headers) {
  return {std::move(name), 1, [headers](const Transaction& frame) -> Value {
            return extended_start(frame.bytes, Layers(frame.bytes), headers) != 0 ? 1 : 0;
          }};
}

Value encapsulation(const Transaction& frame) {
  const Layers layers(frame.bytes);
  if (layers.bth == 0) return {};
  if (layers.ipv4) return static_cast<std::uint64_t>(Encapsulation::V2Ipv4);
  return static_cast<std::uint64_t>(layers.udp != 0 ? Encapsulation::V2Ipv6 : Encapsulation::V1);
}

Value payload_length(const Transaction& frame) {
  const ParsedFrame parsed = parse_headers(frame.bytes);
  return parsed.ok() ? Value(parsed.headers.payload_length) : Value();
}

/// The four bytes at the offset that `place` gives, which is 0 if there are none.
Field stored_crc(std::string name, std::uint32_t (*place)(Bytes)) {
  return {std::move(name), 32,
          [place](const Transaction& frame) -> Value {
            const std::uint32_t at = place(frame.bytes);
            return at == 0 ? Value() : load_le32(&frame.bytes[at]);
          },
          [place](Transaction& frame, std::uint64_t value) {
            const std::uint32_t at = place(frame.bytes);
            if (at != 0) store_le32(&frame.bytes[at], static_cast<std::uint32_t>(value));
          }};
}

std::uint32_t fcs_place(Bytes frame) {
  return frame.size() > kFcsBytes ? static_cast<std::uint32_t>(frame.size()) - kFcsBytes : 0;
}

}  // namespace

std::vector<Field> header_fields_of_frames() {
  std::vector<Field> fields;
  fields.reserve(kRows.size());
  for (const Row& row : kRows) {
    fields.push_back(
        {std::string(row.name), std::max(row.extent.bits, row.ipv6.bits),
         [&row](const Transaction& frame) { return read(frame.bytes, locate(row, frame.bytes)); },
         [&row](Transaction& frame, std::uint64_t value) {
           write(frame.bytes, locate(row, frame.bytes), value);
         }});
  }
  fields.insert(
      fields.end(),
      {{"encapsulation", 2, encapsulation},
       {"payload_length", 16, payload_length},
       {"vlan.present", 1,
        [](const Transaction& frame) -> Value { return Layers(frame.bytes).vlan != 0 ? 1 : 0; }},
       presence("deth.present", kDeth),
       presence("reth.present", kReth),
       presence("atomic.present", kAtomicEth),
       presence("aeth.present", kAeth),
       presence("atomic_ack.present", kAtomicAckEth),
       presence("immediate.present", kImmDt | kIeth)});
  return fields;
}

std::vector<Field> trailer_fields(Interface::Content content) {
  const Field computed_icrc{"icrc", 32, [](const Transaction& frame) -> Value {
                              return is_roce(frame.bytes) ? compute_icrc(frame.bytes) : Value();
                            }};
  const Field computed_fcs{
      "fcs", 32, [](const Transaction& frame) -> Value { return compute_fcs(frame.bytes); }};
  return {
      content == Interface::Content::kFrame ? computed_icrc : stored_crc("icrc", stored_icrc),
      content == Interface::Content::kFrameWithFcs ? stored_crc("fcs", fcs_place) : computed_fcs};
}

}  // namespace rnicsim::rtl
