#pragma once

#include <cstdint>

#include "model/protocol/key_wqe.h"
#include "model/protocol/wqe.h"
#include "model/sim/task.h"
#include "model/translation/translation.h"
#include "pcie/dma_channel.h"

namespace rnicsim {

/// One engine's only way to registered memory. It checks key, domain, rights and bounds, translates
/// page by page, and queues the DMA. The last key and line of pages stay latched until release(),
/// so a run of packets in one region needs no lookups; a key that is revoked fails at once even so.
class MemoryPort {
 public:
  using Direction = pcie::DmaRequest::Kind;

  /// What to move. `data` may be empty, and must outlive the call.
  struct Transfer {
    Direction direction;
    std::uint32_t offset;  // of `data` in the range or message
    const sim::Slice& data;
    sim::Countdown* done = nullptr;
  };

  /// `qp` is the engine's hold on the QP that it works for. Once firmware has reset or destroyed
  /// that QP, every access is refused.
  MemoryPort(sim::Engine& engine, const LineHandle& qp, Translation& translation,
             pcie::DmaChannel& dma)
      : engine_(engine), qp_(qp), translation_(translation), dma_(dma) {}

  /// Checks all of `range`, and only then queues the transfer. An empty range is not checked.
  /// False if access is refused.
  sim::Task<bool> move(const Accessor& who, const protocol::DataSegment& range,
                       const Transfer& transfer);
  /// The same within the message that a WQE's segments make up.
  sim::Task<bool> move(const Accessor& who, const protocol::SendWqe& wqe, const Transfer& transfer);
  sim::Task<bool> move(Accessor who, const protocol::ReceiveWqe& wqe, Transfer transfer);

  /// Checks every segment of a WQE, and moves nothing.
  sim::Task<bool> check(Accessor who, const protocol::SendWqe& wqe);

  /// Registers, binds or invalidates a key, in key_changes.cpp. False if that is refused. A
  /// peer that asks has remote `rights`.
  sim::Task<bool> change_key(Accessor who, protocol::KeyChange change);

  void release() {
    key_.release();
    parent_.release();
    pages_.release();
  }

 private:
  struct Verdict {
    const rnic_key_context* region = nullptr;  // null if the access is refused
    sim::Counter* cause = nullptr;
  };
  struct Piece {
    CacheKey line;  // of pages
    std::uint32_t entry = 0;
    std::uint32_t first = 0;  // in the transfer
    std::uint32_t bytes = 0;
    std::uint64_t in_page = 0;
  };

  [[nodiscard]] bool is_alive(const Accessor& who) const {
    return qp_.read<rnic_qp_context>().config.generation == who.generation;
  }
  /// Starts a lookup, unless the key is latched. False for an index beyond the table.
  bool look_up(LineHandle& handle, std::uint16_t function, std::uint32_t key);
  [[nodiscard]] Verdict judge(const Accessor& who, const protocol::DataSegment& range) const;
  /// The region behind the latched key, or null if the access is not allowed, which it counts.
  const rnic_key_context* region_for(const Accessor& who, const protocol::DataSegment& range);
  /// The part of a transfer, from byte `moved` on, that lies in one page.
  [[nodiscard]] Piece piece_of(const Accessor& who, const protocol::DataSegment& range,
                               const rnic_key_context& region, const Transfer& transfer,
                               std::uint32_t moved) const;
  void submit(const Accessor& who, const Transfer& transfer, const Piece& piece);
  /// move() for the usual case: one page, with all that it needs at hand. Otherwise false.
  bool move_at_once(const Accessor& who, const protocol::DataSegment& range,
                    const Transfer& transfer);
  sim::Task<bool> move_in_steps(Accessor who, protocol::DataSegment range, Transfer transfer);
  sim::Task<bool> gather(Accessor who, const protocol::SendWqe& wqe, Transfer transfer);

  sim::Engine& engine_;
  const LineHandle& qp_;
  Translation& translation_;
  pcie::DmaChannel& dma_;
  LineHandle key_;
  LineHandle parent_;  // the region of a window
  LineHandle pages_;
};

}  // namespace rnicsim
