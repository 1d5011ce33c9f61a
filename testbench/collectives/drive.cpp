#include "testbench/collectives/drive.h"

#include <algorithm>

namespace rnicsim::testbench {

void Drive::submit(sim::Cycle now, const Job& job) {
  advance(now);
  waiting_.push(job);
  admit(now);
}

std::optional<std::uint32_t> Drive::take_finished(sim::Cycle now) {
  advance(now);
  if (finished_.empty()) return std::nullopt;
  return finished_.pop();
}

sim::Cycle Drive::next_change() const {
  if (!finished_.empty()) return 0;
  return steps_.empty() ? sim::kNever : steps_.top().end;
}

void Drive::advance(sim::Cycle now) {
  while (!steps_.empty() && steps_.top().end <= now) {
    const Step step = steps_.top();
    steps_.pop();
    if (step.second) {
      finished_.push(step.job.id);
      admit(step.end);
    } else {
      begin(step.end, step.job, true);
    }
  }
}

void Drive::admit(sim::Cycle now) {
  while (!waiting_.empty() && steps_.size() < spec_.queue_depth) begin(now, waiting_.pop(), false);
}

void Drive::begin(sim::Cycle now, const Job& job, bool second) {
  const sim::Cycle end = job.write == second ? use_channels(now, job) : use_bus(now, job);
  steps_.push({end, steps_begun_++, job, second});
}

sim::Cycle Drive::use_bus(sim::Cycle now, const Job& job) {
  bus_free_ = std::max(bus_free_, now) +
              sim::ceil_div<std::uint64_t>(std::uint64_t{job.bytes} * 8, spec_.gbps);
  return bus_free_;
}

sim::Cycle Drive::use_channels(sim::Cycle now, const Job& job) {
  const sim::Cycle each =
      sim::ceil_div(job.write ? spec_.write_time : spec_.read_time, sim::kNanosecond);
  sim::Cycle end = now;
  for (std::uint32_t page = 0; page < sim::ceil_div(job.bytes, kPageBytes); ++page) {
    sim::Cycle& free = channels_free_[(job.first_page + page) % spec_.channels];
    free = std::max(free, now) + each;
    end = std::max(end, free);
  }
  return end;
}

}  // namespace rnicsim::testbench
