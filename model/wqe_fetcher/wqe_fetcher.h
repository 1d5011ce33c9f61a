#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "model/protocol/wqe.h"
#include "model/sim/block.h"
#include "model/sim/pool.h"
#include "model/wqe_fetcher/fetch_planner.h"
#include "model/wqe_fetcher/wqe_fetcher_params.h"
#include "pcie/dma_channel.h"

namespace rnicsim {

/// Where a send queue's ring is.
struct SendRing {
  std::uint16_t function = 0;
  std::uint32_t qpn = 0;
  std::uint64_t address = 0;
  std::uint32_t blocks = 0;  // a power of two
};

/// Brings send WQEs on chip, in batches and ahead of use, for each of up to 64 send engines. A WQE
/// that was pushed through the BAR needs no read. See docs/blocks/wqe_fetcher.md.
class WqeFetcher : public sim::Block {
 public:
  /// From the cycle of a decision until it is acted on.
  static constexpr sim::Cycle kLatency = 4;

  WqeFetcher(const sc_core::sc_module_name& name, sim::Clock& clock, const WqeFetcherParams& params,
             std::uint32_t slots, pcie::DmaChannel& dma, sim::CreditPool& push_buffers);

  /// Keeps a pushed WQE, and its push buffer, until its QP's next turn ends.
  void offer(std::uint32_t qpn, std::uint16_t position, sim::Slice wqe);

  void withdraw_pushes(std::uint32_t qpn) {
    tell({.kind = FetchCommand::Kind::kWithdraw, .qpn = qpn});
  }

  /// Starts reading a ring at `position`, for `reader`.
  void open(std::uint32_t slot, sim::Process& reader, const SendRing& ring, std::uint16_t position);
  /// The next WQE of the ring, which is posted up to `producer`; it stays valid until the next
  /// call. If it is not there yet the span is empty and the reader is woken when it is. A WQE that
  /// cannot be read is one block of zeros, and one that runs past `producer` is cut short there.
  std::span<const std::uint8_t> next(std::uint32_t slot, std::uint16_t producer);
  /// Forgets what the slot has read ahead, and what was pushed for `qpn`.
  void close(std::uint32_t slot, std::uint32_t qpn);

  /// From now on commands go to `planner`, such as RTL, which answers through act_on().
  void divert(std::function<void(const FetchCommand&)> planner) { detour_ = std::move(planner); }
  /// `due` is in the future, and later than that of the last decision.
  void act_on(const FetchDecision& decision, sim::Cycle due);

 private:
  struct Batch {
    sim::Slice bytes;
    std::uint32_t used = 0;
    sim::Countdown done;
  };
  struct Slot {
    sim::Process* reader = nullptr;
    FetchCommand news;  // what the planner has not been told
    std::uint16_t turn = 0;
    std::uint16_t requested = 0;  // ring positions
    std::uint16_t consumed = 0;
    sim::Ring<Batch*> batches;
    std::uint32_t assembled = 0;  // bytes of `wqe`
    std::vector<std::uint8_t> wqe;
  };
  struct Due {
    FetchDecision decision;
    sim::Cycle cycle = 0;
  };

  void tell(const FetchCommand& command);
  bool take_block(Slot& slot);
  Batch& add_batch(const FetchDecision& decision, sim::Slice bytes);
  void read_ring(const FetchDecision& decision);
  void free_push(const FetchDecision& decision);
  void step() override;
  void report(sim::Report& report) const override;

  pcie::DmaChannel& dma_;
  sim::CreditPool& push_buffers_;
  FetchPlanner planner_;
  std::function<void(const FetchCommand&)> detour_;
  sim::Cycle port_free_ = 0;
  sim::Ring<Due> decisions_;
  std::vector<Slot> slots_;
  std::vector<sim::Slice> pushes_;  // by buffer
  std::vector<std::uint16_t> spare_buffers_;
  sim::Pool<Batch> batches_;
  sim::Ring<Batch*> abandoned_;  // their reads are still in flight

  sim::Counter wqes_{*this, "wqes", "WQEs handed to send engines"};
  sim::Counter reads_{*this, "reads", "DMA reads of send queues"};
  sim::Counter blocks_read_{*this, "blocks_read", "64-byte blocks that those reads fetched"};
  sim::Counter blocks_discarded_{*this, "blocks_discarded", "blocks unused when a turn ended"};
  sim::Counter pushes_used_{*this, "pushes_used", "pushed WQEs that saved a read"};
  sim::Counter pushes_dropped_{*this, "pushes_dropped", "pushed WQEs that were read again instead"};
};

}  // namespace rnicsim
