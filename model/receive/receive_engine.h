#pragma once

#include <cstdint>

#include "model/receive/completer.h"
#include "model/receive/datagrams.h"
#include "model/receive/receive_params.h"
#include "model/receive/responder.h"

namespace rnicsim {

/// A RoCE packet, a plain Ethernet frame or an event, for one QP.
struct ReceiveJob {
  enum class Kind : std::uint8_t { kPacket, kFrame, kEvent };

  Kind kind = Kind::kPacket;
  bool holds_slot = false;  // of the copies of a multicast packet, only one does
  std::uint32_t qpn = 0;
  QpEvent event;
  protocol::PacketHeaders headers;
  sim::Slice payload;
};

class Receiver;

/// Works through the jobs of one QP, in order, and lets go of the QP when it has none left.
class ReceiveEngine final : public sim::Engine {
 public:
  ReceiveEngine(Receiver& receiver, std::uint32_t number);
  ~ReceiveEngine() override { halt(); }

  [[nodiscard]] std::uint32_t qpn() const { return qp_.qpn; }
  /// For an idle engine, or one that works on the job's QP.
  void give(ReceiveJob& job);
  [[nodiscard]] bool busy() const { return !jobs_.empty(); }

 private:
  sim::Task<> run() override;
  bool admit(const ReceiveJob& job);
  sim::Task<> on_packet(const ReceiveJob& job);
  sim::Task<> on_congestion(const protocol::PacketHeaders& headers);
  sim::Task<> report_delivery(const ReceiveJob& job, protocol::Psn arrived_before);
  sim::Task<> on_event(QpEvent event);
  void return_tracker();
  void finish_job();

  Receiver& unit_;
  std::uint32_t number_;
  sim::Ring<ReceiveJob*> jobs_;
  std::uint32_t unanswered_ = 0;  // packets since an ACK became owed
  sim::Cycle next_job_ = 0;
  Dcqcn::Call congestion_;
  HeldQp qp_;
  ReceiveQueue receives_{qp_};
  Responder responder_{qp_, receives_};
  Datagrams datagrams_{qp_, receives_};
  Completer completer_{qp_};
};

}  // namespace rnicsim
