#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/sim/ring.h"
#include "testbench/workloads/endpoint.h"
#include "testbench/workloads/request_source.h"

namespace rnicsim::testbench {

/// One thread of a flow that is scheduled(): it posts its requests as they fall due and as its
/// window allows, every one signalled, and serves the peer's sends and RPCs.
class TrafficWorker {
 public:
  /// The requests of one of an end's threads.
  static RequestSource source_of(const Endpoint& end, std::uint32_t thread);

  /// Made on its thread, once the QPs exist.
  TrafficWorker(Endpoint& self, const Endpoint& peer, Round& round, std::uint32_t index);

  /// Posts the first receives.
  void prepare();
  void run();

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Lane {
    std::uint32_t in_flight = 0;  // requests in its send queue
    std::uint32_t receives_to_post = 0;
    std::uint32_t atomics = 0;
    std::uint32_t oldest_call = kNone;  // a list of the slots of RPCs without an answer
    std::uint32_t newest_call = kNone;
  };
  struct Slot {
    WorkRequest request;
    sim::Cycle start = 0;
    sim::Cycle posted = 0;
    std::uint32_t next_call = kNone;
    std::uint32_t completions_left = 0;
  };

  Lane& lane_of(std::uint32_t qp) { return lanes_[qp / self_.workers]; }
  [[nodiscard]] std::uint32_t cq_of(std::uint32_t qp) const;
  void count_receives();
  void post_receive(std::uint32_t qp);

  [[nodiscard]] bool has_room_for(const WorkRequest& request);
  void post(const WorkRequest& request, sim::Cycle start);
  void post_answers();
  void submit(const WorkRequest& request, std::uint32_t slot);
  void describe_fetch(const WorkRequest& request, std::uint32_t slot, SendRequest& send,
                      Sge& entry);
  void describe_push(const WorkRequest& request, std::uint32_t slot, SendRequest& send, Sge& entry);

  void await_on(std::uint32_t qp, std::uint64_t completions);
  void await_completions(sim::Cycle deadline);
  void completed(const WorkCompletion& completion);
  void received(std::uint32_t qp, const WorkCompletion& completion);
  void measure(const Slot& slot);
  void release(std::uint32_t slot);

  Endpoint& self_;
  const Endpoint& peer_;
  const FlowSpec& spec_;
  Round& round_;
  Thread& thread_;
  std::uint32_t index_;
  std::uint32_t depth_;
  std::uint32_t inline_bytes_;
  std::uint32_t answer_bytes_;
  sim::Random places_;

  std::vector<Lane> lanes_;
  std::vector<Slot> slots_;
  std::uint32_t first_slot_ = 0;  // among the end's
  std::vector<std::uint32_t> free_slots_;
  sim::Ring<std::uint32_t> unanswered_;  // the QPs of RPCs that have come
  std::vector<std::uint64_t> awaited_;   // completions, for each of its CQs
  std::vector<Cq*> busy_cqs_;
  std::uint64_t unfinished_ = 0;  // the sum of awaited_
  std::array<WorkCompletion, 16> completions_{};
};

}  // namespace rnicsim::testbench
