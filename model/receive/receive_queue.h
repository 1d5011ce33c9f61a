#pragma once

#include <cstdint>
#include <optional>

#include "model/receive/held_qp.h"

namespace rnicsim {

/// Where the held QP's messages go: its own ring of receives, or a shared receive queue. Posting a
/// receive rings no doorbell, so the doorbell record is read whenever the known ones are used up.
/// WQEs come through a cache, ahead of their use.
class ReceiveQueue {
 public:
  static constexpr std::uint32_t kLineBytes = 256;

  explicit ReceiveQueue(HeldQp& qp) : qp_(qp) {}

  /// Whether the QP has a receive for its next message. One from an SRQ is the QP's from now on.
  sim::Task<bool> claim() { return is_shared() ? claim_shared() : claim_own(); }
  /// The same for that message and `ahead` more. The QP must have a tracker.
  sim::Task<bool> claim_ahead(std::uint32_t ahead) {
    return is_shared() ? claim_shared_ahead(ahead) : claim_own(ahead);
  }
  /// Writes `data` into such a receive, `offset` bytes in. Anything but None is why it did not.
  sim::Task<protocol::CqeSyndrome> place(std::uint32_t offset, const sim::Slice& data,
                                         std::uint32_t ahead = 0);
  sim::Task<> complete(protocol::Cqe cqe);
  sim::Task<> fail(protocol::CqeSyndrome syndrome);
  sim::Task<> flush();

  void release() {
    line_.release();
    srq_.release();
  }

 private:
  /// A cache line, and where one WQE lies in it.
  struct Place {
    CacheKey key;
    std::uint64_t address = 0;
    std::uint32_t line_bytes = 0;
    std::uint32_t wqe_offset = 0;
    std::uint32_t wqe_bytes = 0;
  };

  [[nodiscard]] bool is_shared() { return qp_.context().config.has_srq != 0; }
  /// How many receives the doorbell record at `address` has beyond `consumer`, read after the wait.
  sim::Task<std::uint32_t> read_posted(std::uint64_t address, const std::uint32_t& consumer,
                                       std::uint32_t entries);
  sim::Task<bool> load(Place place);

  sim::Task<bool> claim_own(std::uint32_t ahead = 0);
  Place own_place(std::uint32_t counter);

  // In shared_receive_queue.cpp.
  sim::Task<bool> hold_srq();
  sim::Task<> refresh_srq();
  sim::Task<bool> claim_shared();
  sim::Task<bool> claim_shared_ahead(std::uint32_t ahead);
  sim::Task<bool> take_shared(std::uint32_t& counter, std::uint16_t& index, std::uint8_t& taken);
  void use_next_shared();
  void prefetch_shared();
  Place shared_place(std::uint32_t counter, std::uint16_t index);

  HeldQp& qp_;
  LineHandle line_;
  LineHandle srq_;
  sim::Countdown record_read_;
};

}  // namespace rnicsim
