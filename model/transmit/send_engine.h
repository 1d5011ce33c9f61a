#pragma once

#include <cstdint>
#include <optional>

#include "model/cache/context_cache.h"
#include "model/protocol/cqe.h"
#include "model/protocol/rc_segments.h"
#include "model/scheduler/scheduler.h"
#include "model/sim/task.h"
#include "model/translation/memory_port.h"
#include "model/transmit/sent_wqe.h"
#include "model/transmit/transmit_queue.h"

namespace rnicsim {

class Transmitter;

/// Serves one QP at a time, for a turn: cuts its WQEs and the READs that it must answer into
/// packets, starts the reads of their payload, and queues them without waiting for it.
class SendEngine final : public sim::Engine, public TurnTaker {
 public:
  SendEngine(Transmitter& transmitter, std::uint32_t number);
  ~SendEngine() override { halt(); }

  void start_turn(std::uint16_t function, std::uint32_t qpn) override;
  void nudge() override { wake_next(); }
  [[nodiscard]] bool busy() const { return in_turn_; }

 private:
  enum class Action : std::uint8_t {
    kWait,
    kFence,
    kLocal,
    kRequest,
    kRespond,
    kAcknowledge,
    kResend,
    kRepair,
    kEnd,
    kYield
  };
  enum class Queue : std::uint8_t { kEmpty, kFetching, kBlocked, kReady };
  /// Some packets of a WQE.
  struct Packets {
    std::uint32_t index = 0;
    std::uint32_t count = 0;
  };

  rnic_qp_context& qp() { return context_.modify<rnic_qp_context>(); }
  [[nodiscard]] QpEvent event(QpEvent::Kind kind) const;

  [[nodiscard]] Accessor accessor(std::uint8_t rights) {
    return {function_, qp().config.pd, qpn_, generation_, rights};
  }

  sim::Task<> run() override;
  Action choose();
  Action wait_for(const char* what);
  Action pace(Action action);
  void end_turn(bool has_more);
  sim::CreditPool& charge(OutgoingPacket& packet);

  // The requester's queue, in send_queue.cpp.
  Queue poll_send_queue();
  [[nodiscard]] bool may_start_packet();
  bool load_wqe();
  protocol::CqeSyndrome check_wqe();
  bool must_wait_for_responses();
  [[nodiscard]] bool rewound();
  sim::Task<> fence();
  sim::Task<> execute_locally();
  void finish_wqe();
  void fail_wqe(std::uint16_t position, protocol::CqeSyndrome syndrome);

  // Its packets, in send_requests.cpp.
  sim::Task<> send_request();
  std::uint32_t describe_request(OutgoingPacket& packet, const protocol::SendWqe& wqe,
                                 WqePlace place, std::uint32_t index);
  void describe_selective(protocol::PacketHeaders& headers, const protocol::SendWqe& wqe,
                          WqePlace place, std::uint32_t index);
  void address_datagram(protocol::PacketHeaders& headers);
  void commit_request(const protocol::PacketHeaders& headers, std::uint32_t psns, bool last);

  // The responder, in send_responses.cpp.
  bool owes_response();
  sim::Task<> send_response();
  void refuse_response(unsigned slot, protocol::Psn psn);
  void describe_response(OutgoingPacket& packet, const rnic_read_entry& read, bool first,
                         protocol::Segment segment);
  sim::Task<> send_ack();

  // Selective recovery, in send_again.cpp.
  std::optional<Action> choose_recovery(Tracker& tracker);
  Packets plan_resend(Tracker& tracker, protocol::Psn psn);
  sim::Task<> resend();
  sim::Task<> send_again(Packets packets);
  sim::Task<> send_repair();

  Transmitter& unit_;
  RecoveryTable& recovery_;
  std::uint32_t number_;
  bool in_turn_ = false;
  std::uint16_t function_ = 0;
  std::uint32_t qpn_ = 0;
  std::uint32_t generation_ = 0;
  std::uint16_t rewinds_ = 0;
  bool fetching_ = false;
  bool fence_due_ = false;
  bool responded_last_ = false;
  std::uint64_t wire_bytes_ = 0;  // in this turn
  sim::Cycle next_packet_ = 0;
  const char* waiting_for_ = nullptr;
  std::optional<protocol::SendWqe> wqe_;
  LineHandle context_;
  LineHandle reads_;
  MemoryPort memory_;
  SentWqe lost_wqe_;
  std::uint32_t attempts_ = 0;  // moves each resend to another path
  sim::Countdown fenced_;
  Dcqcn::Call metered_;
};

}  // namespace rnicsim
