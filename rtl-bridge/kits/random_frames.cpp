#include "rtl-bridge/kits/random_frames.h"

#include <algorithm>

namespace rnicsim::rtl {
namespace {

using protocol::HeaderField;
using protocol::PacketHeaders;

std::uint64_t random_value(sim::Random& random, unsigned bits) {
  const std::uint32_t corner = random.below(16);
  if (corner == 0) return 0;
  return (corner == 1 ? ~0ULL : random.next()) >> (64 - bits);
}

/// Whether the field decides the frame's layout.
bool shapes(const HeaderField& field) {
  return field.name == "encapsulation" || field.name == "vlan.present" ||
         field.name == "bth.opcode" || field.name == "payload_length";
}

}  // namespace

Octets random_bytes(sim::Random& random, std::uint32_t count) {
  Octets bytes(count + sizeof(std::uint64_t));
  for (std::uint32_t at = 0; at < count; at += sizeof(std::uint64_t)) {
    protocol::store_le64(&bytes[at], random.next());
  }
  bytes.resize(count);
  return bytes;
}

PacketHeaders RandomFrames::headers(sim::Random& random) const {
  PacketHeaders headers;
  for (const HeaderField& field : protocol::header_fields()) {
    std::uint64_t value = random_value(random, field.bits);
    if (field.name == "bth.transport_version") value = 0;
    if (field.name == "ip.flags") value &= 0xC000U;  // no fragment
    field.set(headers, limits_.draw(field.name, random, value));
  }
  if (headers.encapsulation == protocol::Encapsulation::V2Ipv4) {
    headers.source_gid = protocol::ipv4_gid(protocol::ipv4_address(headers.source_gid));
    headers.destination_gid = protocol::ipv4_gid(protocol::ipv4_address(headers.destination_gid));
  }
  headers.opcode = limits_.opcodes()[random.below(limits_.opcodes().size())];
  headers.payload_length = protocol::traits(headers.opcode).has_payload
                               ? payload_length(random, protocol::header_bytes(headers))
                               : 0;
  return headers;
}

std::uint32_t RandomFrames::payload_length(sim::Random& random, std::uint32_t header_bytes) const {
  const std::uint32_t beat = limits_.beat_bytes();
  const std::uint32_t least = limits_.lengths().front();
  const std::uint32_t choice = random.below(20);
  std::uint32_t wanted = least + random.below(3 * beat + 1);
  if (choice < 2) {
    wanted = least + choice * random.below(8);
  } else if (choice < 6) {
    const std::uint32_t frame_beats = (header_bytes + least + 8) / beat + 1 + random.below(3);
    wanted = frame_beats * beat - header_bytes - 8 + random.below(13);
  } else if (choice < 8) {
    wanted = limits_.lengths()[random.below(limits_.lengths().size())];
  } else if (choice < 9) {
    wanted = protocol::mtu_bytes(1 + random.below(5)) - random.below(2) * random.below(5);
  }
  return limits_.nearest_length(wanted);
}

Octets RandomFrames::good_frame(sim::Random& random) const {
  const PacketHeaders good = headers(random);
  return protocol::build_frame(good, random_bytes(random, good.payload_length));
}

Octets RandomFrames::frame(sim::Random& random) const {
  if (one_in(random, 2)) {
    const PacketHeaders good = headers(random);
    Octets spoilt = spoilt_frame(good, limits_.beat_bytes(), random);
    if (limits_.allows_frame(spoilt)) return spoilt;
  }
  return good_frame(random);
}

std::vector<PacketHeaders> RandomFrames::simpler(const PacketHeaders& headers) const {
  std::vector<PacketHeaders> forms;
  const auto add = [&](const PacketHeaders& form) {
    if (form != headers && limits_.allows(form)) forms.push_back(form);
  };
  const std::uint32_t length = headers.payload_length;
  for (const std::uint32_t cut : {length, length - 1, length - length % limits_.beat_bytes(),
                                  length / 2, limits_.beat_bytes(), 4U, 1U}) {
    if (cut > length) continue;
    PacketHeaders shorter = headers;
    shorter.payload_length = limits_.nearest_length(length - cut);
    if (shorter.payload_length < length) add(shorter);
  }

  PacketHeaders blank = headers;
  for (const HeaderField& field : protocol::header_fields()) {
    if (!shapes(field) && limits_.allows(field.name, 0)) field.set(blank, 0);
  }
  add(blank);
  for (const HeaderField& field : protocol::header_fields()) {
    if (field.name == "payload_length") continue;
    PacketHeaders form = headers;
    field.set(form, 0);
    add(form);
  }
  return forms;
}

std::vector<Octets> RandomFrames::simpler(const Octets& frame) const {
  std::vector<Octets> forms;
  const auto add = [&](Octets form) {
    const auto weight = [](const Octets& bytes) {
      return std::pair(bytes.size(), -std::ranges::count(bytes, 0));
    };
    if (!form.empty() && weight(form) < weight(frame) && limits_.allows_frame(form)) {
      forms.push_back(std::move(form));
    }
  };
  if (const protocol::ParsedFrame parsed = protocol::parse_frame(frame); parsed.ok()) {
    const protocol::Bytes payload = parsed.payload(frame);
    for (const PacketHeaders& form : simpler(parsed.headers)) {
      add(protocol::build_frame(form, payload.first(form.payload_length)));
    }
    add(protocol::build_frame(parsed.headers, Octets(payload.size())));
  }
  // A good frame stays good, or the case would seem to be about short frames.
  if (kind_of(frame) == FrameKind::kGood) return forms;
  for (const std::size_t cut : {frame.size() / 2, std::size_t{limits_.beat_bytes()}, 4UL, 1UL}) {
    if (cut < frame.size()) add({frame.begin(), frame.end() - static_cast<std::ptrdiff_t>(cut)});
  }
  return forms;
}

}  // namespace rnicsim::rtl
