#include "testbench/workloads/flow_recovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace rnicsim::testbench {
namespace {

/// One fault can fail a request, then the commands that replace its QP, and then the device.
constexpr std::uint64_t kFailuresPerBlow = 3;
constexpr std::uint64_t kMostFruitlessFailures = 16;
constexpr sim::Cycle kShortestPauseNs = 10'000;

using Marks = std::vector<std::uint32_t>;

// An ACK says that the responder's NIC has a message, not that its host has, so the receiver
// decides wherever it can.
Marks first_missing(const Endpoint& poster, const Endpoint& other, const Round& round) {
  const bool sender_decides =
      fetches(poster.spec.test) || round.lossy || (round.layout.size() == 0 && !other.receives);
  other.host.catch_up_dma();
  Marks marks(poster.spec.qps);
  for (std::uint32_t qp = 0; qp < marks.size(); ++qp) {
    if (sender_decides) {
      marks[qp] = poster.marks[qp].completed;
    } else {
      marks[qp] = other.receives ? other.marks[qp].received : other.verifier->arrived(qp);
    }
  }
  return marks;
}

/// Returns how many messages are sent again.
std::uint64_t go_back(Endpoint& poster, Endpoint& other, const Marks& marks, const Round& round) {
  std::uint64_t again = 0;
  for (std::uint32_t qp = 0; qp < marks.size(); ++qp) {
    Endpoint::Mark& mark = poster.marks[qp];
    again += mark.posted - std::min(mark.posted, marks[qp]);
    poster.completed = poster.completed + marks[qp] - mark.completed;
    mark.completed = marks[qp];
    if (!round.lossy) other.marks[qp].received = marks[qp];
  }
  poster.sent = std::accumulate(marks.begin(), marks.end(), std::uint64_t{0});
  (fetches(poster.spec.test) ? poster : other).verifier->rewind(marks);
  if (other.words) other.words->rewind(marks);
  return again;
}

}  // namespace

void FlowRecovery::arm() {
  for (Endpoint* end : ends_) {
    DriverWatch* watch = end->host.watch();
    if (watch == nullptr || std::ranges::count(watches_, watch) != 0) continue;
    watches_.push_back(watch);
    watch->on_fatal.listen([this, end](const Symptom& symptom) {
      sound_alarm(end->host, fmt::format("{}: the device failed: {}", end->subject, symptom.text),
                  true);
    });
  }
  if (!armed()) return;
  for (Endpoint* end : ends_) end->marks.resize(end->spec.qps);
}

void FlowRecovery::run(Endpoint& self, const std::function<void()>& work, bool interruptible) {
  if (!armed()) return work();
  Thread& thread = self.host.thread();
  if (DriverWatch* watch = self.host.watch()) watch->nudge();
  if (interruptible) {
    busy_.push_back({&thread, &self});
    thread.interrupt_at(alarm_time(self));
  }

  try {
    if (interruptible && now() >= alarm_time(self)) throw Thread::Interrupted{};
    work();
  } catch (const Thread::Interrupted&) {
    failed_ = true;
  } catch (const ErrorCompletion& error) {
    failed_ = true;
    sound_alarm(self.host, error.what());
  } catch (const DriverError& error) {
    if (!self.device_has_failed()) throw;
    failed_ = true;
    sound_alarm(self.host, self.subject + ": " + error.what());
    self.host.watch()->nudge();
  }

  thread.interrupt_at(sim::kNever);
  std::erase_if(busy_, [&thread](const Busy& one) { return one.thread == &thread; });
}

void FlowRecovery::sound_alarm(const Host& host, const std::string& cause, bool of_device) {
  alarms_.push_back({now(), &host, cause, of_device});
  for (const Busy& one : busy_) one.thread->interrupt_at(alarm_time(*one.end));
}

sim::Cycle FlowRecovery::alarm_time(const Endpoint& end) const {
  sim::Cycle time = sim::kNever;
  for (const Alarm& alarm : alarms_) {
    const bool here = alarm.host == &end.host;
    time = std::min(time, alarm.at + (here ? 1 : end.host.params().out_of_band_ns));
  }
  return time;
}

void FlowRecovery::take_stock() {
  broken_ = std::exchange(failed_, false);
  const std::optional<Alarm> first = broken_ ? std::optional(alarms_.front()) : std::nullopt;
  // A watch's alarm lasts until the flow has left that device. One of this very instant stays, as
  // it would if the watch had run after this thread.
  const bool left = broken_ || !(ends_[0]->device_has_failed() || ends_[1]->device_has_failed());
  std::erase_if(alarms_,
                [&](const Alarm& alarm) { return !alarm.of_device || (left && alarm.at < now()); });
  if (first) judge(*first);
}

void FlowRecovery::judge(const Alarm& first) {
  if (!cause_) cause_ = first;
  std::uint64_t blows = 0;
  for (const DriverWatch* watch : watches_) blows += watch->log.blows;
  if (++failures_ > kFailuresPerBlow * blows) throw sim::CheckFailure(first.cause);
  const std::uint64_t completed = ends_[0]->completed + ends_[1]->completed;
  if (completed > most_completed_) fruitless_failures_ = 0;
  most_completed_ = std::max(most_completed_, completed);
  if (++fruitless_failures_ > kMostFruitlessFailures) {
    throw sim::CheckFailure(fmt::format("{}; connecting again has not helped, {} times in a row",
                                        first.cause, kMostFruitlessFailures));
  }
}

void FlowRecovery::time_arrivals() {
  if (!armed()) return;
  if (!cause_) last_arrival_ = now();
  for (std::size_t i = 0; i < ends_.size(); ++i) {
    Endpoint& end = *ends_[i];
    if (!end.traffic && !end.verifier) continue;
    taps_[i].flow = this;
    taps_[i].check =
        end.traffic ? static_cast<WriteObserver*>(end.traffic.get()) : end.verifier.get();
    end.host.memory().observe(end.traffic ? end.traffic->destination() : end.destination,
                              &taps_[i]);
  }
}

bool FlowRecovery::Tap::on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  flow->note_arrival();
  return check->on_write(offset, bytes);
}

void FlowRecovery::note_arrival() {
  const sim::Cycle before = std::exchange(last_arrival_, now());
  if (now() - before < kShortestPauseNs) return;
  for (DriverWatch* watch : watches_)
    watch->log.pauses.push_back({ends_[0]->spec.name, before, now()});
}

void FlowRecovery::resume(Round& round) {
  note_rebuild(ends_[0]->spec.scheduled() ? restart_traffic() : resume_messages(round));
}

void FlowRecovery::note_rebuild(std::uint64_t resent) {
  if (!cause_) return;
  const FlowSpec& spec = ends_[0]->spec;
  for (DriverWatch* watch : watches_) {
    watch->log.rebuilds.push_back(
        {spec.name, {spec.client, spec.server}, cause_->cause, cause_->at, now(), resent});
  }
  cause_.reset();
}

std::uint64_t FlowRecovery::resume_messages(Round& round) {
  Endpoint& client = *ends_[0];
  Endpoint& server = *ends_[1];
  const FlowSpec& spec = client.spec;
  Marks out = first_missing(client, server, round);
  Marks back = server.posts ? first_missing(server, client, round) : Marks();
  // A ping without its pong is sent again.
  if (server.posts && is_latency(spec.test) && !round.lossy)
    out[0] = back[0] = std::min(out[0], back[0]);

  std::uint64_t again = go_back(client, server, out, round);
  if (server.posts) again += go_back(server, client, back, round);
  round.rate.recount(now(), client.sent + (spec.bidirectional ? server.sent : 0));
  for (Endpoint* end : ends_) end->workers_done = SharedCount();
  return again;
}

std::uint64_t FlowRecovery::restart_traffic() {
  return std::exchange(ends_[0]->completed, 0) + std::exchange(ends_[1]->completed, 0);
}

}  // namespace rnicsim::testbench
