#pragma once

#include <cstdint>
#include <vector>

#include "model/cache/context_cache.h"
#include "model/protocol/wqe.h"
#include "model/registers/contexts.h"
#include "pcie/doorbells.h"

namespace rnicsim {

/// Starts fetching what a send doorbell foretells, for each cache whose `prefetch` is set.
class DoorbellPrefetcher {
 public:
  void connect(ContextCache& qps, ContextCache& cqs, ContextCache& keys) {
    if (qps.params().prefetch) qps_ = &qps;
    if (cqs.params().prefetch) cqs_ = &cqs;
    if (keys.params().prefetch) keys_ = &keys;
  }

  void configure(std::uint32_t qpn, const rnic_qp_config& config) {
    if (cqs_ == nullptr && keys_ == nullptr) return;
    if (qpn >= hints_.size()) hints_.resize(std::size_t{qpn} + 1);
    hints_[qpn] = {config.send_cq, config.transport == RNIC_TRANSPORT_UD};
  }

  /// The doorbell is for a QP that has been configured.
  void ring(const pcie::SendDoorbell& doorbell) {
    if (qps_ != nullptr) qps_->prefetch(doorbell.function, doorbell.queue);
    if (cqs_ != nullptr) fetch(*cqs_, doorbell.function, hints_[doorbell.queue].send_cq);
    if (keys_ != nullptr && doorbell.pushed.length != 0) fetch_key(doorbell);
  }

 private:
  struct Hint {
    std::uint32_t send_cq = 0;
    bool datagram = false;
  };

  static void fetch(ContextCache& cache, std::uint16_t function, std::uint32_t index) {
    if (cache.in_table(index)) cache.prefetch(function, index);
  }
  void fetch_key(const pcie::SendDoorbell& doorbell) {
    const protocol::SendWqe wqe(doorbell.pushed.bytes(), hints_[doorbell.queue].datagram);
    if (!wqe.ok() || wqe.segment_count() == 0) return;
    const protocol::SendSegment first = wqe.segment_at(wqe.first_segment());
    if (first.inline_data == nullptr) fetch(*keys_, doorbell.function, first.lkey >> 8U);
  }

  ContextCache* qps_ = nullptr;
  ContextCache* cqs_ = nullptr;
  ContextCache* keys_ = nullptr;
  std::vector<Hint> hints_;
};

}  // namespace rnicsim
