#include "testbench/driver/driver_params.h"

#include "model/sim/error.h"
#include "model/sim/params.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kDocumentationNet = 0xC0000200;  // 192.0.2.0/24
constexpr std::uint32_t kDocumentationHosts = 254;
constexpr std::uint32_t kBenchmarkNet = 0xC6120000;  // 198.18.0.0/15

}  // namespace

void DriverParams::declare(sim::ParamSet& params) {
  params.choice("nic.roce", roce, {"v2-ipv4", "v2-ipv6", "v1"},
                "RoCE version and address family of the port");
  params.optional_integer("nic.vlan", vlan, {0, 4094}, kNoVlan, "id", "VLAN of the port");
  params.flag("host.push_wqe", push_wqe,
              "write a lone WQE of 32 to 256 bytes through the BAR, which saves its fetch");
  params.integer("host.max_qps", max_qps, {1, 1U << 22U}, "QPs",
                 "QPs that the driver lends context memory for; unused ones cost nothing");
  params.integer("host.max_cqs", max_cqs, {1, 16384}, "CQs",
                 "CQs that the driver lends context memory for");
  params.integer("host.max_mrs", max_mrs, {1, 1U << 22U}, "regions",
                 "memory regions that the driver lends context memory for");
  params.integer("host.health_poll_us", health_poll_us, {10, 2'000'000}, "us",
                 "between the driver's health polls, on a host whose NIC has a scripted fault");
  params.integer("host.command_timeout_us", command_timeout_us, {100, 60'000'000}, "us",
                 "after which the driver of such a host gives up a command, and resets the NIC");
}

PortAddress address_of_host(std::uint32_t index, RoceVersion roce) {
  if (index >= kMaxHosts) throw sim::InputError("there are addresses for 65,536 hosts only");
  const std::uint32_t number = index + 1;
  PortAddress address{{0x02}, {0x20, 0x01, 0x0D, 0xB8}};
  protocol::store_be32(&address.mac[2], number);
  protocol::store_be32(&address.gid[12], number);
  if (roce == RoceVersion::kV2Ipv4) {
    const std::uint32_t net = index < kDocumentationHosts ? kDocumentationNet : kBenchmarkNet;
    address.gid = protocol::ipv4_gid(net + number);
  }
  return address;
}

}  // namespace rnicsim::testbench
