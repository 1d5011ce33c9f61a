// The driver's vocabulary. Enumerators have the values of their libibverbs namesakes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include "model/protocol/cqe.h"
#include "model/protocol/key_wqe.h"
#include "model/protocol/wqe.h"
#include "testbench/driver/driver_params.h"

namespace rnicsim::testbench {

class Cq;
class Srq;

/// A refused or failed call on the control path.
class DriverError : public std::runtime_error {
 public:
  DriverError(std::errc code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  [[nodiscard]] std::errc code() const { return code_; }

 private:
  std::errc code_;
};

inline constexpr std::uint32_t kAccessLocalWrite = 1;
inline constexpr std::uint32_t kAccessRemoteWrite = 2;
inline constexpr std::uint32_t kAccessRemoteRead = 4;
inline constexpr std::uint32_t kAccessRemoteAtomic = 8;
inline constexpr std::uint32_t kAccessBind = 16;  ///< windows may be bound to the region
inline constexpr std::uint32_t kAccessAll = 31;

/// In a receive queue; in a send queue, 64-byte blocks.
inline constexpr std::uint32_t kMaxQueueEntries = 32768;
inline constexpr std::uint32_t kMaxSendSge = 61;
inline constexpr std::uint32_t kMaxReceiveSge = 16;
inline constexpr std::uint32_t kMaxInlineBytes = 972;
inline constexpr std::uint32_t kMaxSrqSge = 15;

inline constexpr std::uint32_t kGsiQpn = 1;
inline constexpr std::uint32_t kGsiQkey = 0x80010000;
using protocol::kMulticastQpn;
using protocol::kOwnQkey;

/// The blocks that the largest WQE of a QP takes.
constexpr std::uint32_t send_wqe_blocks(std::uint32_t max_sge, std::uint32_t max_inline,
                                        bool datagram = false) {
  const std::uint32_t data = std::max(max_sge, protocol::inline_ds(max_inline));
  const auto longest = datagram ? protocol::WqeOpcode::Send : protocol::WqeOpcode::Write;
  return protocol::wqe_blocks(protocol::header_ds(longest, datagram) + data);
}

struct Pd {
  std::uint32_t number = 0;
};

struct Mr {
  std::uint32_t key = 0;  ///< both the lkey and the rkey
  std::uint64_t address = 0;
  std::uint64_t length = 0;
};

enum class MwType : std::uint8_t { k1 = 1, k2 = 2 };

struct Mw {
  std::uint32_t key = 0;
  MwType type = MwType::k1;
};

/// A region that work requests register and invalidate. Device::map_fast_mr() sets its range.
struct FastMr : Mr {
  std::uint64_t page_list = 0;
  std::uint8_t log_page_bytes = 0;
};

/// What a kBindWindow or kRegister request does to a key.
using KeyChange = protocol::KeyChange;

/// The same key with its next variant, as ibv_inc_rkey() gives it.
constexpr std::uint32_t next_key(std::uint32_t key) { return (key & ~0xFFU) | ((key + 1) & 0xFFU); }
/// Each moves the object's `key` on to the one that it has once the request has succeeded.
/// A length of 0 unbinds the window.
KeyChange binding(Mw& window, const Mr& region, std::uint64_t address, std::uint64_t length,
                  std::uint32_t access);
KeyChange registration(FastMr& region, std::uint32_t access);

/// An entry of the port's address table. Entry 0 is the address that the device was opened with.
struct SourceAddress {
  protocol::Gid gid{};
  bool roce_v1 = false;  ///< otherwise RoCEv2, over IPv4 or IPv6 as the GID says
  std::uint32_t vlan = DriverParams::kNoVlan;

  bool operator==(const SourceAddress&) const = default;
};
/// fe80::, with the MAC address as its modified EUI-64.
protocol::Gid link_local_gid(const protocol::MacAddress& mac);
/// The MAC address and GID of an IPv4 or IPv6 multicast group.
PortAddress multicast_address(const protocol::Gid& group);

struct AhAttributes {
  PortAddress destination;
  std::uint8_t source_index = 0;
  std::uint8_t priority = 3;
  std::uint8_t dscp = 26;
  std::uint8_t hop_limit = 64;
  std::uint32_t flow_label = 0;
};

/// An address handle. The NIC keeps nothing of it, so it needs no destroying.
struct Ah {
  protocol::AddressVector vector;
};

/// {length, lkey, address}
using Sge = protocol::DataSegment;

enum class SendOpcode : std::uint8_t {
  kWrite,
  kWriteImmediate,
  kSend,
  kSendImmediate,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kLocalInvalidate,
  kBindWindow,
  kSendInvalidate,
  kAtomicWrite = 15,  ///< a WRITE of one aligned word, which the NIC stores in one piece
  kRegister = 32,     ///< as in the kernel's verbs
};

inline constexpr std::uint8_t kSendFence = 1;
inline constexpr std::uint8_t kSendSignaled = 2;
inline constexpr std::uint8_t kSendSolicited = 4;
inline constexpr std::uint8_t kSendInline = 8;

struct SendRequest {
  std::uint64_t wr_id = 0;
  SendOpcode opcode = SendOpcode::kSend;
  std::uint8_t flags = 0;
  std::span<const Sge> gather;
  std::span<const std::uint8_t> inline_data;  ///< in place of `gather`, with kSendInline
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  std::uint32_t immediate = 0;       ///< in host byte order
  std::uint32_t invalidate_key = 0;  ///< kSendInvalidate and kLocalInvalidate
  std::uint64_t compare_add = 0;     ///< atomics: what to compare with, or to add
  std::uint64_t swap = 0;
  const KeyChange* key_change = nullptr;  ///< kBindWindow and kRegister
  const Ah* ah = nullptr;                 ///< UD, as are the next two
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
};

struct ReceiveRequest {
  std::uint64_t wr_id = 0;
  std::span<const Sge> scatter;
};

enum class PostStatus : std::uint8_t { kOk, kQueueFull, kBadArgument, kBadState };
std::string_view name(PostStatus status);

/// The requests before the first one that was refused are posted.
struct PostResult {
  PostStatus status = PostStatus::kOk;
  std::uint32_t posted = 0;

  [[nodiscard]] bool ok() const { return status == PostStatus::kOk; }
};

enum class WcStatus : std::uint8_t {
  kSuccess = 0,
  kLocalLength = 1,
  kLocalQpOperation = 2,
  kLocalProtection = 4,
  kFlushed = 5,
  kMemoryWindowBind = 6,
  kBadResponse = 7,
  kLocalAccess = 8,
  kRemoteInvalidRequest = 9,
  kRemoteAccess = 10,
  kRemoteOperation = 11,
  kRetriesExceeded = 12,
  kRnrRetriesExceeded = 13,
  kRemoteAborted = 16,
  kGeneral = 21,
};
std::string_view name(WcStatus status);

enum class WcOpcode : std::uint8_t {
  kSend = 0,
  kWrite = 1,
  kRead = 2,
  kCompareSwap = 3,
  kFetchAdd = 4,
  kBindWindow = 5,
  kLocalInvalidate = 6,
  kRegister = 8,  ///< as in the kernel's verbs
  kAtomicWrite = 9,
  kReceive = 128,
  kReceiveWriteImmediate = 129,
};

struct WorkCompletion {
  std::uint64_t wr_id = 0;
  WcStatus status = WcStatus::kSuccess;
  WcOpcode opcode = WcOpcode::kSend;
  bool has_immediate = false;
  std::uint8_t vendor_error = 0;
  std::uint32_t byte_len = 0;  ///< of a receive or a READ
  std::uint32_t immediate = 0;
  std::uint32_t qpn = 0;
  std::uint32_t source_qp = 0;  ///< UD
  std::uint32_t invalidated_key = 0;
  bool has_invalidated_key = false;
  bool has_grh = false;  ///< UD: the first 40 of `byte_len` are the network header
  protocol::NetworkHeader network = protocol::NetworkHeader::Grh;
  std::uint64_t timestamp = 0;  ///< of a success, as Device::read_clock() counts

  [[nodiscard]] bool is_receive() const { return opcode >= WcOpcode::kReceive; }
};

struct CqConfig {
  std::uint32_t entries = 256;  ///< at least; rounded up to a power of two
  std::uint32_t vector = 0;     ///< which completion EQ, modulo their number
};

struct SrqConfig {
  Pd pd;
  std::uint32_t max_wr = 127;  ///< below kMaxQueueEntries
  std::uint32_t max_sge = 1;
};

struct SrqStatus {
  std::uint32_t max_wr = 0;
  std::uint32_t max_sge = 0;
  std::uint32_t limit = 0;  ///< 0 once its event has been raised
};

/// A port has one kGsi, which is the UD QP number 1, and one kEthernet, for whole frames.
enum class QpType : std::uint8_t { kGsi = 1, kRc = 2, kUc = 3, kUd = 4, kEthernet = 8 };

struct QpConfig {
  Pd pd;
  Cq* send_cq = nullptr;
  Cq* receive_cq = nullptr;
  std::uint32_t max_send_wr = 128;
  std::uint32_t max_receive_wr = 128;
  std::uint32_t max_send_sge = 1;
  std::uint32_t max_receive_sge = 1;  ///< up to 16: a receive WQE takes 16 to 256 bytes
  std::uint32_t max_inline = 0;
  bool signal_all = false;
  QpType type = QpType::kRc;
  Srq* srq = nullptr;  ///< in place of a receive queue
  /// Makes room for `max_send_wr` key changes, which take three blocks each. Without it, one fits.
  bool many_key_changes = false;
};

enum class QpState : std::uint8_t {
  kReset = 0,
  kInit = 1,
  kRtr = 2,
  kRts = 3,
  kSqd = 4,
  kSqe = 5,
  kError = 6
};

// The attribute mask.
inline constexpr std::uint32_t kQpState = 1U << 0U;
inline constexpr std::uint32_t kQpCurrentState = 1U << 1U;
inline constexpr std::uint32_t kQpNotifyDrained = 1U << 2U;
inline constexpr std::uint32_t kQpAccess = 1U << 3U;
inline constexpr std::uint32_t kQpPkeyIndex = 1U << 4U;
inline constexpr std::uint32_t kQpPort = 1U << 5U;
inline constexpr std::uint32_t kQpQkey = 1U << 6U;
inline constexpr std::uint32_t kQpPath = 1U << 7U;  ///< the fields of AhAttributes
inline constexpr std::uint32_t kQpMtu = 1U << 8U;
inline constexpr std::uint32_t kQpAckTimeout = 1U << 9U;
inline constexpr std::uint32_t kQpRetryCount = 1U << 10U;
inline constexpr std::uint32_t kQpRnrRetry = 1U << 11U;
inline constexpr std::uint32_t kQpReceivePsn = 1U << 12U;
inline constexpr std::uint32_t kQpMaxReadsOut = 1U << 13U;
inline constexpr std::uint32_t kQpAlternatePath = 1U << 14U;  ///< not supported
inline constexpr std::uint32_t kQpMinRnrTimer = 1U << 15U;
inline constexpr std::uint32_t kQpSendPsn = 1U << 16U;
inline constexpr std::uint32_t kQpMaxReadsIn = 1U << 17U;
inline constexpr std::uint32_t kQpMigrationState = 1U << 18U;  ///< always "migrated"
inline constexpr std::uint32_t kQpCapacity = 1U << 19U;        ///< never allowed
inline constexpr std::uint32_t kQpDestinationQp = 1U << 20U;

/// An RC QP needs the fields listed under each state to enter it. A QP that is not connected takes
/// `mtu`, `priority`, `dscp` and the VLAN of `source_index` as it leaves RESET, whatever the mask.
struct QpAttributes {
  // INIT
  std::uint32_t access = kAccessAll;
  // RTR
  PortAddress destination;
  std::uint32_t destination_qp = 0;
  std::uint32_t receive_psn = 0;
  std::uint32_t mtu = 4096;
  std::uint8_t max_reads_in = 16;
  std::uint8_t min_rnr_timer = 12;
  std::uint8_t priority = 3;  ///< in the VLAN tag, if there is one
  std::uint8_t dscp = 26;
  std::uint8_t hop_limit = 64;
  std::uint32_t flow_label = 0;  ///< 0: derived from the two QP numbers
  // RTS
  std::uint32_t send_psn = 0;
  std::uint8_t max_reads_out = 16;
  std::uint8_t ack_timeout = 14;
  std::uint8_t retry_count = 7;
  std::uint8_t rnr_retry = 7;
  // Others
  std::uint8_t source_index = 0;  ///< of the path, in the port's address table
  std::uint32_t qkey = 0;
  bool notify_drained = false;
  std::uint16_t pkey_index = 0;  ///< the table has one entry, 0xFFFF
  std::uint8_t port = 1;
  QpState state = QpState::kReset;
  QpState current_state = QpState::kReset;

  /// Sets `priority`, and a DSCP whose top three bits are the same.
  void set_priority(std::uint8_t value) {
    priority = value;
    dscp = static_cast<std::uint8_t>(value == 3 ? 26 : value * 8);
  }
};

/// What the NIC says of a QP.
struct QpStatus {
  QpState state = QpState::kReset;
  std::uint32_t next_send_psn = 0;
  std::uint32_t expected_psn = 0;
  bool draining = false;    ///< in SQD, with requests unfinished
  QpAttributes attributes;  ///< its PSNs are the two above
};

/// How many of each there can be.
struct DeviceLimits {
  std::uint32_t qps = 0;
  std::uint32_t cqs = 0;
  std::uint32_t keys = 0;
  std::uint32_t pds = 0;
  std::uint32_t srqs = 0;
  std::uint32_t attachments = 0;
  std::uint32_t cq_entries = 0;
  std::uint32_t reads = 0;    ///< in flight on a QP, each way
  std::uint32_t vectors = 0;  ///< for completions
  std::uint32_t core_khz = 0;
};

struct PortStatus {
  bool active = false;
};

/// {type, subtype, syndrome, number}
using AsyncEvent = protocol::Eqe;

}  // namespace rnicsim::testbench
