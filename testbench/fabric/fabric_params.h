// What a fabric is made of. See docs/fabric.md.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/sim/params.h"
#include "testbench/fabric/link_params.h"

namespace rnicsim::testbench {

/// A setting that holds for one link or host only, as ParamSet::set() takes it.
struct Assignment {
  std::string key;
  std::string text;
};

/// One link's own settings.
struct Cable {
  std::uint32_t gbps = 100;
  std::uint32_t mtu_bytes = 4200;
  LinkParams link;

  /// `link.gbps`, `link.mtu_bytes` and those of LinkParams.
  void declare(sim::ParamSet& params);
  /// With a VLAN tag and the FCS.
  [[nodiscard]] std::uint32_t largest_frame() const;
};

/// Adds a link, or changes one of a generated topology.
struct LinkSpec {
  std::string a;  ///< "host3", or the name of a switch
  std::string b;
  std::vector<Assignment> settings;  ///< of Cable
  std::string place = "link";        ///< for messages
};

/// The switch `at` sends what is for these hosts to one of the neighbours `via`.
struct RouteSpec {
  std::string at;
  std::vector<std::uint32_t> to;
  std::vector<std::string> via;
  std::string place = "route";
};

struct FabricParams {
  static constexpr std::uint32_t kMostHosts = 16384;
  static constexpr std::uint32_t kAuto = 0;
  enum class Shape : std::uint8_t { kAuto, kStar, kLeafSpine, kClos };
  enum class Tap : std::uint8_t { kSent, kDelivered };

  Shape topology = Shape::kAuto;
  std::uint32_t hosts = 2;
  std::uint32_t hosts_per_leaf = 16;
  std::uint32_t leaves_per_pod = 8;
  std::uint32_t spines = kAuto;
  std::uint32_t cores_per_spine = kAuto;
  double oversubscription = 1;
  std::uint32_t uplink_gbps = kAuto;
  double uplink_length_m = 10;
  std::uint32_t mtu_bytes = Cable().mtu_bytes;
  std::uint32_t reroute_us = 50;
  Tap capture = Tap::kSent;
  std::vector<LinkSpec> links;
  std::vector<RouteSpec> routes;

  void declare(sim::ParamSet& params);
  /// False for two hosts back to back.
  [[nodiscard]] bool has_switches() const {
    return topology != Shape::kAuto || hosts != 2 || !links.empty();
  }
};

}  // namespace rnicsim::testbench
