// READs and atomics: accepted into the QP's table, from which a send engine answers them, and
// answers them again if they are repeated.
#include <cstring>

#include "model/receive/responder.h"

namespace rnicsim {

using protocol::NakCode;
using protocol::Psn;

sim::Task<> Responder::hold_read_table() {
  if (reads_.holds({qp_.function, qp_.qpn})) co_return;
  qp_.ports.read_tables.acquire(reads_, qp_.function, qp_.qpn);
  co_await qp_.engine.finish("a table of READs", reads_.ready());
}

bool Responder::latest_needs_answer() {
  const unsigned slot = (state().next_read + RNIC_MAX_READS - 1) % RNIC_MAX_READS;
  const rnic_read_entry& entry = reads_.read<rnic_read_table>().entries[slot];
  const Psn end = Psn(entry.first_psn) + protocol::packets_for(entry.length, mtu_of(qp_.context()));
  return entry.valid != 0 && entry.generation == qp_.generation && end == Psn(state().expected_psn);
}

void Responder::accept_for_answer(const Headers& headers, rnic_read_entry entry) {
  rnic_responder_state& now = state();
  now.msn = (now.msn + 1) & protocol::kMask24;
  now.expected_psn =
      (headers.psn + protocol::packets_for(entry.length, mtu_of(qp_.context()))).value();
  now.nak_sent = 0;
  // The answer acknowledges everything before it.
  if (std::exchange(now.ack_owed, 0) != 0) ++qp_.counters.acks_coalesced;

  entry.key = headers.rkey;
  entry.generation = qp_.generation;
  entry.first_psn = headers.psn.value();
  entry.msn = now.msn;
  entry.end = entry.length;
  entry.valid = entry.starting = 1;
  reads_.modify<rnic_read_table>().entries[now.next_read] = entry;
  now.reads_pending |= 1U << now.next_read;
  now.reads_unanswered |= 1U << now.next_read;
  now.next_read = (now.next_read + 1) % RNIC_MAX_READS;
  qp_.ports.scheduler.wake(qp_.qpn);
}

sim::Task<> Responder::on_read(const Headers& headers) {
  const protocol::DataSegment range{headers.dma_length, headers.rkey, headers.virtual_address};
  const sim::Slice nothing;
  const MemoryPort::Transfer check{MemoryPort::Direction::kRead, 0, nothing};
  const bool allowed =
      co_await qp_.memory.move(qp_.accessor(RNIC_ACCESS_REMOTE_READ), range, check);
  if (!allowed) co_await refuse(headers.psn, NakCode::RemoteAccessError);
  if (!qp_.working()) co_return;

  if (std::exchange(state().has_written, 0) != 0) {
    // Its reads go by another DMA channel, and must see what earlier requests wrote.
    co_await qp_.engine.take("room in the DMA queue", qp_.ports.payload.slots(), 1);
    qp_.ports.payload.submit({pcie::DmaRequest::Kind::kFence, qp_.function, 0, {}, &dma_done_});
    co_await qp_.engine.finish("earlier writes to reach the link", dma_done_);
  }
  co_await hold_read_table();
  if (!qp_.working()) co_return;
  ++qp_.counters.rx_read_requests;
  accept_for_answer(headers, {.address = range.address, .length = range.length});
}

/// A read and a write on the channel of all received data, which keeps them in order with it. The
/// lock is chosen by bits that translation leaves alone, so it holds whatever key names the word.
sim::Task<> Responder::on_atomic(const Headers& headers) {
  sim::CreditPool& lock =
      qp_.atomic_locks[headers.virtual_address / protocol::kAtomicBytes % qp_.atomic_locks.size()];
  const Accessor who = qp_.accessor(RNIC_ACCESS_REMOTE_ATOMIC);
  const protocol::DataSegment range{protocol::kAtomicBytes, headers.rkey, headers.virtual_address};
  const sim::Slice word = qp_.engine.block().buffers().slice(range.length);
  const MemoryPort::Transfer read{MemoryPort::Direction::kRead, 0, word, &dma_done_};
  const MemoryPort::Transfer write{MemoryPort::Direction::kWrite, 0, word};

  co_await hold_read_table();
  co_await qp_.engine.take("another atomic on the same word", lock, 1);
  bool allowed = co_await qp_.memory.move(who, range, read);
  co_await qp_.engine.finish("the word of an atomic", dma_done_);
  const bool readable = !dma_done_.take_failure();
  std::uint64_t original = 0;
  if (allowed && readable && qp_.working()) {
    std::memcpy(&original, word.data(), word.length);
    const std::uint64_t result = protocol::atomic_result(headers, original);
    std::memcpy(word.data(), &result, word.length);
    if (result != original) allowed = co_await qp_.memory.move(who, range, write);
  }
  lock.give(1, qp_.engine.now() + 1);

  if (!allowed) co_await refuse(headers.psn, NakCode::RemoteAccessError);
  if (!readable) co_await refuse(headers.psn, NakCode::RemoteOperationalError);
  if (!qp_.working()) co_return;
  ++qp_.counters.rx_atomic_requests;
  qp_.counters.payload_bytes += word.length;
  state().has_written = 1;
  accept_for_answer(headers, {.address = original, .atomic = 1});
}

/// A repeated READ reads memory again, from where it asks. A repeated atomic gets the saved value.
sim::Task<> Responder::replay(const Headers& headers) {
  co_await hold_read_table();
  if (!qp_.working()) co_return;
  const std::uint32_t mtu = mtu_of(qp_.context());
  for (unsigned age = 1; age <= RNIC_MAX_READS; ++age) {
    const unsigned slot = (state().next_read + RNIC_MAX_READS - age) % RNIC_MAX_READS;
    rnic_read_entry& entry = reads_.modify<rnic_read_table>().entries[slot];
    const std::uint32_t index = protocol::psns_between(Psn(entry.first_psn), headers.psn);
    if (entry.valid == 0 || entry.generation != qp_.generation ||
        index >= protocol::packets_for(entry.length, mtu)) {
      continue;
    }
    const std::uint64_t offset = std::uint64_t{index} * mtu;
    const bool same = entry.atomic != 0 ? protocol::traits(headers.opcode).has(protocol::kAtomicEth)
                                        : headers.opcode == protocol::Opcode::RcReadRequest &&
                                              headers.virtual_address == entry.address + offset &&
                                              headers.dma_length <= entry.length - offset;
    if (!same || headers.rkey != entry.key) break;
    if (qp_.selective()) {
      const bool pending = (state().reads_pending & (1U << slot)) != 0;
      if (repair(entry, pending, index, protocol::packets_for(headers.dma_length, mtu))) break;
      entry.next_packet = index;  // with no room for that, all the rest is sent again
    } else {
      entry.next_packet = index;
      entry.end = static_cast<std::uint32_t>(offset) + headers.dma_length;
    }
    entry.starting = 1;
    state().reads_pending |= 1U << slot;
    qp_.ports.scheduler.wake(qp_.qpn);
    break;
  }
}

}  // namespace rnicsim
