#include "testbench/fabric/fabric_params.h"

#include "model/protocol/ethernet.h"

namespace rnicsim::testbench {
namespace {

constexpr sim::ParamSet::Range kMtuRange{576, 9216};

}  // namespace

void Cable::declare(sim::ParamSet& params) {
  params.integer("link.gbps", gbps, {1, 3200}, "Gb/s", "line rate");
  params.integer("link.mtu_bytes", mtu_bytes, kMtuRange, "bytes", "largest IP packet");
  link.declare(params);
}

std::uint32_t Cable::largest_frame() const {
  return mtu_bytes + protocol::kEthernetHeaderBytes + protocol::kVlanTagBytes + protocol::kFcsBytes;
}

void FabricParams::declare(sim::ParamSet& params) {
  params.choice("fabric.topology", topology, {"auto", "star", "leaf-spine", "clos"},
                "auto is the scenario's links, or else two hosts back to back, or a star of more");
  params.integer("fabric.hosts", hosts, {2, kMostHosts}, "hosts", "each with one NIC");
  params.integer("fabric.hosts_per_leaf", hosts_per_leaf, {1, 1024}, "hosts",
                 "on each leaf switch; the last takes the rest");
  params.integer("fabric.leaves_per_pod", leaves_per_pod, {1, 1024}, "switches",
                 "leaves that share their spines in a Clos");
  params.integer("fabric.spines", spines, {0, 1024}, "switches",
                 "above each leaf; 0 is as many as fabric.oversubscription needs");
  params.integer("fabric.cores_per_spine", cores_per_spine, {0, 1024}, "switches",
                 "above each spine of a Clos; 0 is fabric.leaves_per_pod");
  params.real("fabric.oversubscription", oversubscription, 0.25, 1024, "",
              "a leaf's bandwidth to its hosts over that to its spines, if fabric.spines is 0");
  params.integer("fabric.uplink_gbps", uplink_gbps, {0, 3200}, "Gb/s",
                 "rate of links between switches; 0 is link.gbps");
  params.real("fabric.uplink_length_m", uplink_length_m, 0, 100'000, "m",
              "length of links between switches");
  params.integer("fabric.mtu_bytes", mtu_bytes, kMtuRange, "bytes",
                 "largest IP packet that a switch port takes or sends");
  params.integer("fabric.reroute_us", reroute_us, {1, 1'000'000'000}, "us",
                 "from a link going down or up until the routes follow");
  params.choice("fabric.capture", capture, {"sent", "delivered"},
                "what --pcap holds: what the NICs send, or what the switches deliver to them");
}

}  // namespace rnicsim::testbench
