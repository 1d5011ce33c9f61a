#pragma once

#include <algorithm>
#include <vector>

#include "model/protocol/aeth.h"
#include "model/protocol/rc_rules.h"
#include "model/registers/contexts.h"
#include "model/sim/timer_table.h"
#include "model/transmit/recovery_params.h"

namespace rnicsim {

/// One timer for each QP, which runs out either its ACK timeout or the wait after an RNR NAK.
/// Selective recovery has two more.
class RetryTimers : private sim::TimerTable {
 public:
  RetryTimers(sim::Process& owner, const RecoveryParams& params)
      : TimerTable(owner),
        probes(owner),
        reviews(owner),
        clock_(owner.clock()),
        patience_(clock_.at_or_after(params.patience_ns() * sim::kNanosecond) - 1),
        silence_(params.selective() ? clock_.at_or_after(params.probe_ns * sim::kNanosecond) : 0) {}

  using TimerTable::armed;
  using TimerTable::expired;

  bool any_may_be_due() { return may_be_due() || probes.may_be_due() || reviews.may_be_due(); }

  void stop(std::uint32_t qpn) {
    disarm(qpn);
    probes.disarm(qpn);
    if (qpn < waiting_.size()) waiting_[qpn] = 0;
  }
  /// QPs that wait for a response, with a timeout or without. It scans, so it is for reports only.
  [[nodiscard]] std::size_t waiting() const {
    return std::count(waiting_.begin(), waiting_.end(), 1);
  }

  void start_ack_timeout(std::uint32_t qpn, const rnic_qp_context& qp) {
    if (qpn >= waiting_.size()) waiting_.resize(std::size_t{qpn} + 1);
    waiting_[qpn] = 1;
    if (silence_ != 0) start_probe(qpn, 0);
    if (qp.config.ack_timeout == 0) return;
    start(qpn, protocol::ack_timeout_ns(qp.config.ack_timeout) * sim::kNanosecond);
  }
  void start_rnr_wait(std::uint32_t qpn, std::uint8_t timer_code) {
    start(qpn, protocol::kRnrTimerMicroseconds.at(timer_code) * sim::kMicrosecond);
  }

  void start_probe(std::uint32_t qpn, unsigned doublings) {
    probes.arm(qpn, clock_.now() + (silence_ << doublings));
  }
  /// How long a packet that was overtaken is waited for.
  [[nodiscard]] sim::Cycle patience() const { return patience_; }

  sim::TimerTable probes;
  sim::TimerTable reviews;

 private:
  void start(std::uint32_t qpn, sim::Time duration) {
    arm(qpn, clock_.now() + clock_.at_or_after(duration));
  }

  const sim::Clock& clock_;
  sim::Cycle patience_;
  sim::Cycle silence_;
  std::vector<std::uint8_t> waiting_;
};

}  // namespace rnicsim
