#include "testbench/workloads/flow_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "model/registers/contexts.h"
#include "model/sim/error.h"
#include "testbench/driver/verbs.h"
#include "testbench/host/memory.h"
#include "testbench/workloads/group.h"
#include "testbench/workloads/message_layout.h"
#include "testbench/workloads/require.h"
#include "testbench/workloads/traffic_layout.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kMaxMessageBytes = 1U << 31U;
constexpr std::uint32_t kSignalInterval = 100;
constexpr std::uint32_t kSignalAllAboveBytes = 8192;
/// Slots for large messages are few, so that they need no more translations than this much memory.
constexpr std::uint64_t kMostSlotBytes = 8U << 20U;
constexpr std::uint64_t kFewestSlots = 4;

void check_ranges(const FlowSpec& spec) {
  require(std::has_single_bit(spec.mtu) && spec.mtu >= 256 && spec.mtu <= 4096,
          fmt::format("the MTU is {}, but must be 256, 512, 1024, 2048 or 4096", spec.mtu));
  require_range("the number of iterations", spec.messages_per_qp(), 1, 1'000'000'000);
  require_range("the number of QPs", spec.qps, 1, 1U << 20U);
  require_range("the inline limit", spec.inline_bytes(), 0, kMaxInlineBytes);
  require_range("the tx depth", spec.tx_depth.value_or(1), 1, kMaxQueueEntries);
  require_range("the rx depth", spec.rx_depth, 1, kMaxQueueEntries);
  require_range("the post list", spec.post_list, 1, kMaxQueueEntries);
  require_range("the CQ moderation", spec.cq_moderation.value_or(1), 1, 1024);
  require_range("the number of outstanding reads", spec.outstanding_reads, 1, RNIC_MAX_READS);
  require_range("the number of gather entries", spec.gather, 1, kMaxReceiveSge);
  require_range("the priority", spec.priority, 0, 7);
  require_range("the ACK timeout", spec.ack_timeout, 0, 31);
  require_range("the retry count", spec.retry_count, 0, 7);
  require_range("the first PSN", spec.first_psn.value_or(0), 0, 0xFFFFFF);
  require_range("the warm-up in percent", spec.warmup_percent, 0, 1000);
  require(spec.start <= 3600 * sim::kSecond, "the start time is above an hour");
}

void check_transport(const FlowSpec& spec) {
  require(spec.transport != Transport::kUd || is_send(spec.test), "UD is for the send tests only");
  require(spec.reliable() || !fetches(spec.test), "UC is for the send and write tests only");
  require(!spec.use_srq || is_send(spec.test), "an SRQ is for the send tests only");
  if (spec.use_srq) {
    require_range("the number of receives in the SRQ",
                  std::uint64_t{spec.receive_depth()} * spec.qps, 1, kMaxQueueEntries - 1);
  }
  // A datagram's network header takes a scatter entry.
  require_range(
      "the number of gather entries", spec.gather, 1,
      (spec.use_srq ? kMaxSrqSge : kMaxReceiveSge) - (spec.transport == Transport::kUd ? 1 : 0));
  if (spec.transport != Transport::kUd) return;
  for (const std::uint32_t size : spec.message_sizes()) {
    require(size <= spec.mtu,
            fmt::format("a UD message of {} bytes is above the MTU of {}", size, spec.mtu));
  }
  require(send_wqe_blocks(spec.gather, spec.inline_bytes(), true) * protocol::kWqeBlockBytes <=
              protocol::kMaxWqeBytes,
          fmt::format("{} inline bytes do not fit a UD WQE", spec.inline_bytes()));
}

void check_atomics(const FlowSpec& spec) {
  if (!is_atomic(spec.test)) {
    require(!spec.atomic, "an atomic type is for the atomic tests only");
    return;
  }
  require(spec.message_sizes() == std::vector{kAtomicSize}, "the size of an atomic is 8 bytes");
  require(!spec.immediates, "an atomic cannot carry an immediate");
  require(spec.inline_bytes() == 0, "an atomic cannot be inline");
  require(spec.gather == 1 && !spec.unaligned, "an atomic works on one aligned word");
}

void check_combinations(const FlowSpec& spec) {
  if (is_read(spec.test)) {
    require(!spec.immediates, "a READ cannot carry an immediate");
    require(spec.inline_bytes() == 0, "a READ cannot be inline");
  }
  if (is_latency(spec.test)) {
    require(spec.qps == 1, "several QPs are for bandwidth tests only");
    require(spec.post_list == 1, "post lists are for bandwidth tests only");
    require(!spec.bidirectional, "only bandwidth tests can be bidirectional");
  }
  if (spec.test == Test::kWriteLat && !spec.immediates) {
    require(!spec.events, "write_lat polls memory, so it can use events only with immediates");
    require(std::ranges::count(spec.sizes, 0U) == 0,
            "write_lat polls memory, so it can send 0 bytes only with immediates");
  }
  require(std::min(spec.post_list, spec.messages_per_qp()) <= spec.send_depth(),
          fmt::format("a post list of {} is longer than the tx depth of {}", spec.post_list,
                      spec.send_depth()));
  require(spec.post_list == 1 || spec.post_list % spec.cq_moderation.value_or(1) == 0,
          "the post list must be a multiple of the CQ moderation");
}

void check_sizes(const FlowSpec& spec) {
  const std::uint32_t blocks =
      send_wqe_blocks(spec.gather, spec.inline_bytes(), spec.transport == Transport::kUd);
  require(
      spec.send_depth() * blocks <= kMaxQueueEntries,
      fmt::format("a tx depth of {} is too much for WQEs of {} bytes: the most is {}",
                  spec.send_depth(), blocks * protocol::kWqeBlockBytes, kMaxQueueEntries / blocks));
  if (spec.scheduled()) return;
  for (const std::uint32_t size : spec.message_sizes()) {
    require_range("the message size", size, 0, kMaxMessageBytes);
    require(size < kMaxMessageBytes || spec.gather > 1,
            "a message of 2 GiB needs at least two gather entries");
    require(
        MessageLayout(spec, size).destination_bytes() <= Memory::kMaxBufferBytes,
        fmt::format("{} QPs with messages of {} bytes need a buffer above 16 GiB", spec.qps, size));
  }
  require(!spec.uses_slots() || SlotLayout(spec).bytes() <= Memory::kMaxBufferBytes,
          "the receives need a buffer above 16 GiB");
}

void check_traffic(const FlowSpec& spec) {
  const TrafficSpec& traffic = spec.traffic;
  const auto only = [](bool holds, const char* what) {
    require(holds, fmt::format("a QP pattern, size mix, window, rate, trace or RPC {}", what));
  };
  only(!is_latency(spec.test), "needs a bandwidth test, which then reports latency too");
  only(spec.reliable() && !spec.use_srq, "needs RC without an SRQ");
  only(spec.message_sizes().size() == 1, "runs one size, or a size_mix");
  only(spec.post_list == 1 && spec.cq_moderation.value_or(1) == 1,
       "posts and signals each request by itself");
  only(spec.gather == 1 && !spec.immediates && !spec.unaligned && !spec.events &&
           spec.atomic != Atomic::kCompareSwap,
       "has no gather list, immediate, unaligned buffer, event or compare-and-swap");
  require(traffic.size_mix.empty() || (spec.sizes.empty() && !is_atomic(spec.test)),
          "a size mix excludes a size, and atomics");
  require(!traffic.messages || !spec.iterations,
          "give the messages in all or the iterations per QP, not both");
  require(!traffic.even_arrivals || traffic.rate, "arrivals need a rate");
  require(spec.test == Test::kRpc ? !spec.bidirectional
                                  : !traffic.response_bytes && !traffic.service_time,
          "only the rpc test has responses and a service time, and it is not bidirectional");
  require(!traffic.trace ||
              !(traffic.pattern || traffic.rate || traffic.messages || spec.iterations ||
                !spec.sizes.empty() || !traffic.size_mix.empty() || spec.test == Test::kRpc),
          "a trace itself gives the QPs, operations, sizes, times and number of the requests");
  require(!traffic.trace || spec.qps >= traffic.trace->qps,
          "the trace uses more QPs than the flow has");
  require_range("the number of messages", spec.scheduled_messages(), 1, 1ULL << 32U);
  require_range("the number of outstanding requests", spec.window(), 1, 1U << 16U);
  require_range("the rate", traffic.rate.value_or(1), 1, 10'000'000'000);
  require_range("the number of MRs", traffic.mrs.value_or(1), 1, 1U << 20U);
  require_range("the number of CQs", traffic.cqs.value_or(1), 1, 16384);
  require_range("the largest message", spec.largest_message(), 0, 1U << 30U);
  require(traffic.service_time.value_or(0) <= sim::kMillisecond * 10,
          "the service time is above 10 ms");
  require(traffic.footprint.value_or(0) <= Memory::kMaxBufferBytes / 4,
          "the footprint is above 4 GiB");
  require(
      TrafficLayout(spec, std::min(spec.qps, 256U)).destination_bytes() <= Memory::kMaxBufferBytes,
      "the outstanding requests and the receives need a buffer above 16 GiB");
}

}  // namespace

const std::vector<std::string>& test_names() {
  static const std::vector<std::string> names{"write_bw",  "read_bw",    "send_bw",
                                              "write_lat", "read_lat",   "send_lat",
                                              "atomic_bw", "atomic_lat", "rpc"};
  return names;
}

const std::string& name(Test test) { return test_names().at(static_cast<std::size_t>(test)); }

const std::vector<std::string>& transport_names() {
  static const std::vector<std::string> names{"RC", "UC", "UD"};
  return names;
}

const std::string& name(Transport transport) {
  return transport_names().at(static_cast<std::size_t>(transport));
}

const std::vector<std::string>& atomic_names() {
  static const std::vector<std::string> names{"FETCH_AND_ADD", "CMP_AND_SWAP"};
  return names;
}

const std::string& name(Atomic atomic) {
  return atomic_names().at(static_cast<std::size_t>(atomic));
}

std::vector<std::uint32_t> all_sizes() {
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t size = 2; size <= 1U << 23U; size *= 2) sizes.push_back(size);
  return sizes;
}

const std::string& FlowSpec::test_name() const {
  return group ? group->test() : testbench::name(test);
}

std::vector<FlowEnd> FlowSpec::ends() const {
  if (group) return group->ends(*this);
  return {{client, qps}, {server, qps}};
}

void FlowSpec::validate() const {
  if (group) return group->validate(*this);
  check_ranges(*this);
  if (scheduled()) check_traffic(*this);
  check_transport(*this);
  check_atomics(*this);
  check_combinations(*this);
  check_sizes(*this);
}

std::vector<std::uint32_t> FlowSpec::message_sizes() const {
  const bool datagrams = transport == Transport::kUd;
  if (sizes.empty()) {
    if (is_atomic(test)) return {kAtomicSize};
    if (is_latency(test)) return {2};
    if (test == Test::kRpc) return {64};
    return {datagrams ? mtu : 65536};
  }
  std::vector<std::uint32_t> chosen = sizes;
  if (datagrams && sizes == all_sizes()) {
    std::erase_if(chosen, [this](std::uint32_t size) { return size > mtu; });
  }
  return chosen;
}

std::uint32_t FlowSpec::messages_per_qp() const {
  return iterations.value_or(test == Test::kWriteBw ? 5000 : 1000);
}

std::uint32_t FlowSpec::inline_bytes() const {
  if (inline_limit) return *inline_limit;
  if (test == Test::kWriteLat) return 220;
  if (test != Test::kSendLat) return 0;
  return transport == Transport::kUd ? 188 : 236;
}

std::uint64_t FlowSpec::scheduled_messages() const {
  if (traffic.trace) return traffic.trace->requests.size();
  const std::uint64_t measured =
      traffic.messages ? *traffic.messages : std::uint64_t{messages_per_qp()} * qps;
  return measured + measured * warmup_percent / 100;
}

std::uint64_t FlowSpec::scheduled_warm_up() const {
  return scheduled_messages() * warmup_percent / (100 + warmup_percent);
}

std::uint32_t FlowSpec::window() const {
  if (traffic.outstanding) return *traffic.outstanding;
  if (traffic.open_loop()) return 1024;
  return test == Test::kRpc ? 1 : 256;
}

std::uint32_t FlowSpec::response_bytes() const {
  return test == Test::kRpc ? traffic.response_bytes.value_or(64) : 0;
}

std::uint32_t FlowSpec::largest_message() const {
  if (traffic.trace) return traffic.trace->largest;
  const std::uint32_t largest = traffic.size_mix.empty()
                                    ? std::ranges::max(message_sizes())
                                    : std::ranges::max(traffic.size_mix, {}, &SizeShare::most).most;
  return std::max(largest, response_bytes());
}

std::uint32_t FlowSpec::send_depth() const {
  if (scheduled()) return std::min(tx_depth.value_or(128), window());
  return std::min(tx_depth.value_or(is_latency(test) ? 1 : 128), messages_per_qp());
}

std::uint32_t FlowSpec::receive_depth() const {
  if (!uses_receives()) return 0;
  if (scheduled()) return rx_depth;
  if (!uses_slots()) return std::min(rx_depth, messages_per_qp());
  const std::uint64_t one_each =
      std::uint64_t{std::max(std::ranges::max(message_sizes()), 1U)} * qps;
  const auto depth = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(use_srq ? sim::ceil_div(rx_depth, qps) : rx_depth,
                              std::max(kMostSlotBytes / one_each, kFewestSlots)));
  // An unreliable sender posts a list only once it has a receive for each message.
  return std::min(std::max(depth, reliable() ? 1 : post_list), messages_per_qp());
}

std::uint32_t FlowSpec::signal_interval() const {
  if (is_latency(test) || scheduled()) return 1;
  const std::vector<std::uint32_t> all = message_sizes();
  const bool large = all.size() == 1 && all.front() > kSignalAllAboveBytes;
  const std::uint32_t usual = large ? 1 : kSignalInterval;
  return std::min(cq_moderation.value_or(post_list > 1 ? post_list : usual), send_depth());
}

}  // namespace rnicsim::testbench
