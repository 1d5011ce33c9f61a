#include "testbench/host/driver_watch.h"

#include <algorithm>

#include "model/sim/error.h"
#include "testbench/host/host.h"

namespace rnicsim::testbench {
namespace {

constexpr sim::Cycle kLongestInterval = 2'000'000'000;
constexpr unsigned kMostBadLives = 8;
/// A poll shows whether the firmware has answered the one before.
constexpr unsigned kLastPolls = 2;

}  // namespace

DriverWatch::DriverWatch(Host& host)
    : host_(host),
      period_(sim::Cycle{host.params().driver.health_poll_us} * 1000),
      thread_(host.spawn("health", [this] { run(); })) {}

const std::shared_ptr<Device>& DriverWatch::device() {
  while (!device_ || !device_->failure().empty()) {
    nudge();
    waiting_.push_back(&host_.thread());
    host_.thread().suspend("the driver to load");
  }
  return device_;
}

void DriverWatch::nudge() {
  interval_ = period_;
  thread_.wake_next();
}

void DriverWatch::query_port() {
  query_due_ = true;
  nudge();
}

void DriverWatch::stop() {
  stopping_ = true;
  nudge();
}

void DriverWatch::run() {
  for (load(); watch(); load()) {
    const Symptom cause = log.incidents.back().symptom;
    device_->abandon(cause.text);
    on_fatal(cause);
    reset_function(host_.platform());
  }
}

void DriverWatch::load() {
  DriverParams params = host_.params().driver;
  params.commands_time_out = true;
  const std::size_t first_incident = log.incidents.size() - (device_ ? 1 : 0);
  for (bool loaded = false; !loaded;) {
    if (bad_lives_++ == kMostBadLives) {
      throw sim::CheckFailure(std::string(host_.name())
                                  .append(": resets do not cure the NIC: ")
                                  .append(log.incidents.back().symptom.text));
    }
    try {
      // The old one goes only now, when the device has surely stopped using its memory.
      device_ = std::make_shared<Device>(host_.platform(), params, host_.address());
      loaded = true;
    } catch (const DriverError& error) {
      note({Symptom::Kind::kCommand, error.what(), true});
    }
    if (!loaded) reset_function(host_.platform());
  }
  for (std::size_t i = first_incident; i < log.incidents.size(); ++i) {
    log.incidents[i].reloaded = thread_.now();
  }
  for (Thread* thread : std::exchange(waiting_, {})) thread->wake_next();
}

bool DriverWatch::watch() {
  HealthPoll health(host_.platform(), *device_);
  last_poll_ = thread_.now();
  interval_ = period_;
  for (unsigned last_polls = 0; last_polls < kLastPolls || health.in_doubt();) {
    std::vector<Symptom> found;
    try {
      rest();
      if (stopping_) ++last_polls;
      found = health.poll();
    } catch (const DriverError& error) {
      device_->abandon(error.what());
    }
    if (!device_->failure().empty() && (found.empty() || !found.back().fatal)) {
      found.push_back({Symptom::Kind::kCommand, device_->failure(), true});
    }
    if (health.has_seen_life()) bad_lives_ = 0;
    for (const Symptom& symptom : found) note(symptom);
    if (!found.empty() && found.back().fatal) return true;
    plan_next_poll(health.in_doubt());
  }
  return false;
}

void DriverWatch::rest() {
  while (device_->failure().empty()) {
    if (std::exchange(query_due_, false)) device_->query_port();
    if (thread_.now() >= last_poll_ + interval_) break;
    thread_.wake_at(last_poll_ + interval_);
    thread_.suspend("its next poll");
  }
}

// While the device leaves the host's memory alone, each wait is twice the last.
void DriverWatch::plan_next_poll(bool in_doubt) {
  std::uint64_t activity = 0;
  for (const sim::Counter* counter : host_.counters()) activity += counter->value();
  const bool idle = std::exchange(activity_, activity) == activity && !in_doubt && !stopping_;
  interval_ = idle ? std::max(period_, std::min(2 * interval_, kLongestInterval)) : period_;
  last_poll_ = thread_.now();
}

void DriverWatch::note(const Symptom& symptom) {
  log.incidents.push_back({thread_.now(), symptom});
}

}  // namespace rnicsim::testbench
