// The half of CompletionUnit that decides when software is told: arming and moderation.
#include <algorithm>

#include "model/completion/completion_unit.h"

namespace rnicsim {

void CompletionUnit::serve_doorbell() {
  const pcie::EventDoorbell* doorbell = doorbells_.peek();
  if (doorbell == nullptr) return;
  if (doorbell->kind == pcie::EventDoorbell::Kind::kCqArm) {
    if (!arming_.busy) look_up(arming_, doorbell->function, doorbell->queue);
    if (!ready(arming_)) return;
    arm(*doorbell);
    release(arming_);
  } else if (!event_queues_.ring(*doorbell)) {
    ++bad_doorbells_;
  }
  doorbells_.pop();
  if (!doorbells_.empty()) wake_next();
}

void CompletionUnit::arm(const pcie::EventDoorbell& doorbell) {
  rnic_cq_context* context = working(arming_);
  if (context == nullptr || context->function != doorbell.function ||
      context->uar != doorbell.page) {
    ++bad_doorbells_;
    return;
  }
  // Software moves to the next sequence number when it sees an event. With the old one, it has
  // yet to see the event that this arming asks for.
  if (context->arm_state == RNIC_CQ_FIRED && context->arm_sequence == doorbell.sequence) {
    ++stale_arms_;
    return;
  }
  const bool for_any = !doorbell.solicited_only || context->arm_state == RNIC_CQ_ARMED;
  context->arm_state = for_any ? RNIC_CQ_ARMED : RNIC_CQ_ARMED_SOLICITED;
  context->arm_sequence = doorbell.sequence;

  // CQEs that software had not seen when it armed count as if they had just been written.
  std::uint32_t unseen = (context->producer - doorbell.consumer_index) & protocol::kMask24;
  if (!for_any) unseen = context->producer - context->last_solicited < unseen ? 1 : 0;
  if (unseen != 0) notify(arming_, *context, std::max(unseen, context->held));
}

/// `completions` is how many the armed CQ now has to tell of.
void CompletionUnit::notify(const Lookup& cq, rnic_cq_context& context, std::uint32_t completions) {
  const bool enough = context.moderation_count != 0 && completions >= context.moderation_count;
  if (enough || context.moderation_period_us == 0) {
    fire(cq, context);
    return;
  }
  if (context.held == 0) {
    const sim::Time period = context.moderation_period_us * sim::kMicrosecond;
    timers_.arm(cq.cqn, now() + clock().at_or_after(period));
    if (cq.cqn >= timer_functions_.size()) timer_functions_.resize(std::size_t{cq.cqn} + 1);
    timer_functions_[cq.cqn] = cq.function;
  }
  context.held = completions;
}

void CompletionUnit::fire(const Lookup& cq, rnic_cq_context& context) {
  context.arm_state = RNIC_CQ_FIRED;
  context.held = 0;
  timers_.disarm(cq.cqn);
  event_queues_.write(cq.function, context.eq,
                      {.type = protocol::EventType::Completion, .number = cq.cqn});
  ++cq_events_;
}

void CompletionUnit::serve_timer() {
  if (timer_functions_.empty()) return;
  if (!expired_.busy) {
    const std::optional<std::uint32_t> cqn = timers_.expired();
    if (!cqn) return;
    look_up(expired_, timer_functions_[*cqn], *cqn);
  }
  if (!ready(expired_)) return;
  // During the lookup, the CQ may have fired by its count, and even begun a new period.
  rnic_cq_context* context = working(expired_);
  if (context != nullptr && context->held != 0 && !timers_.armed(expired_.cqn)) {
    fire(expired_, *context);
  }
  release(expired_);
  wake_next();
}

void CompletionUnit::serve_event() {
  if (events_.peek() == nullptr) return;
  const Event event = events_.pop();
  event_queues_.write_asynchronous(event.function, event.eqe);
  if (!events_.empty()) wake_next();
}

}  // namespace rnicsim
