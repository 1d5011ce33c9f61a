#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/cache/context_cache.h"
#include "model/protocol/psn.h"
#include "model/protocol/wqe.h"
#include "model/registers/contexts.h"
#include "model/scheduler/scheduler.h"
#include "model/sim/task.h"

namespace rnicsim {

/// Where a WQE stands in its QP's sequences.
struct WqePlace {
  std::uint16_t position = 0;
  std::uint16_t receive = 0;  ///< the peer's receives that earlier WQEs take; selective only
  protocol::Psn psn;
};

/// An engine's copy of a WQE that was sent and has not completed, from a cache or from the ring.
class SentWqe {
 public:
  /// `qp` is the engine's hold on the QP that it works for.
  SentWqe(sim::Engine& engine, const LineHandle& qp, ContextCache& cache, Scheduler& scheduler)
      : engine_(engine), qp_(qp), cache_(cache), scheduler_(scheduler) {}

  /// Leaves it empty if firmware resets the QP meanwhile.
  sim::Task<> load(std::uint16_t function, std::uint32_t qpn, std::uint16_t position);
  /// Walks to the WQE that `psn` belongs to, from the one it has or else from the oldest. False if
  /// that PSN is not outstanding.
  sim::Task<bool> find(std::uint16_t function, std::uint32_t qpn, protocol::Psn psn);

  explicit operator bool() const { return wqe_.has_value(); }
  const protocol::SendWqe& operator*() const { return *wqe_; }
  const protocol::SendWqe* operator->() const { return &*wqe_; }
  /// In the ring, even if it is malformed.
  [[nodiscard]] std::uint32_t blocks() const { return blocks_; }
  /// After find().
  [[nodiscard]] const WqePlace& place() const { return place_; }
  void reset() { wqe_.reset(); }

 private:
  [[nodiscard]] const rnic_qp_context& context() const { return qp_.read<rnic_qp_context>(); }
  [[nodiscard]] bool alive() const {
    return context().config.generation == generation_ && context().config.state != RNIC_QP_RESET;
  }

  sim::Engine& engine_;
  const LineHandle& qp_;
  ContextCache& cache_;
  Scheduler& scheduler_;
  std::uint32_t generation_ = 0;
  WqePlace place_;
  LineHandle block_;
  std::uint32_t blocks_ = 0;
  std::vector<std::uint8_t> bytes_;       // the blocks; it never shrinks
  std::optional<protocol::SendWqe> wqe_;  // over bytes_
};

/// Whether the message of a WQE takes a receive at the responder.
constexpr bool takes_receive(protocol::WqeOpcode opcode) {
  return opcode == protocol::WqeOpcode::Send || opcode == protocol::WqeOpcode::SendInvalidate ||
         protocol::has_immediate(opcode);
}

}  // namespace rnicsim
