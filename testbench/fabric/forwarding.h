// What a switch reads from a frame, and what it changes. Frames here have no FCS.
#pragma once

#include <cstdint>
#include <optional>

#include "model/protocol/ethernet.h"
#include "testbench/fabric/switch_params.h"

namespace rnicsim::testbench {

struct IpHeader {
  protocol::Gid destination{};
  std::uint64_t flow = 0;  ///< a hash of the 5-tuple
  std::uint8_t hop_limit = 0;
};

/// Empty unless the frame has a whole IPv6 header, or an IPv4 one with a good checksum.
std::optional<IpHeader> read_ip(protocol::Bytes frame);

unsigned classify(protocol::Bytes frame, SwitchParams::Trust trust);

/// The length that an MTU limits.
std::uint32_t network_length(protocol::Bytes frame);

/// One routed hop, for a frame that read_ip() accepts: new MAC addresses, and one off the TTL.
void rewrite_for_hop(protocol::MutableBytes frame, const protocol::MacAddress& source,
                     const protocol::MacAddress& destination);

/// Writes the trimmed form of `frame` to `out`, which has room for kMostTrimmedBytes, and returns
/// its length with any padding; 0 unless `frame` is a RoCEv2 packet with a payload.
std::uint32_t trim_packet(protocol::Bytes frame, unsigned dscp, std::uint8_t* out);
inline constexpr std::uint32_t kMostTrimmedBytes = 124;

}  // namespace rnicsim::testbench
