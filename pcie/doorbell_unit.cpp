#include "pcie/doorbell_unit.h"

#include <algorithm>

namespace rnicsim::pcie {

// Time-outs run late, so that a piece which comes in the very cycle of its deadline still counts.
DoorbellUnit::DoorbellUnit(const sc_core::sc_module_name& name, sim::Clock& clock,
                           const PcieParams& params)
    : Block(name, clock, sim::Phase::kLate),
      latency_(std::max<sim::Cycle>(params.doorbell_cycles + 2, kLeastLatency)),
      timeout_(clock.at_or_after(params.push_timeout_ns * sim::kNanosecond)),
      push_buffers_(*this, clock, "push buffers", params.push_buffers) {
  decoder_.set_timeout(timeout_);
}

void DoorbellUnit::write(std::uint16_t function, std::uint32_t offset,
                         std::span<const std::uint8_t> data) {
  if (stand_in_ != nullptr) return stand_in_->write({function, offset, data});
  const bool first = waiting_.empty();

  if (!first || !decoder_.offer({function, offset, data}, *this)) {
    waiting_.push({function, offset, {data.begin(), data.end()}});
  }
  // The write has had this cycle.
  if (first) sleep();
}

void DoorbellUnit::step() {
  if (!waiting_.empty()) {
    const Waiting& write = waiting_.front();
    if (decoder_.offer({write.function, write.offset, write.data}, *this)) waiting_.pop();
  } else if (decoder_.deadline() <= now()) {
    decoder_.give_up_oldest(*this);
  }
  sleep();
}

void DoorbellUnit::sleep() {
  cancel_wake();
  wake_at(waiting_.empty() ? decoder_.deadline() : now() + 1);
}

void DoorbellUnit::pass_on(SendDoorbell&& doorbell, sim::Cycle late) {
  if (sends_ != nullptr) sends_->send(now() + latency_ - late, std::move(doorbell));
}

void DoorbellUnit::pass_on(const EventDoorbell& doorbell, sim::Cycle late) {
  if (events_ != nullptr) events_->send(now() + latency_ - late, doorbell);
}

void DoorbellUnit::report(sim::Report& report) const {
  if (decoder_.deadline() != sim::kNever) report.waits_for("the rest of a pushed WQE");
}

}  // namespace rnicsim::pcie
