#include "testbench/net/cm_message.h"

#include <map>

#include "model/protocol/frame.h"
#include "model/testing/catch.h"
#include "model/testing/outside_data.h"
#include "traces/capture_reader.h"

namespace rnicsim::testbench::net {
namespace {

using Octets = std::vector<std::uint8_t>;

std::vector<Octets> mads_in(const std::string& path) {
  std::vector<Octets> mads;
  traces::CaptureReader reader(path);
  while (const auto frame = reader.next()) {
    const protocol::ParsedFrame parsed = protocol::parse_frame(frame->bytes);
    if (!parsed.ok() || parsed.headers.destination_qp != 1) continue;
    const protocol::Bytes payload = parsed.payload(frame->bytes);
    mads.emplace_back(payload.begin(), payload.end());
  }
  return mads;
}

CmMessage parsed(protocol::Bytes mad) {
  const std::optional<CmMessage> message = parse_cm_message(mad);
  REQUIRE(message);
  return message.value_or(CmMessage{});
}

TEST_CASE("captured CM messages are built again byte for byte") {
  const auto folder = testing::outside_data("captures");
  if (!folder) return;
  const std::map<std::string, std::size_t> counts{
      {"mlx_cm_send", 5},          {"mlx_cm_send_write_read", 5}, {"mlx_nvmeof_discover", 5},
      {"mlx_vlan_cm_send_ack", 2}, {"rxe_cm_write_read", 5},      {"rxe/cm_reject_v4", 2},
      {"rxe/rping_v4", 5},         {"rxe/rping_v6", 5},           {"rxe/write_bw_cm_v4", 10}};
  for (const auto& entry : counts) {
    INFO(entry.first);
    const std::vector<Octets> mads = mads_in(*folder + "/" + entry.first + ".pcap");
    CHECK(mads.size() == entry.second);
    for (const Octets& mad : mads) {
      const CmMessage message = parsed(mad);
      const Mad built = build_cm_message(message);
      CHECK(Octets(built.begin(), built.end()) == mad);
      if (message.kind != CmKind::kReq) continue;
      const IpCmHeader ip = parse_ip_cm_header(message.private_data).value_or(IpCmHeader{});
      CHECK(build_ip_cm_header(ip) == Octets(&mad[164], &mad[164 + IpCmHeader::kBytes]));
    }
  }
}

TEST_CASE("CM fields have the values that tshark shows") {
  const auto folder = testing::outside_data("captures/rxe");
  if (!folder) return;
  const std::vector<Octets> mads = mads_in(*folder + "/rping_v4.pcap");
  const CmMessage request = parsed(mads.at(0));
  CHECK(request.transaction == 0x2400BAD58);
  CHECK(request.local_id == 0x58AD0B40);
  CHECK(request.service_id == service_id_of(0x1C06));
  CHECK(request.guid == 0xFFFE000001);
  CHECK(request.qpn == 0x1C);
  CHECK(request.psn == 0xC11034);
  CHECK(request.remote_timeout == 20);
  CHECK(request.local_timeout == 20);
  CHECK(request.mtu_code == 3);
  CHECK(request.cm_retries == 15);
  CHECK(request.path.remote_gid == protocol::ipv4_gid(0xC0000202));
  CHECK(request.path.flow_label == ((31 * 0xB7D2 + 0x1C06) & 0xFFFFF));  // from the two ports
  CHECK(request.path.hop_limit == 64);
  CHECK(request.path.ack_timeout == 19);
  const IpCmHeader ip = parse_ip_cm_header(request.private_data).value_or(IpCmHeader{});
  CHECK(ip.source_port == 0xB7D2);
  CHECK(ip.source == protocol::ipv4_gid(0xC0000201));

  const CmMessage reply = parsed(mads.at(1));
  CHECK(reply.kind == CmKind::kRep);
  CHECK(reply.remote_id == request.local_id);
  CHECK(reply.psn == 0x1CBFE2);
  CHECK(reply.ack_delay == 15);
  CHECK(reply.rnr_retry == 7);
  CHECK(parsed(mads.at(3)).qpn == 0x1C);
  CHECK(parsed(mads_in(*folder + "/cm_reject_v4.pcap").at(1)).reason ==
        RejectReason::kInvalidServiceId);
}

TEST_CASE("an MRA has its subject and time-out at the top of bytes 8 and 9") {
  const Mad mad =
      build_cm_message({.kind = CmKind::kMra, .subject = CmSubject::kRep, .service_timeout = 24});
  CHECK(mad[17] == 0x11);
  CHECK(mad[24 + 8] == 0x40);
  CHECK(mad[24 + 9] == 24 * 8);
}

TEST_CASE("SIDR messages have their fields where Linux has them") {
  const Mad request = build_cm_message(
      {.kind = CmKind::kSidrReq, .local_id = 1, .service_id = 2, .pkey = 3, .private_data = {4}});
  const Mad reply = build_cm_message({.kind = CmKind::kSidrRep,
                                      .remote_id = 1,
                                      .qkey = 5,
                                      .qpn = 6,
                                      .service_id = 2,
                                      .status = SidrStatus::kRejected,
                                      .private_data = {4}});
  const auto nonzero = [](const Mad& mad) {
    std::vector<std::pair<unsigned, unsigned>> found;
    for (unsigned at = 24; at < mad.size(); ++at) {
      if (mad.at(at) != 0) found.emplace_back(at - 24, mad.at(at));
    }
    return found;
  };
  using Found = decltype(nonzero(reply));
  CHECK(nonzero(request) == Found{{3, 1}, {5, 3}, {15, 2}, {16, 4}});
  CHECK(nonzero(reply) == Found{{3, 1}, {4, 2}, {10, 6}, {19, 2}, {23, 5}, {96, 4}});
}

TEST_CASE("other MADs are not CM messages") {
  const Mad good = build_cm_message({.kind = CmKind::kSidrRep});
  CHECK(parse_cm_message(good));
  CHECK_FALSE(parse_cm_message(protocol::Bytes(good).first(255)));
  for (const unsigned offset : {0, 1, 2, 3, 16, 17}) {
    Mad other = good;
    ++other.at(offset);
    CHECK_FALSE(parse_cm_message(other));
  }
}

}  // namespace
}  // namespace rnicsim::testbench::net
