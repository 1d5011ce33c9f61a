#include "model/receive/receive_queue.h"

#include <algorithm>

namespace rnicsim {

using protocol::CqeSyndrome;

sim::Task<std::uint32_t> ReceiveQueue::read_posted(std::uint64_t address,
                                                   const std::uint32_t& consumer,
                                                   std::uint32_t entries) {
  ++qp_.counters.record_reads;
  const sim::Slice record = qp_.engine.block().buffers().slice(sizeof(std::uint32_t));
  co_await qp_.engine.take("room in the DMA queue", qp_.ports.records.slots(), 1);
  qp_.ports.records.submit(
      {pcie::DmaRequest::Kind::kRead, qp_.function, address, record, &record_read_});
  co_await qp_.engine.finish("a doorbell record", record_read_);
  if (record_read_.take_failure()) co_return 0;
  // More than the ring holds is a record that is wrong, or one that other engines have overtaken.
  const std::uint16_t posted = protocol::load_be32(record.data()) - consumer;
  co_return posted <= entries ? posted : 0;
}

sim::Task<bool> ReceiveQueue::load(Place place) {
  qp_.ports.receive_wqes.acquire(line_, place.key, place.address, place.line_bytes);
  co_await qp_.engine.finish("a receive WQE", line_.ready());
  if (!line_.ready().take_failure()) co_return true;
  line_.release();
  co_return false;
}

ReceiveQueue::Place ReceiveQueue::own_place(std::uint32_t counter) {
  const rnic_qp_context& context = qp_.context();
  const unsigned shift = context.config.log_rq_stride;
  const std::uint32_t entries = 1U << context.config.log_rq_entries;
  const std::uint32_t per_line = std::min(entries, qp_.ports.receive_wqes.line_bytes() >> shift);
  const std::uint32_t first = counter & ~(per_line - 1);
  // The tag says how much of the line was posted, so a line that has grown since is read again.
  const std::uint32_t posted = std::min(per_line, context.responder.rq_producer - first);
  return {{qp_.function, qp_.qpn, first + posted, qp_.generation},
          context.config.rq_address + (std::uint64_t{first & (entries - 1)} << shift),
          posted << shift,
          (counter - first) << shift,
          1U << shift};
}

sim::Task<bool> ReceiveQueue::claim_own(std::uint32_t ahead) {
  rnic_responder_state& state = qp_.context().responder;
  const rnic_qp_config& config = qp_.context().config;
  if (state.rq_producer - state.rq_consumer <= ahead) {
    const std::uint32_t posted =
        co_await read_posted(config.doorbell_record + protocol::kQpRecordReceiveOffset,
                             state.rq_consumer, 1U << config.log_rq_entries);
    if (!qp_.alive()) co_return false;
    state.rq_producer = state.rq_consumer + std::max(posted, state.rq_producer - state.rq_consumer);
  }
  co_return state.rq_producer - state.rq_consumer > ahead;
}

sim::Task<CqeSyndrome> ReceiveQueue::place(std::uint32_t offset, const sim::Slice& data,
                                           std::uint32_t ahead) {
  if (data.length == 0) co_return CqeSyndrome::None;
  const rnic_responder_state& state = qp_.context().responder;
  Accessor who = qp_.accessor(RNIC_ACCESS_LOCAL_WRITE);
  Place wanted;
  if (is_shared()) {
    const bool held = co_await hold_srq();
    if (!held) co_return CqeSyndrome::LocalProtection;
    who.pd = srq_.read<rnic_srq_context>().pd;
    Tracker::SharedReceive receive{state.srq_counter, state.srq_index};
    if (ahead != 0) receive = qp_.recovery.find(qp_.qpn)->receives[ahead - 1];
    wanted = shared_place(receive.counter, receive.index);
  } else {
    wanted = own_place(state.rq_consumer + ahead);
    if (wanted.wqe_offset == 0 && wanted.key.part != state.rq_producer &&
        qp_.ports.receive_wqes.params().prefetch) {
      const Place next = own_place(wanted.key.part);
      qp_.ports.receive_wqes.prefetch(next.key, next.address, next.line_bytes);
    }
  }
  bool readable = line_.holds(wanted.key);
  if (!readable) readable = co_await load(wanted);
  if (!readable || !qp_.working()) co_return CqeSyndrome::LocalProtection;

  const protocol::ReceiveWqe wqe(line_.bytes().subspan(wanted.wqe_offset, wanted.wqe_bytes));
  const std::uint64_t room = std::min<std::uint64_t>(wqe.length(), protocol::kMaxMessageBytes);
  if (std::uint64_t{offset} + data.length > room) {
    ++qp_.counters.resp_local_length_error;
    co_return CqeSyndrome::LocalLength;
  }
  const MemoryPort::Transfer transfer{MemoryPort::Direction::kWrite, offset, data};
  const bool placed = co_await qp_.memory.move(who, wqe, transfer);
  co_return placed ? CqeSyndrome::None : CqeSyndrome::LocalProtection;
}

sim::Task<> ReceiveQueue::complete(protocol::Cqe cqe) {
  rnic_responder_state& state = qp_.context().responder;
  const std::uint32_t cq = qp_.context().config.receive_cq;
  if (is_shared()) {
    cqe.wqe_counter = state.srq_index;
    cqe.user_index = qp_.context().config.srq;
    state.holds_srq_wqe = 0;
    if (qp_.selective()) use_next_shared();
  } else {
    const CacheKey key = own_place(state.rq_consumer).key;
    cqe.wqe_counter = static_cast<std::uint16_t>(state.rq_consumer);
    if (++state.rq_consumer == key.part) qp_.ports.receive_wqes.invalidate(key);
  }
  co_await qp_.completion_slot();
  qp_.complete(cq, cqe);
}

sim::Task<> ReceiveQueue::fail(CqeSyndrome syndrome) {
  ++qp_.counters.resp_cqe_error;
  if (syndrome == CqeSyndrome::Flushed) ++qp_.counters.resp_cqe_flush_error;
  return complete({.opcode = protocol::CqeOpcode::ResponderError, .syndrome = syndrome});
}

sim::Task<> ReceiveQueue::flush() {
  rnic_responder_state& state = qp_.context().responder;
  if (is_shared()) {
    while (qp_.alive() && state.holds_srq_wqe != 0) co_await fail(CqeSyndrome::Flushed);
    if (qp_.alive() && std::exchange(state.last_wqe_reported, 1) == 0) {
      qp_.raise(protocol::EventType::LastWqeReached);
    }
    co_return;
  }
  while (qp_.alive()) {
    const bool posted = co_await claim_own();
    if (!posted) break;
    co_await fail(CqeSyndrome::Flushed);
  }
}

}  // namespace rnicsim
