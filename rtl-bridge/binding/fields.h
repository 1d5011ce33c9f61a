// The named fields of an interface's transactions: those of a record's layout, and those that lie
// in a frame or follow from a descriptor, such as lengths and checksums.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/protocol/bytes.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

struct Field {
  std::string name;
  std::uint32_t bits = 0;
  /// Empty for a transaction that does not carry it, such as the R_Key of a SEND.
  std::function<std::optional<std::uint64_t>(const Transaction&)> get;
  /// Null for a field that follows from others.
  std::function<void(Transaction&, std::uint64_t)> set;
};

std::vector<Field> fields_of(const Interface& interface);

/// Whether its records are descriptors of RoCE packets.
bool holds_headers(const Interface& interface);

/// The name of the byte at `offset` of a packet: "bth.psn", "payload[3]".
std::string name_byte(const Interface& interface, protocol::Bytes packet, std::uint32_t offset);

/// Where the parts of a frame start; 0 for one that it lacks.
struct Layers {
  explicit Layers(protocol::Bytes frame);

  std::uint32_t vlan = 0;
  std::uint32_t ip = 0;
  std::uint32_t udp = 0;
  std::uint32_t bth = 0;
  std::uint32_t payload = 0;
  bool ipv4 = false;
};

/// Where a frame has its ICRC; 0 if it has none. That is where the IP length says, unless a right
/// one ends the frame: an inserter appends it to whatever it is given.
std::uint32_t stored_icrc(protocol::Bytes frame);

/// Sets the fields that a router may change to all ones, from the IP header on.
void mask_for_icrc(const Layers& layers, protocol::MutableBytes from_ip);

/// `after` is `before` with other header fields. Corrects each checksum that was right before.
void refresh_checksums(const Interface& interface, const Transaction& before, Transaction& after);

}  // namespace rnicsim::rtl
