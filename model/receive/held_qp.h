#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "model/cache/context_cache.h"
#include "model/completion/completion_unit.h"
#include "model/dcqcn/dcqcn.h"
#include "model/protocol/cqe.h"
#include "model/receive/receive_counters.h"
#include "model/receive/retry_timers.h"
#include "model/registers/port_tables.h"
#include "model/scheduler/qp_view.h"
#include "model/scheduler/scheduler.h"
#include "model/sim/task.h"
#include "model/translation/memory_port.h"
#include "model/transmit/transmit_queue.h"

namespace rnicsim {

/// The blocks that receive engines work with.
struct ReceivePorts {
  Scheduler& scheduler;
  ContextCache& contexts;
  ContextCache& read_tables;
  ContextCache& sent_wqes;
  ContextCache& receive_wqes;
  ContextCache& srqs;

  Translation& translation;
  pcie::DmaChannel& payload;  // carries CQEs too, which keeps them behind their data
  pcie::DmaChannel& records;  // reads doorbell records
  CompletionUnit& completions;
  Dcqcn& dcqcn;
  TransmitQueue& transmit;
  const PortTables* port = nullptr;  // set by Receiver::connect()
};

/// The QP that a receive engine works on, with what its responder and completer both need.
struct HeldQp {
  rnic_qp_context& context() { return line.modify<rnic_qp_context>(); }
  /// False once firmware has reset or destroyed the QP, which it can do during any wait.
  [[nodiscard]] bool alive() const {
    const rnic_qp_config& config = line.read<rnic_qp_context>().config;
    return config.generation == generation && config.state != RNIC_QP_RESET;
  }
  /// Alive, and not in error.
  [[nodiscard]] bool working() const {
    return alive() && line.read<rnic_qp_context>().config.state != RNIC_QP_ERROR;
  }
  [[nodiscard]] bool requesting() const {
    return alive() && is_requesting(line.read<rnic_qp_context>());
  }
  [[nodiscard]] bool selective() const { return recovery.serves(line.read<rnic_qp_context>()); }
  [[nodiscard]] Accessor accessor(std::uint8_t rights) const {
    return {function, line.read<rnic_qp_context>().config.pd, qpn, generation, rights};
  }
  void raise(protocol::EventType event) { ports.completions.post_event(function, event, qpn); }
  /// To be awaited before each complete().
  auto completion_slot() {
    return engine.take("room in the completion unit", ports.completions.slots(), 1);
  }
  void complete(std::uint32_t cq, protocol::Cqe cqe) {
    if (!alive()) return ports.completions.slots().give(1, engine.now() + 1);
    cqe.qpn = qpn;
    ports.completions.post(function, cq, cqe);
  }

  sim::Engine& engine;
  const ReceivePorts& ports;
  ReceiveCounters& counters;
  RetryTimers& timers;
  std::deque<sim::CreditPool>& atomic_locks;
  LineHandle line;
  MemoryPort memory{engine, line, ports.translation, ports.payload};
  RecoveryTable& recovery = ports.transmit.recovery();
  std::uint16_t function = 0;
  std::uint32_t qpn = 0;
  std::uint32_t generation = 0;
  /// What the present job found lost, for congestion control.
  std::optional<protocol::FlowEvent::Kind> loss;
};

}  // namespace rnicsim
