#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/sim/ring.h"
#include "testbench/workloads/endpoint.h"

namespace rnicsim::testbench {

/// perftest's loops, for the QPs that one thread serves.
class Worker {
 public:
  /// With this many signalled requests outstanding it polls before it posts, which bounds its CQ.
  static constexpr std::uint32_t kMaxSignalled = 16384;
  /// The most signalled requests that one QP can have outstanding.
  static std::uint32_t signal_slots(const FlowSpec& spec) {
    return sim::ceil_div(spec.send_depth(), spec.signal_interval()) + 1;
  }

  /// Made on its thread, once the QPs exist.
  Worker(Endpoint& self, const Endpoint& peer, Round& round, std::uint32_t index);

  /// Gets ready for the round's size.
  void begin();
  /// After a fault: save() sets the end's marks, and resume() goes on from them, with new queues.
  void save() const;
  void resume();
  /// After begin() or resume(): posts the first receives.
  void prepare();
  /// Returns when all its requests and receives have completed, or what is missing is lost.
  void run();

 private:
  /// One QP's progress through the round, in messages.
  struct Lane {
    Qp* qp = nullptr;
    std::uint32_t index = 0;  // among the flow's QPs
    std::uint32_t posted = 0;
    std::uint32_t completed = 0;
    std::uint32_t receives_posted = 0;
    std::uint32_t received = 0;
    bool ready = false;  // it is in ready_
  };

  struct Pieces {
    std::uint32_t total = 0;
    std::uint32_t each = 0;
    std::uint64_t pitch = 0;
  };

  /// Writes the pieces to `list`.
  static std::span<const Sge> cut(const Pieces& pieces, const Mr& mr, std::uint64_t offset,
                                  Sge* list);
  static std::uint32_t immediate_of(std::uint32_t qp, std::uint32_t message);
  /// The reverse.
  static std::uint32_t message_of(std::uint32_t qp, std::uint32_t immediate);

  void take_queues();
  void stream();
  void post_ready_lanes();
  void ping(Lane& lane);
  void pong(Lane& lane);
  void await_request(const Lane& lane);
  /// False if it has been lost.
  bool await_message(const Lane& lane, std::uint32_t count);

  [[nodiscard]] std::uint32_t next_batch(const Lane& lane) const;
  [[nodiscard]] bool peer_can_take(const Lane& lane, std::uint32_t count) const;
  void offer(Lane& lane);
  void post(Lane& lane, std::uint32_t count);
  void describe(const Lane& lane, std::uint32_t message, SendRequest& request, Sge* list) const;

  void post_first_receives(Lane& lane);
  void post_receive(Lane& lane);
  void post_slot(Lane& lane, std::uint32_t slot);
  void submit(const Lane& lane, const ReceiveRequest& request);

  // For rounds that are lossy.
  [[nodiscard]] std::uint32_t messages_in(const Lane& lane) const;
  /// False if nothing has come for so long that nothing is on its way.
  bool await_sign_of_life();
  /// The same, but true for as long as the peer is sending.
  bool may_get_more();

  bool drain();
  void await_completion();
  bool await_completion_until(sim::Cycle deadline);
  Lane& lane_of(const WorkCompletion& completion);
  void request_completed(Lane& lane, std::uint32_t message, const WorkCompletion& completion);
  void check_receive(const Lane& lane, const WorkCompletion& completion) const;
  /// `tag` is the receive's slot, or else its message.
  void receive_completed(Lane& lane, std::uint32_t tag, const WorkCompletion& completion);
  void check(const Lane& lane, std::uint32_t message, const char* what, std::uint64_t expected,
             std::uint64_t actual) const {
    if (expected != actual) fail(lane, message, what, expected, actual);
  }
  [[noreturn]] void fail(const Lane& lane, std::uint32_t message, const char* what,
                         std::uint64_t expected, std::uint64_t actual) const;
  [[noreturn]] void fail(const Lane& lane, std::uint32_t message, const std::string& cause) const;
  [[nodiscard]] std::string place(const Lane& lane, std::uint32_t message) const;

  [[nodiscard]] std::uint64_t wr_id(const Lane& lane, std::uint32_t message) const;
  sim::Cycle& post_time(const Lane& lane, std::uint32_t message);

  Endpoint& self_;
  const Endpoint& peer_;
  const FlowSpec& spec_;
  Round& round_;
  Thread& thread_;
  std::uint32_t index_;
  Cq* cq_ = nullptr;
  Srq* srq_ = nullptr;
  std::uint32_t messages_ = 0;
  std::uint32_t depth_;
  std::uint32_t signal_interval_;
  std::uint32_t signal_slots_;
  SendOpcode opcode_;

  std::vector<Lane> lanes_;
  sim::Ring<Lane*> ready_;  // those with room for their next batch
  std::vector<sim::Cycle> post_times_;
  std::vector<SendRequest> requests_;
  std::vector<Sge> lists_;
  std::array<Sge, kMaxReceiveSge> scatter_{};
  std::array<WorkCompletion, 16> completions_{};
  std::uint32_t signalled_ = 0;   // outstanding
  std::uint64_t unfinished_ = 0;  // requests and receives of the round
};

}  // namespace rnicsim::testbench
