#include "model/completion/event_queues.h"

#include <utility>

namespace rnicsim {
namespace {

using Kind = pcie::DmaRequest::Kind;

std::uint32_t unread(const rnic_eq_context& eq) {
  return (eq.producer - eq.consumer) & protocol::kMask24;
}

}  // namespace

void EventQueues::load(std::uint32_t number, const rnic_eq_context& context) {
  if (context.function >= queues_.size()) queues_.resize(std::size_t{context.function} + 1);
  queues_[context.function].at(number) = context;
}

std::uint32_t EventQueues::overflowed(std::uint16_t function) const {
  std::uint32_t bits = 0;
  for (std::uint32_t number = 0; function < queues_.size() && number < RNIC_MAX_EQS; ++number) {
    if (queues_[function][number].overflowed != 0) bits |= 1U << number;
  }
  return bits;
}

rnic_eq_context* EventQueues::find(std::uint16_t function, std::uint32_t number) {
  if (function >= queues_.size() || number >= RNIC_MAX_EQS) return nullptr;
  rnic_eq_context& eq = queues_[function][number];
  return eq.valid != 0 ? &eq : nullptr;
}

void EventQueues::write(std::uint16_t function, std::uint32_t number, protocol::Eqe event) {
  rnic_eq_context* eq = find(function, number);
  if (eq == nullptr) {
    ++unrouted_;
    return;
  }
  const std::uint32_t entries = 1U << eq->log_entries;
  if (unread(*eq) >= entries) {
    eq->overflowed = 1;
    ++overflows_;
    return;
  }
  event.owner = protocol::owner_bit(eq->producer, entries);
  sim::Slice entry = block_.buffers().slice(protocol::kEqeBytes);
  protocol::encode_eqe(event, entry.data());
  const std::uint64_t place = eq->producer++ & (entries - 1);
  outbox_.push(
      {Kind::kWrite, function, eq->address + place * protocol::kEqeBytes, std::move(entry)});
  ++eqes_;
  interrupt_if_due(*eq);
}

void EventQueues::write_asynchronous(std::uint16_t function, const protocol::Eqe& event) {
  for (std::uint32_t number = 0; number < RNIC_MAX_EQS; ++number) {
    const rnic_eq_context* eq = find(function, number);
    if (eq != nullptr && eq->asynchronous != 0) {
      write(function, number, event);
      return;
    }
  }
  ++unrouted_;
}

bool EventQueues::ring(const pcie::EventDoorbell& doorbell) {
  rnic_eq_context* eq = find(doorbell.function, doorbell.queue);
  if (eq == nullptr || eq->uar != doorbell.page) return false;
  // Software can neither go back nor consume what was never written.
  if (((doorbell.consumer_index - eq->consumer) & protocol::kMask24) > unread(*eq)) return false;
  eq->consumer = doorbell.consumer_index;
  if (doorbell.kind == pcie::EventDoorbell::Kind::kEqArm) eq->armed = 1;
  interrupt_if_due(*eq);
  return true;
}

void EventQueues::interrupt_if_due(rnic_eq_context& eq) {
  if (eq.armed == 0 || unread(eq) == 0) return;
  eq.armed = 0;
  outbox_.push({Kind::kInterrupt, eq.function, eq.vector});
  ++interrupts_;
}

}  // namespace rnicsim
