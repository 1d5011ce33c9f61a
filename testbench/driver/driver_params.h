#pragma once

#include <cstdint>

#include "model/protocol/ethernet.h"

namespace rnicsim::sim {
class ParamSet;
}

namespace rnicsim::testbench {

enum class RoceVersion : std::uint8_t { kV2Ipv4, kV2Ipv6, kV1 };

struct DriverParams {
  static constexpr std::uint32_t kNoVlan = 0xFFFF;

  RoceVersion roce = RoceVersion::kV2Ipv4;
  std::uint32_t vlan = kNoVlan;
  bool push_wqe = true;
  std::uint32_t max_qps = 1U << 20U;
  std::uint32_t max_cqs = 16384;
  std::uint32_t max_mrs = 65536;
  std::uint32_t health_poll_us = 100;
  std::uint32_t command_timeout_us = 1000;
  bool commands_time_out = false;  ///< set by whoever is ready to reset the device

  void declare(sim::ParamSet& params);
};

struct PortAddress {
  protocol::MacAddress mac{};
  protocol::Gid gid{};

  bool operator==(const PortAddress&) const = default;
};

inline constexpr std::uint32_t kMaxHosts = 65536;

/// Host 0 is 02:00:00:00:00:01, and 192.0.2.1 or 2001:db8::1. From host 254 on, IPv4 addresses
/// are in 198.18.0.0/15.
PortAddress address_of_host(std::uint32_t index, RoceVersion roce);

}  // namespace rnicsim::testbench
