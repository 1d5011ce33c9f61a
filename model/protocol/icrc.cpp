#include "model/protocol/icrc.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "model/protocol/crc32.h"
#include "model/protocol/link_layer.h"

namespace rnicsim::protocol {
namespace {

/// The CRC of the eight 0xFF bytes that stand in for InfiniBand's local route header.
constexpr uint32_t kAfterRouteHeader = 0x2144DF1C;

/// Every masked field lies in the head, which is copied so that the frame can stay untouched.
using Head = std::array<uint8_t, 64>;
/// Up to this length, copying the rest as well costs less than a second call of the CRC.
constexpr size_t kShortBytes = 256;

constexpr Head mask_of(uint8_t first_byte, std::initializer_list<unsigned> whole_bytes) {
  Head mask{first_byte};
  for (const unsigned offset : whole_bytes) mask[offset] = 0xFF;
  return mask;
}

/// By Encapsulation. The last offset of each is BTH byte 4.
constexpr std::array<Head, 3> kMasks = {
    mask_of(0x00, {1, 8, 10, 11, 26, 27, 32}),  // DSCP and ECN, TTL, IP and UDP checksums
    mask_of(0x0F, {1, 2, 3, 7, 46, 47, 52}),    // class, flow label, hop limit, UDP checksum
    mask_of(0x0F, {1, 2, 3, 7, 44}),            // class, flow label, hop limit
};

}  // namespace

uint32_t compute_icrc(Encapsulation encapsulation, Bytes covered) {
  const Head& mask = kMasks[static_cast<size_t>(encapsulation)];
  alignas(64) std::array<uint8_t, kShortBytes> copy;
  const size_t copied = covered.size() <= copy.size() ? covered.size() : mask.size();
  if (covered.size() < mask.size()) {
    std::fill_n(copy.data(), mask.size(), 0);
    std::copy_n(covered.data(), covered.size(), copy.data());
    for (size_t i = 0; i < mask.size(); ++i) copy[i] |= mask[i];
  } else {
#pragma GCC unroll 4
    for (size_t i = 0; i < mask.size(); ++i) copy[i] = covered[i] | mask[i];
    std::copy(covered.data() + mask.size(), covered.data() + copied, copy.data() + mask.size());
  }
  const uint32_t crc = crc32(kAfterRouteHeader, Bytes(copy).first(copied));
  return copied == covered.size() ? crc : crc32(crc, covered.subspan(copied));
}

uint32_t compute_icrc(Bytes frame_before_icrc) {
  const LinkLayer link = read_link_layer(frame_before_icrc);
  return compute_icrc(encapsulation_of(link.ether_type), link.network);
}

uint32_t extend_icrc(uint32_t icrc, Bytes more) { return crc32(icrc, more); }

uint32_t find_icrc(Bytes prefix) {
  const LinkLayer link = read_link_layer(prefix);
  if (!may_carry_roce(link.ether_type)) return 0;
  const bool ipv4 = link.ether_type == kEtherTypeIpv4;
  const size_t length_offset = ipv4 ? 2 : 4;
  if (link.network.size() < length_offset + 2) return 0;
  const uint32_t length = load_be16(&link.network[length_offset]) + (ipv4 ? 0 : kIpv6HeaderBytes);
  if (length < network_bytes(encapsulation_of(link.ether_type)) + kBthBytes + kIcrcBytes) return 0;
  return network_offset(link.has_vlan) + length - kIcrcBytes;
}

}  // namespace rnicsim::protocol
