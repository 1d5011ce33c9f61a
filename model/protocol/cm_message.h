// The connection manager's management datagrams (InfiniBand volume 1, chapter 12), and RDMA CM's
// use of them (annex A11).
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/protocol/ethernet.h"

namespace rnicsim::protocol {

inline constexpr std::uint32_t kMadBytes = 256;
using Mad = std::array<std::uint8_t, kMadBytes>;

/// The MAD's attribute.
enum class CmKind : std::uint16_t {
  kReq = 0x10,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep
};

/// The message that a REJ or an MRA is about.
enum class CmSubject : std::uint8_t { kReq, kRep, kOther };

/// A peer may give others.
enum class RejectReason : std::uint16_t {
  kNone = 0,
  kTimeout = 4,
  kUnsupported = 5,
  kInvalidServiceId = 8,
  kInvalidTransport = 9,
  kStaleConnection = 10,
  kInvalidMtu = 26,
  kConsumer = 28,
};

/// The answer to a SIDR REQ, which asks for the UD QP of a service.
enum class SidrStatus : std::uint8_t { kFound, kNoService, kRejected };

struct CmPath {
  std::uint16_t local_lid = 0;
  std::uint16_t remote_lid = 0;
  Gid local_gid{};
  Gid remote_gid{};
  std::uint32_t flow_label = 0;
  std::uint8_t rate = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t service_level = 0;
  bool subnet_local = false;
  std::uint8_t ack_timeout = 0;
};

/// Any CM message. "Local" is its sender. Fields that its kind lacks are ignored, and read as zero.
struct CmMessage {
  CmKind kind = CmKind::kReq;
  std::uint64_t transaction = 0;
  std::uint32_t modifier = 0;
  std::uint32_t local_id = 0;   ///< not in a SIDR REP
  std::uint32_t remote_id = 0;  ///< not in a REQ or a SIDR REQ

  // REQ and REP
  std::uint64_t guid = 0;
  std::uint32_t qkey = 0;
  std::uint32_t qpn = 0;  ///< in a DREQ too, where it is the receiver's
  std::uint32_t psn = 0;  ///< the first that the sender expects to receive
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t rnr_retry = 0;  ///< for the receiver to use
  bool flow_control = false;
  bool srq = false;

  // REQ
  std::uint32_t vendor = 0;  ///< whose options `modifier` holds
  std::uint64_t service_id = 0;
  std::uint8_t transport = 0;  ///< 0 is RC
  std::uint8_t remote_timeout = 0;
  std::uint8_t local_timeout = 0;
  std::uint8_t cm_retries = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t mtu_code = 0;
  std::uint16_t pkey = 0;
  CmPath path;
  CmPath alternate_path;

  // REP
  std::uint8_t ack_delay = 0;
  std::uint8_t failover = 0;

  // REJ and MRA
  CmSubject subject = CmSubject::kReq;
  RejectReason reason = RejectReason::kNone;
  std::uint8_t reject_info_bytes = 0;
  std::array<std::uint8_t, 72> reject_info{};
  std::uint8_t service_timeout = 0;

  // SIDR: a REQ has `service_id` and `pkey`; a REP `service_id`, `qpn`, `qkey` and this.
  SidrStatus status = SidrStatus::kFound;

  /// Parsed, it has the size that private_bytes() gives. Built, it is cut or padded to that.
  std::vector<std::uint8_t> private_data;
};

std::uint32_t private_bytes(CmKind kind);
Mad build_cm_message(CmMessage message);
/// Empty for a MAD that is short, or is none of these messages.
std::optional<CmMessage> parse_cm_message(Bytes mad);

/// The same for a MAD that is known to be of the CM's class. What is missing reads as zeros.
std::optional<CmMessage> decode_cm_message(Bytes mad);

/// CM time-outs are 4.096 us times a power of two.
constexpr std::uint64_t cm_timeout_ns(unsigned exponent) { return 4096ULL << (exponent & 31U); }

inline constexpr std::uint16_t kTcpPortSpace = 0x0106;
/// The service ID of a port in one of RDMA CM's port spaces.
constexpr std::uint64_t service_id_of(std::uint16_t port, std::uint16_t space = kTcpPortSpace) {
  return std::uint64_t{space} << 16U | port;
}

/// The start of the private data of RDMA CM's REQ.
struct IpCmHeader {
  static constexpr std::uint32_t kBytes = 36;

  std::uint16_t source_port = 0;
  Gid source{};
  Gid destination{};
};

std::vector<std::uint8_t> build_ip_cm_header(const IpCmHeader& header);
std::optional<IpCmHeader> parse_ip_cm_header(Bytes private_data);

}  // namespace rnicsim::protocol
