#include "testbench/tests/random_traffic.h"

#include <map>
#include <string>

#include "model/sim/error.h"
#include "testbench/host/host.h"
#include "testbench/tests/random_plan.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kSendDepth = 12;
constexpr std::uint32_t kReceiveDepth = 4;

void expect(bool condition, const char* otherwise) {
  if (!condition) throw sim::CheckFailure(otherwise);
}

/// One QP: posts its requests, and the receives for its peer's, and judges every completion.
class Player {
 public:
  Player(Qp& qp, std::deque<PlannedRequest> requests) : qp_(qp), requests_(std::move(requests)) {}

  void face(const Player& peer) {
    for (const PlannedRequest& request : peer.requests_) {
      if (request.takes_receive()) incoming_.push_back(&request);
    }
  }

  void post() {
    while (!failed_ && receives_posted_ < std::min(incoming_.size(), received_ + kReceiveDepth)) {
      const PlannedRequest& request = *incoming_[receives_posted_++];
      expect(qp_.post_recv({request.fields.wr_id, request.remote}).ok(), "a receive was refused");
    }
    while (!failed_ && posted_ < std::min(requests_.size(), completed_ + kSendDepth)) {
      expect(qp_.post_send(requests_[posted_++].fields).ok(), "a request was refused");
    }
  }

  void on_completion(const WorkCompletion& completion) {
    if (completion.is_receive()) return on_receive(completion);
    expect(completion.wr_id >= completed_ && completion.wr_id < posted_, "a completion too many");
    for (; completed_ < completion.wr_id; ++completed_) {
      expect(!failed_ && (requests_[completed_].fields.flags & kSendSignaled) == 0,
             "a completion is missing or out of order");
    }
    if (completion.status == WcStatus::kSuccess) {
      expect(!failed_, "a success after an error");
      expect((requests_[completed_].fields.flags & kSendSignaled) != 0,
             "a completion not asked for");
    } else {
      expect(completion.status == (failed_ ? WcStatus::kFlushed : WcStatus::kRetriesExceeded),
             "an error that link faults cannot cause");
    }
    if (!failed_) succeeded_ = completed_ + (completion.status == WcStatus::kSuccess ? 1 : 0);
    failed_ |= completion.status != WcStatus::kSuccess;
    ++completed_;
  }

  [[nodiscard]] bool finished() const {
    return completed_ == (failed_ ? posted_ : requests_.size());
  }

  /// Once all is quiet.
  RandomTrafficTotals settle(const Player& peer, ExpectedMemory& local,
                             ExpectedMemory& remote) const {
    std::size_t delivered = 0;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      if (i < succeeded_) {
        delivered += requests_[i].takes_receive() ? 1 : 0;
      } else {
        local.excuse(requests_[i].local);
        remote.excuse(requests_[i].remote);
      }
    }
    expect(peer.received_ >= delivered, "a message completed but was never received");
    expect(!flushed_receives_ || failed_, "receives were flushed with no failed request");
    return {succeeded_, failed_ ? 1U : 0U};
  }

 private:
  void on_receive(const WorkCompletion& completion) {
    if (completion.status != WcStatus::kSuccess) {
      expect(completion.status == WcStatus::kFlushed, "a receive failed");
      flushed_receives_ = true;
      return;
    }
    expect(received_ < receives_posted_ && !flushed_receives_, "a receive too many");
    const PlannedRequest& request = *incoming_[received_++];
    expect(completion.wr_id == request.fields.wr_id && completion.byte_len == request.data.size() &&
               completion.has_immediate == (request.fields.opcode != SendOpcode::kSend) &&
               (!completion.has_immediate || completion.immediate == request.fields.immediate),
           "a message was received twice, out of order or changed");
  }

  Qp& qp_;
  std::deque<PlannedRequest> requests_;
  std::vector<const PlannedRequest*> incoming_;
  std::size_t posted_ = 0;
  std::size_t completed_ = 0;
  std::size_t succeeded_ = 0;
  std::size_t receives_posted_ = 0;
  std::size_t received_ = 0;
  bool failed_ = false;
  bool flushed_receives_ = false;
};

using Team = std::map<std::uint32_t, Player>;

bool finished(const Team& team) {
  return std::all_of(team.begin(), team.end(),
                     [](const auto& entry) { return entry.second.finished(); });
}

void take_completions(Side& side, Team& team) {
  WorkCompletion completion;
  while (side.cq->poll({&completion, 1}) != 0) {
    Player& player = team.at(completion.qpn);
    player.on_completion(completion);
    player.post();
  }
}

/// Goes on until both sides are done, since the other one needs receives.
void play(Side& side, Team& mine, const Team& theirs) {
  for (auto& [qpn, player] : mine) player.post();
  while (!finished(mine) || !finished(theirs)) {
    side.device->wait_any({&side.cq, 1}, 200'000);
    take_completions(side, mine);
  }
}

PairOptions random_options(sim::Random& random, bool selective, std::string& description) {
  PairOptions options{.taps = false};
  const auto pick = [&](const std::string& key, const std::vector<const char*>& values) {
    const char* value = values[random.below(values.size())];
    options.settings.set(key, value);
    description += " " + key + "=" + value;
  };
  pick("nic.roce", {"v2-ipv4", "v2-ipv6", "v1"});
  pick("nic.vlan", {"none", "100"});
  pick("host.push_wqe", {"true", "false"});
  pick("nic.transmit.ack_request_packets", {"1", "64"});
  pick("nic.dcqcn.min_rate_mbps", {"5000"});
  pick("link.loss", {"0", "0", "0.001", "0.001", "0.01", "0.01", "0.04", "0.4"});
  for (const char* fault : {"corrupt", "corrupt_before_fcs", "duplicate", "reorder", "ecn"}) {
    pick(std::string("link.") + fault, {"0", "0.002", "0.02"});
  }
  if (random.below(3) == 0) {
    for (const char* cache : {"qp", "read", "cq", "key", "page", "sent_wqe", "receive_wqe"}) {
      pick(std::string("nic.") + cache + "_cache.entries", {"1", "2", "64"});
      pick(std::string("nic.") + cache + "_cache.policy",
           {"lru", "fifo", "random", "plru", "rrip"});
      pick(std::string("nic.") + cache + "_cache.blocking", {"false", "false", "true"});
    }
    for (const char* cache : {"qp", "cq", "key", "page", "receive_wqe"}) {
      pick(std::string("nic.") + cache + "_cache.per_line", {"1", "2", "16"});
      pick(std::string("nic.") + cache + "_cache.prefetch", {"false", "true"});
    }
    pick("nic.width_bits", {"128", "512", "2048"});
    pick("nic.stream_bytes", {"1", "300", "8192"});
    pick("nic.dma_queue", {"1", "64"});
    pick("nic.wqe_fetcher.batch_blocks", {"1", "3", "8"});
    pick("nic.wqe_fetcher.batches", {"1", "4"});
    pick("nic.transmit.engines", {"0", "16"});
    pick("nic.transmit.quantum_bytes", {"1", "65536"});
    pick("nic.transmit.control_packets", {"1", "64"});
    pick("nic.receive.engines", {"1", "16"});
    pick("nic.receive.packets", {"1", "32"});
    pick("pcie.gen", {"3", "6"});
    pick("pcie.lanes", {"2", "16"});
    pick("pcie.mps", {"128", "512"});
    pick("pcie.tags", {"4", "256"});
    pick("sim.stall", {"0", "0", "0.3"});
  }
  if (selective) {
    pick("nic.recovery", {"selective"});
    pick("nic.cc", {"none", "dcqcn", "timely", "nscc"});
    pick("nic.spray_paths", {"1", "64"});
    pick("nic.selective.window_packets", {"8", "1024"});
    pick("nic.selective.reorder_ns", {"0", "1"});
    pick("nic.selective.probe_ns", {"0", "2000", "100000", "100000"});
    pick("nic.selective.trackers", {"1", "256", "256"});
    pick("nic.selective.held_requests", {"2", "4096", "4096"});
  }
  if (selective && random.below(3) == 0) {
    pick("nic.roce", {"v2-ipv4", "v2-ipv6"});
    pick("fabric.topology", {"leaf-spine"});
    pick("fabric.hosts_per_leaf", {"1"});
    pick("fabric.spines", {"2", "4"});
    pick("fabric.uplink_gbps", {"1", "10"});
    pick("switch.routing", {"ecmp", "adaptive"});
    pick("switch.pfc", {"false"});
    pick("switch.trim", {"true"});
    pick("switch.queue_bytes", {"9216"});
  }
  options.qp.max_send_wr = kSendDepth;
  options.qp.max_receive_wr = kReceiveDepth;
  options.attributes.mtu = 256U << random.below(5);
  options.attributes.min_rnr_timer = 1;
  options.attributes.ack_timeout = 8;
  options.attributes.max_reads_in = options.attributes.max_reads_out = 1 + random.below(16);
  options.first_psn = 0xFFFFFF - random.below(300);
  return options;
}

RandomTrafficTotals run_system(sim::Random& random, PairOptions options, std::uint32_t messages) {
  options.buffer_bytes = std::uint64_t{messages} * (300 + options.attributes.mtu / 4) + 65536;
  Pair pair(options);
  ExpectedMemory memory_a(pair.a);
  ExpectedMemory memory_b(pair.b);
  Team team_a;
  Team team_b;
  std::vector<std::pair<Player*, Player*>> connections(1 + random.below(6));
  const auto each = static_cast<std::uint32_t>(messages / connections.size() / 2);
  const auto join = [&](Team& team, Qp* qp, ExpectedMemory& local, ExpectedMemory& remote) {
    auto requests = plan_requests(random, each, options.attributes.mtu, local, remote);
    return &team.try_emplace(qp->number(), *qp, std::move(requests)).first->second;
  };
  for (auto& [on_a, on_b] : connections) {
    const auto qps = pair.add_qps(0xFFFFFF - random.below(300));
    on_a = join(team_a, qps.first, memory_a, memory_b);
    on_b = join(team_b, qps.second, memory_b, memory_a);
    on_a->face(*on_b);
    on_b->face(*on_a);
  }

  // The ACK timeout is about a millisecond: the retries outlast a short outage, but not a long one.
  const std::uint32_t outage = random.below(16);
  const bool long_outage = outage == 0;
  if (options.settings.nic.transmit.recovery.selective()) {
    pair.system.add_fault({.action = FaultAction::kDelay,
                           .every = 2 + random.below(30),
                           .duration = (1 + random.below(30)) * sim::kMicrosecond});
  }
  if (outage < 4 && pair.system.fabric() == nullptr) {
    pair.system.add_fault(
        {.action = FaultAction::kDown,
         .start = random.below(100'000) * sim::kNanosecond,
         .duration = (long_outage ? 20'000 : 1 + random.below(1500)) * sim::kMicrosecond});
  }
  pair.run([&] { play(pair.a, team_a, team_b); }, [&] { play(pair.b, team_b, team_a); });
  pair.run([&] { take_completions(pair.a, team_a); }, [&] { take_completions(pair.b, team_b); });

  RandomTrafficTotals totals{.resent_packets = pair.system.counter("nic0.transmit.resent_packets")};
  totals.placed_out_of_order = pair.system.counter("nic1.receive.placed_out_of_order");
  totals.trimmed_packets = pair.system.counter("nic1.receive.trimmed_packets");
  for (const auto& [on_a, on_b] : connections) {
    totals += on_a->settle(*on_b, memory_a, memory_b);
    totals += on_b->settle(*on_a, memory_b, memory_a);
  }
  expect(memory_a.matches() && memory_b.matches(), "memory differs from the reference");
  expect(totals.failed_qps == 0 || long_outage || options.settings.link.loss >= 0.04,
         "a QP ran out of retries on a link that seldom fails");
  expect(totals.failed_qps != 0 || pair.system.counter("nic0.transmit_queue.trackers_taken") ==
                                       pair.system.counter("nic0.transmit_queue.trackers_returned"),
         "a tracker was not given back");
  return totals;
}

}  // namespace

RandomTrafficTotals run_random_traffic(std::uint64_t seed, std::uint32_t messages, bool selective) {
  sim::Random random(sim::mix(seed));
  std::string description;
  PairOptions options = random_options(random, selective, description);
  options.settings.seed = seed;
  try {
    return run_system(random, options, messages);
  } catch (const sim::CheckFailure& failure) {
    throw sim::CheckFailure("seed " + std::to_string(seed) + ": " + failure.what() +
                            "\nsettings:" + description);
  }
}

}  // namespace rnicsim::testbench
