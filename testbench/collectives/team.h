#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "testbench/host/host.h"
#include "testbench/workloads/barrier.h"
#include "testbench/workloads/flow_runner.h"

namespace rnicsim::testbench {

/// The QPs between two members, as one of them sees it.
struct PeerLink {
  static constexpr std::uint32_t kNobody = UINT32_MAX;

  std::uint32_t peer = kNobody;
  std::uint32_t peer_link = 0;  ///< which of the peer's links this is
  std::uint32_t send_depth = 0;
  std::uint32_t receive_depth = 0;
  std::vector<Qp*> qps;
};

/// A thread on a host, with one buffer and one CQ. Its QP number q of link n is *lane*
/// n x FlowSpec::qps + q.
struct Member {
  Host& host;
  std::uint32_t number;  ///< of the host
  std::string subject;   ///< for messages: "flow 'a' on host1"
  Buffer buffer;
  std::vector<PeerLink> links;
  Mr mr;
  Cq* cq = nullptr;
  std::array<WorkCompletion, 16> completions{};

  /// `length` bytes of the buffer.
  [[nodiscard]] Sge entry(std::uint64_t offset, std::uint32_t length) const {
    return {length, mr.key, mr.address + offset};
  }
};

constexpr std::uint64_t work_id(std::uint32_t lane, std::uint32_t detail) {
  return std::uint64_t{lane} << 32U | detail;
}
constexpr std::uint32_t lane_of(const WorkCompletion& done) {
  return static_cast<std::uint32_t>(done.wr_id >> 32U);
}
constexpr std::uint32_t detail_of(const WorkCompletion& done) {
  return static_cast<std::uint32_t>(done.wr_id);
}

/// The life of a flow of many members: they connect, wait for the start, and each run their part.
class Team : public FlowRunner {
 public:
  [[nodiscard]] const FlowSpec& spec() const final { return spec_; }
  [[nodiscard]] const std::vector<SizeResult>& results() const final { return results_; }
  [[nodiscard]] Progress progress() const final;
  [[nodiscard]] std::vector<ByteGauge> delivered() const final;
  [[nodiscard]] bool finished() const final { return threads_finished_ == threads_.size(); }
  [[nodiscard]] bool waiting_to_start() const final;
  [[nodiscard]] std::optional<std::uint32_t> find_qp(std::uint32_t host,
                                                     std::uint32_t number) const final;
  Barrier& done() final { return done_; }

  // For the members' threads. A request that is refused or fails throws sim::CheckFailure.

  Member& member(std::uint32_t index) { return members_[index]; }
  void post(Member& self, std::uint32_t lane, std::span<const SendRequest> requests) const;
  void post(Member& self, std::uint32_t lane, std::span<const ReceiveRequest> requests) const;
  /// Waits for completions, until `deadline` at most. They last until the next call.
  std::span<const WorkCompletion> poll(Member& self, sim::Cycle deadline, const char* what);

  Progress tally;
  std::uint64_t bytes_delivered = 0;

 protected:
  Team(FlowSpec spec, const FlowContext& context, std::uint32_t inline_bytes);

  /// Starts its thread. Members count from 0.
  void add_member(std::uint32_t host, const char* role, std::uint64_t buffer_bytes,
                  std::vector<PeerLink> links);
  /// For the destructor of the class whose code they run.
  void end_threads();
  void publish(SizeResult result);

  /// Posts a member's first receives, before the start.
  virtual void prepare(std::uint32_t index) = 0;
  virtual void run(std::uint32_t index) = 0;
  /// Once, when all have run.
  virtual void conclude() {}

 private:
  void work(std::uint32_t index);
  void create(Member& self);
  void connect(std::uint32_t index);
  [[nodiscard]] std::uint32_t first_psn(std::uint32_t index, std::uint32_t lane) const;
  [[nodiscard]] std::string name_of(const Member& self, std::uint32_t lane) const;
  void check(const Member& self, std::uint32_t lane, PostResult result) const;
  [[nodiscard]] sim::Cycle start_cycle() const;

  FlowSpec spec_;
  FlowContext context_;
  std::uint32_t inline_bytes_;
  std::uint64_t psn_seed_;
  Barrier exchange_;
  Barrier done_;
  std::deque<Member> members_;
  std::unordered_map<std::uint64_t, std::uint32_t> qp_places_;  // by host and number
  std::vector<Thread*> threads_;
  std::size_t threads_finished_ = 0;
  std::vector<SizeResult> results_;
};

}  // namespace rnicsim::testbench
