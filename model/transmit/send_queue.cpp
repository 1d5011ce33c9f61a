// A send engine's place in the send queue: which WQE is next, whether it may go, and the WQEs that
// put nothing on the wire.
#include "model/functions/virtual_ports.h"
#include "model/protocol/rc_segments.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {

using protocol::CqeSyndrome;
using protocol::KeyChange;
using protocol::Psn;
using protocol::psns_between;
using protocol::WqeOpcode;

bool SendEngine::rewound() {
  return qp().config.generation != generation_ || qp().requester.rewinds != rewinds_;
}

bool SendEngine::may_start_packet() {
  const rnic_requester_state& state = qp().requester;
  const auto queued_before = [&](std::uint16_t position) -> std::uint16_t {
    return position - state.oldest_wqe;
  };
  if (state.failure != 0 && queued_before(state.next_wqe) >= queued_before(state.failed_wqe)) {
    return false;
  }
  const bool started = state.next_wqe != state.unsent_wqe || state.next_wqe_psn != state.unsent_psn;
  return state.rnr_waiting == 0 && state.flushing == 0 &&
         (qp().config.state == RNIC_QP_RTS || (qp().config.state == RNIC_QP_SQD && started));
}

SendEngine::Queue SendEngine::poll_send_queue() {
  if (qp().requester.next_wqe == unit_.ports_.scheduler.producer(qpn_) || !may_start_packet()) {
    return Queue::kEmpty;
  }
  if (!wqe_ && !load_wqe()) return may_start_packet() ? Queue::kFetching : Queue::kEmpty;
  if (!must_wait_for_responses()) return Queue::kReady;
  if (std::exchange(qp().requester.blocked, 1) == 0) ++unit_.blocked_;
  return Queue::kBlocked;
}

bool SendEngine::load_wqe() {
  const rnic_qp_context& context = qp();
  const std::uint16_t position = context.requester.next_wqe;
  WqeFetcher& fetcher = unit_.ports_.fetcher;
  if (!std::exchange(fetching_, true)) {
    fetcher.open(number_, *this,
                 {function_, qpn_, context.config.sq_address, 1U << context.config.log_sq_blocks},
                 position);
  }
  const protocol::Bytes bytes = fetcher.next(number_, unit_.ports_.scheduler.producer(qpn_));
  if (bytes.empty()) return false;

  for (std::uint32_t at = 0; at < bytes.size(); at += protocol::kWqeBlockBytes) {
    const std::uint16_t block = position + at / protocol::kWqeBlockBytes;
    unit_.ports_.sent_wqes.install(sent_wqe_key(function_, qpn_, context, block),
                                   bytes.subspan(at, protocol::kWqeBlockBytes));
  }
  wqe_ = view_wqe(context, bytes);
  fence_due_ = wqe_->fenced() && is_reliable(context);
  const CqeSyndrome syndrome = check_wqe();
  if (syndrome == CqeSyndrome::None) return true;
  ++unit_.bad_wqes_;
  fail_wqe(position, syndrome);
  return false;
}

CqeSyndrome SendEngine::check_wqe() {
  const rnic_qp_context& context = qp();
  const protocol::SendWqe& wqe = *wqe_;
  const WqeOpcode opcode = wqe.opcode();
  if (wqe.status() == protocol::WqeStatus::BadLength) return CqeSyndrome::LocalLength;
  if (!wqe.ok() || wqe.index() != context.requester.next_wqe || wqe.qpn() != qpn_) {
    return CqeSyndrome::LocalQpOperation;
  }
  bool possible = true;
  if (opcode == WqeOpcode::Umr) {
    possible = is_connected(context) && protocol::decode_key_wqe(wqe.bytes());
  } else if (opcode != WqeOpcode::Nop) {
    possible = protocol::request_opcode(transport_of(context), opcode, true, true) !=
                   protocol::Opcode::Invalid &&
               (!protocol::returns_data(opcode) || context.config.max_reads_out != 0);
  }
  if (!possible) return CqeSyndrome::LocalQpOperation;
  if (is_connected(context) || opcode == WqeOpcode::Nop) return CqeSyndrome::None;

  if (wqe.length() > mtu_of(context)) return CqeSyndrome::LocalLength;
  if (context.config.transport == RNIC_TRANSPORT_ETHERNET) {
    if (opcode != WqeOpcode::Send) return CqeSyndrome::LocalQpOperation;
    return wqe.length() < protocol::kEthernetHeaderBytes ? CqeSyndrome::LocalLength
                                                         : CqeSyndrome::None;
  }
  const std::size_t source = wqe.address().source_index;
  const bool ours =
      source < PortTables::kAddresses && tables_of(*unit_.port_, function_).addresses[source].valid;
  return ours ? CqeSyndrome::None : CqeSyndrome::LocalQpOperation;
}

bool SendEngine::must_wait_for_responses() {
  const rnic_requester_state& state = qp().requester;
  const WqeOpcode opcode = wqe_->opcode();
  if (wqe_->fenced() && state.reads_in_flight != 0) return true;
  const bool selective = recovery_.serves(qp());
  // Nothing else keeps its packets from being placed before those of earlier requests.
  if (selective && wqe_->fenced() && state.oldest_wqe != state.next_wqe) return true;
  if (state.lost_ahead != 0) return true;
  if (opcode == WqeOpcode::Umr) {
    // Earlier requests may yet be sent again, and would need the key as it is.
    return state.next_wqe == state.unsent_wqe && state.oldest_wqe != state.next_wqe &&
           protocol::decode_key_wqe(wqe_->bytes())->kind == KeyChange::Kind::Invalidate;
  }
  if (is_reliable(qp()) && unit_.ports_.dcqcn.window_full(qp())) return true;
  const bool returns_data = protocol::returns_data(opcode);
  if (returns_data && state.reads_in_flight >= qp().config.max_reads_out) return true;
  const Psn next(state.next_psn);
  if (selective &&
      psns_between(Psn(state.unacked_psn), next) >= recovery_.params().window_packets) {
    return true;
  }
  const Psn end =
      returns_data ? Psn(state.next_wqe_psn) + protocol::psns_of(*wqe_, mtu_of(qp())) : next + 1;
  return psns_between(Psn(state.unacked_psn), next) + psns_between(next, end) > Psn::kWindow;
}

/// What earlier READs fetched may still be queued in another DMA channel, and the fenced request
/// may be about to send those very bytes.
sim::Task<> SendEngine::fence() {
  pcie::DmaChannel& channel = unit_.ports_.received_payload;
  fence_due_ = false;
  co_await take("room in the DMA queue", channel.slots(), 1);
  channel.submit({pcie::DmaRequest::Kind::kFence, function_, 0, {}, &fenced_});
  co_await finish("earlier writes to reach the link", fenced_);
}

sim::Task<> SendEngine::execute_locally() {
  rnic_requester_state& state = qp().requester;
  const std::uint16_t position = state.next_wqe;
  // A key is changed once, however often go-back-N passes over its WQE.
  if (wqe_->opcode() == WqeOpcode::Umr && position == state.unsent_wqe) {
    const KeyChange change = *protocol::decode_key_wqe(wqe_->bytes());
    const bool changed = co_await memory_.change_key(accessor(0), change);
    if (qp().config.generation != generation_ || state.unsent_wqe != position) co_return;
    if (!changed) {
      const bool binds = change.kind == KeyChange::Kind::BindWindow;
      co_return fail_wqe(position,
                         binds ? CqeSyndrome::MemoryWindowBind : CqeSyndrome::LocalProtection);
    }
    state.unsent_wqe = position + wqe_->blocks();
  }
  if (!rewound()) finish_wqe();
  unit_.ports_.queue.supervisor().post(event(QpEvent::Kind::kRetire));
}

void SendEngine::finish_wqe() {
  rnic_requester_state& state = qp().requester;
  if (wqe_->has_inline()) ++unit_.inline_wqes_;
  const std::uint16_t next = state.next_wqe + wqe_->blocks();
  if (state.unsent_wqe == state.next_wqe) state.unsent_wqe = next;
  state.next_wqe = next;
  state.next_wqe_psn = state.next_psn;
  if (recovery_.serves(qp()) && takes_receive(wqe_->opcode())) ++state.next_receive;
  wqe_.reset();
}

void SendEngine::fail_wqe(std::uint16_t position, CqeSyndrome syndrome) {
  note_failure(qp().requester, position, syndrome);
  wqe_.reset();
  fetching_ = false;
  unit_.ports_.fetcher.close(number_, qpn_);
  unit_.ports_.queue.supervisor().post(event(QpEvent::Kind::kRetire));
}

}  // namespace rnicsim
