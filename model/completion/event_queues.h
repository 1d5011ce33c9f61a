#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/completion/dma_outbox.h"
#include "model/protocol/cqe.h"
#include "model/registers/completion_contexts.h"
#include "model/sim/block.h"
#include "pcie/doorbells.h"

namespace rnicsim {

/// The event queues of a CompletionUnit. An armed EQ raises one interrupt, behind its next EQE.
class EventQueues {
 public:
  EventQueues(sim::Block& block, DmaOutbox& outbox) : block_(block), outbox_(outbox) {}

  /// For the control block: replaces a context of `context.function`, which has RNIC_MAX_EQS.
  void load(std::uint32_t number, const rnic_eq_context& context);
  /// One bit for each EQ of the function that has lost an event.
  [[nodiscard]] std::uint32_t overflowed(std::uint16_t function = 0) const;

 private:
  friend class CompletionUnit;

  void write(std::uint16_t function, std::uint32_t number, protocol::Eqe event);
  void write_asynchronous(std::uint16_t function, const protocol::Eqe& event);
  /// False if the doorbell is not that of one of its function's EQs.
  bool ring(const pcie::EventDoorbell& doorbell);
  rnic_eq_context* find(std::uint16_t function, std::uint32_t number);
  void interrupt_if_due(rnic_eq_context& eq);

  sim::Block& block_;
  DmaOutbox& outbox_;
  std::vector<std::array<rnic_eq_context, RNIC_MAX_EQS>> queues_;  // by function

  sim::Counter eqes_{block_, "eqes", "event queue entries written"};
  sim::Counter interrupts_{block_, "interrupts", "MSI-X interrupts requested"};
  sim::Counter overflows_{block_, "eq_overflows", "events lost because their EQ was full"};
  sim::Counter unrouted_{block_, "unrouted_events", "events lost because they had no EQ"};
};

}  // namespace rnicsim
