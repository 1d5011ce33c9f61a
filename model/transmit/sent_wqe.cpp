#include "model/transmit/sent_wqe.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "model/protocol/rc_segments.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/qp_supervisor.h"
#include "model/transmit/recovery_table.h"

namespace rnicsim {

using protocol::Psn;

sim::Task<> SentWqe::load(std::uint16_t function, std::uint32_t qpn, std::uint16_t position) {
  using Block = std::array<std::uint8_t, protocol::kWqeBlockBytes>;
  const rnic_qp_context& qp = context();
  const std::uint16_t posted = scheduler_.producer(qpn) - position;
  generation_ = qp.config.generation;
  wqe_.reset();
  blocks_ = 0;
  for (std::uint32_t blocks = 1; blocks_ < blocks && alive(); ++position) {
    const std::uint64_t in_ring = position & ((1U << qp.config.log_sq_blocks) - 1);
    cache_.acquire(block_, sent_wqe_key(function, qpn, qp, position),
                   qp.config.sq_address + in_ring * sizeof(Block), sizeof(Block));
    co_await engine_.finish("a sent WQE", block_.ready());
    block_.ready().take_failure();  // a block of zeros is a malformed WQE
    const std::size_t filled = blocks_++ * sizeof(Block);
    if (bytes_.size() == filled) bytes_.resize(filled + sizeof(Block));
    std::memcpy(&bytes_[filled], &block_.read<Block>(), sizeof(Block));
    block_.release();
    blocks = std::min<std::uint32_t>(
        posted, protocol::wqe_blocks(protocol::decode_wqe_doorbell(bytes_.data()).ds));
  }
  if (alive()) wqe_ = view_wqe(qp, std::span(bytes_).first(blocks_ * sizeof(Block)));
}

sim::Task<bool> SentWqe::find(std::uint16_t function, std::uint32_t qpn, Psn psn) {
  const rnic_requester_state& state = context().requester;
  if (!alive()) wqe_.reset();
  // WQEs can complete during each wait, and the host then uses their blocks again.
  while (is_outstanding(state, psn)) {
    const Psn oldest(state.oldest_wqe_psn);
    const std::uint16_t posted = scheduler_.producer(qpn) - state.oldest_wqe;
    const std::uint16_t behind_oldest = place_.position - state.oldest_wqe;
    if (!wqe_ || behind_oldest >= posted ||
        psns_between(oldest, place_.psn) > psns_between(oldest, psn)) {
      place_ = {state.oldest_wqe, state.oldest_receive, oldest};
    } else {
      if (!wqe_->ok()) break;
      const std::uint32_t psns = protocol::psns_of(*wqe_, mtu_of(context()));
      if (psns_between(place_.psn, psn) < psns) co_return true;
      if (behind_oldest + blocks() >= posted) break;
      place_.position += blocks();
      place_.receive += takes_receive(wqe_->opcode()) ? 1 : 0;
      place_.psn += psns;
    }
    co_await load(function, qpn, place_.position);
    if (!wqe_) break;
  }
  co_return false;
}

}  // namespace rnicsim
