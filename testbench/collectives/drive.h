#pragma once

#include <cstdint>
#include <optional>
#include <queue>
#include <vector>

#include "model/sim/ring.h"
#include "testbench/collectives/group_spec.h"

namespace rnicsim::testbench {

/// The timing of a solid-state drive, in nanoseconds. Pages are dealt out over the channels in
/// turn. A read takes its pages' channels and then the bus, and a write the bus first. Each serves
/// one at a time, in the order of their coming.
class Drive {
 public:
  static constexpr std::uint32_t kPageBytes = 4096;

  struct Job {
    std::uint32_t id = 0;
    bool write = false;
    std::uint64_t first_page = 0;
    std::uint32_t bytes = 0;
  };

  explicit Drive(const DriveSpec& spec) : spec_(spec), channels_free_(spec.channels) {}

  /// Beyond the queue depth, the job waits for another to finish.
  void submit(sim::Cycle now, const Job& job);
  std::optional<std::uint32_t> take_finished(sim::Cycle now);
  /// No job is finished before this.
  [[nodiscard]] sim::Cycle next_change() const;

 private:
  struct Step {
    sim::Cycle end = 0;
    std::uint64_t order = 0;
    Job job;
    bool second = false;

    bool operator<(const Step& other) const {
      return end != other.end ? end > other.end : order > other.order;
    }
  };

  void advance(sim::Cycle now);
  void admit(sim::Cycle now);
  void begin(sim::Cycle now, const Job& job, bool second);
  sim::Cycle use_bus(sim::Cycle now, const Job& job);
  sim::Cycle use_channels(sim::Cycle now, const Job& job);

  DriveSpec spec_;
  std::vector<sim::Cycle> channels_free_;
  sim::Cycle bus_free_ = 0;
  sim::Ring<Job> waiting_;
  std::priority_queue<Step> steps_;  // one for each job that has been admitted
  std::uint64_t steps_begun_ = 0;
  sim::Ring<std::uint32_t> finished_;
};

}  // namespace rnicsim::testbench
