#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/sim/time.h"
#include "testbench/workloads/traffic_spec.h"

namespace rnicsim::testbench {

enum class Test : std::uint8_t {
  kWriteBw,
  kReadBw,
  kSendBw,
  kWriteLat,
  kReadLat,
  kSendLat,
  kAtomicBw,
  kAtomicLat,
  kRpc
};
enum class Transport : std::uint8_t { kRc, kUc, kUd };
enum class Atomic : std::uint8_t { kFetchAdd, kCompareSwap };

inline constexpr std::uint32_t kAtomicSize = 8;

/// "write_bw" and so on, in the order of the enumerators.
const std::vector<std::string>& test_names();
const std::string& name(Test test);
/// As perftest spells them, likewise.
const std::vector<std::string>& transport_names();
const std::string& name(Transport transport);
const std::vector<std::string>& atomic_names();
const std::string& name(Atomic atomic);

constexpr bool is_latency(Test test) {
  return test >= Test::kWriteLat && test != Test::kAtomicBw && test != Test::kRpc;
}
constexpr bool is_write(Test test) { return test == Test::kWriteBw || test == Test::kWriteLat; }
constexpr bool is_read(Test test) { return test == Test::kReadBw || test == Test::kReadLat; }
constexpr bool is_send(Test test) { return test == Test::kSendBw || test == Test::kSendLat; }
constexpr bool is_atomic(Test test) { return test == Test::kAtomicBw || test == Test::kAtomicLat; }
/// Whether the data comes back to the end that posts.
constexpr bool fetches(Test test) { return is_read(test) || is_atomic(test); }

constexpr Operation operation_of(Test test) {
  if (test == Test::kRpc) return Operation::kRpc;
  if (is_atomic(test)) return Operation::kFetchAdd;
  if (is_read(test)) return Operation::kRead;
  return is_send(test) ? Operation::kSend : Operation::kWrite;
}

/// The sizes of perftest's -a: the powers of two from 2 bytes to 8 MiB.
std::vector<std::uint32_t> all_sizes();

class Group;

/// A host that a flow uses, and its QPs there.
struct FlowEnd {
  std::uint32_t host = 0;
  std::uint32_t qps = 0;
};

/// One perftest run. What is left unset takes perftest's default for the test.
struct FlowSpec {
  std::string name = "flow";
  Test test = Test::kWriteBw;
  std::uint32_t client = 0;  ///< the host that posts the requests
  std::uint32_t server = 1;  ///< if it is the client too, the NIC loops the packets back
  /// -s, -a: run in turn on one connection. None: 65,536 for bandwidth, 2 for latency,
  /// 8 for atomics. On UD, the default and -a stop at the MTU.
  std::vector<std::uint32_t> sizes;
  std::optional<std::uint32_t> iterations;  ///< -n, per QP: 5,000 for write_bw, else 1,000
  std::uint32_t qps = 1;                    ///< -q
  std::uint32_t mtu = 4096;                 ///< -m
  std::optional<std::uint32_t>
      inline_limit;                       ///< -I: 220 for write_lat, 236 for send_lat (188 on UD)
  std::optional<std::uint32_t> tx_depth;  ///< -t: 128 for bandwidth, 1 for latency
  std::uint32_t rx_depth = 512;           ///< -r
  std::uint32_t post_list = 1;            ///< -l
  std::optional<std::uint32_t> cq_moderation;  ///< -Q: see signal_interval()
  bool bidirectional = false;                  ///< -b
  std::uint32_t outstanding_reads = 16;        ///< -o
  bool immediates = false;
  std::uint32_t gather = 1;        ///< entries in each gather and scatter list
  bool events = false;             ///< -e: sleep on completion events instead of polling
  bool unaligned = false;          ///< start messages at any byte, not on cache lines
  std::uint32_t priority = 3;      ///< -S
  std::uint32_t ack_timeout = 14;  ///< -u: 4.096 us times two to this power
  std::uint32_t retry_count = 7;
  /// Counted from the moment when every flow is connected, or from the end of flow `after`.
  sim::Time start = 0;
  std::string after;                       ///< the name of an earlier flow, or empty
  Transport transport = Transport::kRc;    ///< -c
  std::optional<Atomic> atomic;            ///< -A: fetch and add
  bool use_srq = false;                    ///< --use-srq: the QPs of a thread share their receives
  std::optional<std::uint32_t> first_psn;  ///< of every QP; otherwise random
  /// Messages that come first and are not measured, as a percentage of those that are.
  std::uint32_t warmup_percent = 0;
  TrafficSpec traffic;
  /// The PCIe function that each end uses: 0 is the PF, and n is VF n.
  std::uint32_t client_function = 0;
  std::uint32_t server_function = 0;
  /// If set, the flow is one of many hosts, and `client` and `server` are just two of them.
  std::shared_ptr<const Group> group;

  /// Throws sim::InputError with the cause; the caller adds the place.
  void validate() const;
  [[nodiscard]] const std::string& test_name() const;
  /// A host may occur more than once.
  [[nodiscard]] std::vector<FlowEnd> ends() const;

  // The settings in force, with perftest's defaults and rules applied.
  [[nodiscard]] std::vector<std::uint32_t> message_sizes() const;
  [[nodiscard]] std::uint32_t messages_per_qp() const;
  [[nodiscard]] std::uint32_t inline_bytes() const;
  [[nodiscard]] std::uint32_t send_depth() const;
  /// For each QP; with an SRQ, its share.
  [[nodiscard]] std::uint32_t receive_depth() const;
  /// One request in this many is signalled: 100, or every one for a single size above 8,192
  /// bytes, or the last of each post list; never more than send_depth().
  [[nodiscard]] std::uint32_t signal_interval() const;
  /// Whether each message takes a receive.
  [[nodiscard]] bool uses_receives() const {
    return uses(Operation::kSend) || uses(Operation::kRpc) || immediates;
  }
  [[nodiscard]] bool reliable() const { return transport == Transport::kRc; }
  /// Whether the receiver cannot know which message will land where: see SlotLayout.
  [[nodiscard]] bool uses_slots() const { return use_srq || !reliable(); }
  /// Whether the server sends messages too.
  [[nodiscard]] bool two_way() const {
    return bidirectional || test == Test::kRpc || (is_latency(test) && !fetches(test));
  }
  [[nodiscard]] bool uses(Operation operation) const {
    return traffic.trace ? (traffic.trace->operations >> static_cast<unsigned>(operation) & 1U) != 0
                         : operation == operation_of(test);
  }

  /// Whether requests are chosen one by one rather than by perftest's loops. The rest is for those.
  [[nodiscard]] bool scheduled() const { return !group && (test == Test::kRpc || traffic.any()); }
  /// Of each end that posts, the warm-up included.
  [[nodiscard]] std::uint64_t scheduled_messages() const;
  [[nodiscard]] std::uint64_t scheduled_warm_up() const;
  /// The most requests that one end has outstanding.
  [[nodiscard]] std::uint32_t window() const;
  [[nodiscard]] std::uint32_t largest_message() const;
  [[nodiscard]] std::uint32_t response_bytes() const;
};

}  // namespace rnicsim::testbench
