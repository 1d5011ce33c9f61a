#include "model/scheduler/scheduler.h"

#include <bit>

#include "model/scheduler/qp_view.h"

namespace rnicsim {

Scheduler::Scheduler(const sc_core::sc_module_name& name, sim::Clock& clock,
                     pcie::Doorbells& doorbells, WqeFetcher& fetcher)
    : Block(name, clock, sim::Phase::kSchedule),
      fetcher_(fetcher),
      push_buffers_(doorbells.push_buffers()) {
  doorbells.connect(doorbells_);
}

void Scheduler::add_engine(TurnTaker& engine) {
  free_ |= 1ULL << engines_.size();
  engines_.push_back(&engine);
}

void Scheduler::configure(std::uint16_t function, std::uint32_t qpn,
                          const rnic_qp_context& context) {
  if (qpn >= qps_.size()) qps_.resize(std::size_t{qpn} + 1);
  Qp& qp = qps_[qpn];
  qp.function = function;
  qp.page = context.config.uar;
  qp.priority = static_cast<std::uint8_t>(priority_of(context.path));
  qp.in_use = context.config.state != RNIC_QP_RESET;
  prefetcher_.configure(qpn, context.config);
  if (!qp.in_use) {
    qp.producer = 0;
    sleepers_.disarm(qpn);
    fetcher_.withdraw_pushes(qpn);
  }
  if (qp.status == Status::kRunning || qp.producer != context.requester.next_wqe) wake(qpn);
}

void Scheduler::wake(std::uint32_t qpn) {
  const Qp& qp = qps_[qpn];
  if (qp.status == Status::kRunning) engines_[qp.engine]->nudge();
  if (qp.status == Status::kIdle) enqueue(qpn);
}

void Scheduler::enqueue(std::uint32_t qpn) {
  Qp& qp = qps_[qpn];
  qp.status = Status::kReady;
  ready_[qp.priority].push(qpn);
  ready_peak_.raise_to(ready_[qp.priority].size());
  ready_priorities_ |= 1U << qp.priority;
  if (!stepping_) wake_next();
}

void Scheduler::end_turn(std::uint32_t engine, std::uint32_t qpn, bool has_more) {
  free_ |= 1ULL << engine;
  for (std::uint64_t& engines : busy_) engines &= ~free_;
  parked_ &= ~(1ULL << engine);
  qps_[qpn].status = Status::kIdle;
  if (has_more) enqueue(qpn);
  if (ready_priorities_ != 0) wake_next();
}

void Scheduler::ring(pcie::SendDoorbell doorbell) {
  const std::uint32_t qpn = doorbell.queue;
  // No ring has more than 2^15 blocks, so a longer step forward is a doorbell from the past.
  const bool allowed = in_use(qpn) && qps_[qpn].function == doorbell.function &&
                       qps_[qpn].page == doorbell.page &&
                       static_cast<std::uint16_t>(doorbell.producer - qps_[qpn].producer) <= 0x8000;
  if (!allowed) {
    ++refused_;
    if (doorbell.pushed.length != 0) push_buffers_.give(1, now() + 1);
    return;
  }
  ++rung_;
  on_doorbell(qpn, doorbell.producer);
  prefetcher_.ring(doorbell);
  qps_[qpn].producer = doorbell.producer;
  if (doorbell.pushed.length != 0) fetcher_.offer(qpn, doorbell.first, std::move(doorbell.pushed));
  wake(qpn);
}

std::uint32_t Scheduler::servable_priorities() const {
  return free_ >> kPriorities != 0 ? ready_priorities_ : ready_priorities_ & free_;
}

std::uint32_t Scheduler::most_deserving(std::uint32_t priorities) const {
  std::uint32_t best = std::bit_width(priorities) - 1;
  for (std::uint32_t other = best; weights_[best] != 0 && other-- > 0;) {
    if (((priorities >> other) & 1U) == 0) continue;
    const bool has_fewer_for_its_weight =
        std::popcount(busy_[other]) * weights_[best] < std::popcount(busy_[best]) * weights_[other];
    if (weights_[other] == 0 || has_fewer_for_its_weight) best = other;
  }
  return best;
}

void Scheduler::grant(std::uint32_t priority) {
  if (params_.policy == SchedulerParams::Policy::kCacheAware) {
    const auto on_chip = [this](std::uint32_t one) {
      return contexts_->contains(qps_[one].function, one);
    };
    if (ready_[priority].promote(params_, on_chip)) ++promoted_;
  }
  const std::uint32_t qpn = ready_[priority].pop();
  if (ready_[priority].empty()) ready_priorities_ &= ~(1U << priority);
  const std::uint32_t engine = ((free_ >> priority) & 1U) != 0
                                   ? priority
                                   : kPriorities + std::countr_zero(free_ >> kPriorities);
  free_ &= ~(1ULL << engine);
  busy_[priority] |= 1ULL << engine;
  Qp& qp = qps_[qpn];
  qp.status = Status::kRunning;
  qp.engine = static_cast<std::uint8_t>(engine);
  ++turns_;
  on_turn(qpn);
  engines_[engine]->start_turn(qp.function, qpn);
}

void Scheduler::step() {
  stepping_ = true;
  if (doorbells_.peek() != nullptr) ring(doorbells_.pop());
  while (const auto qpn = sleepers_.expired()) wake(*qpn);
  stepping_ = false;

  if (!enabled_) {
    if (ready_priorities_ != 0) on_disabled_use();
    if (doorbells_.peek() != nullptr) wake_next();
    return;
  }
  if (const std::uint32_t servable = servable_priorities()) grant(most_deserving(servable));
  if (servable_priorities() != 0 || doorbells_.peek() != nullptr) wake_next();
  for (; parked_ != 0 && contended(); parked_ &= parked_ - 1) {
    engines_[std::countr_zero(parked_)]->nudge();
  }
}

void Scheduler::report(sim::Report& report) const {
  for (std::uint32_t priority = 0; priority < kPriorities; ++priority) {
    report.has(ready_[priority].size(),
               "QPs of priority " + std::to_string(priority) + " waiting for a send engine");
  }
}

}  // namespace rnicsim
