// Faults by script: on a link (docs/blocks/link.md), or in a NIC (docs/faults.md).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/protocol/headers.h"
#include "model/sim/time.h"

namespace rnicsim::testbench {

enum class FaultAction : std::uint8_t {
  kDrop,
  kCorrupt,           ///< after the FCS is made, so the receiving MAC drops the frame
  kCorruptBeforeFcs,  ///< only the ICRC shows it
  kDuplicate,
  kDelay,    ///< by `duration`, while others pass
  kReorder,  ///< behind the next frame
  kMark,     ///< Congestion Experienced
  kDown,     ///< the whole link, from `start`
  kStall,    ///< the NIC of `host` takes no frames from its receive buffers, from `start`
  // In the NIC of `host`, from `start`. The first three spoil its reads of host memory.
  kCompletionTimeout,
  kUnsupportedRequest,
  kPoisonedTlp,
  kEccError,
  kLinkFlap,
  kCommandHang,
  kFirmwareHang,
  kReset,
};

/// What a NIC reads from its host.
enum class ReadKind : std::uint8_t {
  kPayload,
  kWqe,
  kContext,
  kTranslation,
  kDoorbellRecord,
  kAny
};

enum class PacketKind : std::uint8_t {
  kAny,
  kRequest,
  kResponse,
  kSend,
  kWrite,
  kReadRequest,
  kReadResponse,
  kAtomic,
  kAtomicAck,
  kAck,
  kNak,  ///< other than RNR
  kRnrNak,
  kCnp,
};

/// As scenarios spell them, in the order of the enumerators.
const std::vector<std::string>& fault_action_names();
const std::vector<std::string>& packet_kind_names();
const std::vector<std::string>& read_kind_names();
inline const std::string& name(FaultAction action) {
  return fault_action_names().at(static_cast<std::size_t>(action));
}

/// "Drop the third READ response of this QP":
/// `{.operation = PacketKind::kReadResponse, .qp_number = 7, .nth = 3}`
struct FaultSpec {
  static constexpr std::uint64_t kUnlimited = UINT64_MAX;

  std::string name = "fault";
  FaultAction action = FaultAction::kDrop;

  // A RoCE packet matches if it fits all of these that are set.
  std::optional<std::uint32_t> from;  ///< the end that sends it, 0 or 1; for System, the host
  PacketKind operation = PacketKind::kAny;
  std::optional<protocol::Opcode> opcode;
  std::string flow;                        ///< for System, which knows the flows
  std::optional<std::uint32_t> qp;         ///< among that flow's, from 0
  std::optional<std::uint32_t> qp_number;  ///< the packet's destination
  std::optional<std::uint32_t> psn;
  std::function<bool(unsigned from, const protocol::PacketHeaders&)> filter;

  // Which matches are struck. Each direction counts its own, from 1, resends included.
  std::optional<std::uint64_t> nth;    ///< the first; `every` by default
  std::optional<std::uint64_t> every;  ///< from one to the next; 1 by default
  std::optional<std::uint64_t> count;  ///< 1 by default, but unlimited with `every`

  sim::Time start = 0;                ///< if it is_timed()
  std::optional<sim::Time> duration;  ///< of kDelay, or of those, which otherwise last for ever

  // For System.
  std::vector<std::string> link;      ///< the two ends of a fabric's link
  std::optional<std::uint32_t> host;  ///< of kStall, or if it is in_device()
  std::optional<ReadKind> read;       ///< if it spoils_reads(); payload by default
  std::optional<std::uint8_t> cache;  ///< of kEccError: an rnic_error_source; the QPs' by default
  std::optional<std::uint32_t> bits;  ///< of kEccError: 1 by default, or 2

  /// Whether it acts from a time on, and not on packets.
  [[nodiscard]] bool is_timed() const { return action >= FaultAction::kDown; }
  [[nodiscard]] bool in_device() const { return action >= FaultAction::kCompletionTimeout; }
  [[nodiscard]] bool spoils_reads() const {
    return in_device() && action <= FaultAction::kPoisonedTlp;
  }
  /// Of one that is in_device(): whether it can make a request fail.
  [[nodiscard]] bool is_harmful() const { return action != FaultAction::kEccError || bits == 2U; }
  /// Throws sim::InputError with the cause; the caller adds the place.
  void validate() const;
  [[nodiscard]] bool matches(unsigned sender, const protocol::PacketHeaders& packet) const;
  [[nodiscard]] bool strikes(std::uint64_t occurrence) const;
};

/// What came of a fault in a NIC.
struct FaultOutcome {
  std::optional<sim::Time> detected_at;  ///< by the driver, as is the next
  std::string detected_by;
  std::string flow_saw;  ///< the error that first broke a flow, if one did
  std::string recovery;
  bool reset = false;
  std::uint64_t rebuilds = 0;  ///< times that a flow made new QPs
  std::uint64_t resent = 0;    ///< messages
  sim::Time stood_still = 0;   ///< the worst flow's pauses of 10 us or more
};

/// A scripted fault, and what came of it.
struct ScriptedFault {
  FaultSpec spec;
  std::uint64_t matched = 0;  ///< packets, reads or commands
  std::uint64_t fired = 0;    ///< those struck, or 1 once it has happened
  // Of one that is in_device().
  bool started = false;
  std::vector<sim::Time> strikes;
  std::optional<FaultOutcome> outcome;  ///< once it has fired
};

}  // namespace rnicsim::testbench
