// The yardstick for simulation speed: ns-3 carries UDP packets between hosts at 100 Gb/s, through
// one router or a leaf-spine of them. Tracing, IPv6 and queue disciplines are off, as a user in a
// hurry would have them. Prints the number of packets that arrived, as JSON.
#include <ns3/command-line.h>
#include <ns3/config.h>
#include <ns3/inet-socket-address.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/ipv4-static-routing-helper.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/simulator.h>
#include <ns3/socket.h>
#include <ns3/string.h>
#include <ns3/traffic-control-helper.h>
#include <ns3/udp-socket-factory.h>
#include <ns3/uinteger.h>

#include <cstdint>
#include <deque>
#include <iostream>
#include <vector>

namespace {

using Node = ns3::Ptr<ns3::Node>;

constexpr std::uint16_t kFirstPort = 4791;
constexpr std::uint32_t kHeaderBytes = 30;  // UDP, IPv4 and PPP
constexpr std::uint32_t kGbps = 100;

ns3::Ptr<ns3::Ipv4StaticRouting> routes_of(const Node& node) {
  return ns3::Ipv4StaticRoutingHelper().GetStaticRouting(node->GetObject<ns3::Ipv4>());
}

/// A link on the /24 `network`, which becomes the default route of `lower`. Returns its address.
ns3::Ipv4Address join(const Node& lower, const Node& upper, std::uint32_t network) {
  ns3::PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", ns3::StringValue("100Gbps"));
  link.SetChannelAttribute("Delay", ns3::StringValue("1us"));
  const ns3::NetDeviceContainer devices = link.Install(lower, upper);
  const auto ends =
      ns3::Ipv4AddressHelper(ns3::Ipv4Address(network), "255.255.255.0").Assign(devices);
  ns3::TrafficControlHelper().Uninstall(devices);
  routes_of(lower)->SetDefaultRoute(ends.GetAddress(1), ends.Get(0).second);
  return ends.GetAddress(0);
}

struct Host {
  Node node;
  ns3::Ipv4Address address;
};

/// Host h of leaf l is on 10.l.h.0/24. One spine is enough for a ring.
std::vector<Host> build(std::uint32_t count, std::uint32_t per_leaf) {
  ns3::InternetStackHelper stack;
  stack.SetIpv6StackInstall(false);
  stack.SetRoutingHelper(ns3::Ipv4StaticRoutingHelper());
  const auto make_node = [&stack] {
    const Node node = ns3::CreateObject<ns3::Node>();
    stack.Install(node);
    return node;
  };

  const Node spine = make_node();
  Node leaf;
  std::vector<Host> hosts;
  for (std::uint32_t index = 0; index < count; ++index) {
    const std::uint32_t leaf_number = index / per_leaf;
    const std::uint32_t leaf_network = 10U << 24U | leaf_number << 16U;
    if (index % per_leaf == 0) {
      leaf = make_node();
      if (count > per_leaf) {
        const ns3::Ipv4Address up = join(leaf, spine, leaf_network | 255U << 8U);
        routes_of(spine)->AddNetworkRouteTo(ns3::Ipv4Address(leaf_network), "255.255.0.0", up,
                                            leaf_number + 1);
      }
    }
    const Node node = make_node();
    hosts.push_back({node, join(node, leaf, leaf_network | index % per_leaf << 8U)});
  }
  return hosts;
}

class Flow {
 public:
  struct Load {
    std::uint32_t bytes = 0;
    std::uint64_t packets = 0;
    std::uint64_t interval_ns = 0;
  };

  Flow(const Host& from, const Host& to, std::uint16_t port, const Load& load)
      : source_(ns3::Socket::CreateSocket(from.node, ns3::UdpSocketFactory::GetTypeId())),
        sink_(ns3::Socket::CreateSocket(to.node, ns3::UdpSocketFactory::GetTypeId())),
        interval_(ns3::NanoSeconds(load.interval_ns)),
        bytes_(load.bytes),
        unsent_(load.packets) {
    sink_->Bind(ns3::InetSocketAddress(ns3::Ipv4Address::GetAny(), port));
    sink_->SetRecvCallback(ns3::MakeCallback(&Flow::receive, this));
    source_->Connect(ns3::InetSocketAddress(to.address, port));
    ns3::Simulator::ScheduleWithContext(from.node->GetId(), interval_, &Flow::send, this);
  }

  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }

 private:
  void send() {
    if (unsent_ == 0) return;
    --unsent_;
    source_->Send(ns3::Create<ns3::Packet>(bytes_));
    ns3::Simulator::Schedule(interval_, &Flow::send, this);
  }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): ns-3 fixes the signature
  void receive(ns3::Ptr<ns3::Socket> socket) {
    while (const ns3::Ptr<ns3::Packet> packet = socket->Recv()) {
      if (packet->GetSize() == bytes_) ++delivered_;
    }
  }

  ns3::Ptr<ns3::Socket> source_;
  ns3::Ptr<ns3::Socket> sink_;
  ns3::Time interval_;
  std::uint32_t bytes_;
  std::uint64_t unsent_;
  std::uint64_t delivered_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  std::uint64_t packets = 100'000;
  std::uint32_t bytes = 1024;
  std::uint32_t host_count = 2;
  std::uint32_t per_leaf = 32;
  bool ring = false;
  ns3::CommandLine command_line;
  command_line.AddValue("packets", "how many to send in all", packets);
  command_line.AddValue("bytes", "the payload of each", bytes);
  command_line.AddValue("hosts", "up to 256 leaves of them", host_count);
  command_line.AddValue("per-leaf", "hosts on a router, up to 255", per_leaf);
  command_line.AddValue("ring", "each host sends to the next, not all to the first", ring);
  command_line.Parse(argc, argv);
  ns3::Config::SetDefault("ns3::PointToPointNetDevice::Mtu", ns3::UintegerValue(9000));

  const std::vector<Host> hosts = build(host_count, per_leaf);
  const std::uint32_t senders = ring ? host_count : host_count - 1;
  // Paced so that no link is overloaded, since nothing would be sent again.
  const std::uint64_t wire_ns = (bytes + kHeaderBytes) * 8 / kGbps + 1;
  const Flow::Load load{bytes, packets / senders, ring ? wire_ns : wire_ns * senders};
  std::deque<Flow> flows;
  for (std::uint32_t i = 1; i <= senders; ++i) {
    flows.emplace_back(hosts[i % host_count], hosts[ring ? (i + 1) % host_count : 0],
                       static_cast<std::uint16_t>(kFirstPort + i), load);
  }
  ns3::Simulator::Run();
  ns3::Simulator::Destroy();

  std::uint64_t delivered = 0;
  for (const Flow& flow : flows) delivered += flow.delivered();
  std::cout << "{\"packets\": " << delivered << "}\n";
  return delivered == load.packets * senders ? 0 : 1;
}
