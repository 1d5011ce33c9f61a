#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "model/control/control.h"
#include "model/firmware/health.h"
#include "model/receive/receiver.h"
#include "model/sim/task.h"
#include "pcie/subsystem.h"

namespace rnicsim {

/// Gathers the NIC's errors for the firmware, stops the datapath after a fatal one, and carries
/// out a function-level reset. It is a part of Control, and reaches the other blocks only as their
/// usual neighbours do, so any of them may be RTL. See docs/faults.md.
class FaultHandler final : public sim::Engine {
 public:
  static constexpr std::size_t kCaches = RNIC_SOURCE_SEND_QUEUES;

  struct Ports {
    pcie::Subsystem& pcie;
    Control& control;
    std::array<ContextCache*, kCaches> caches;  // by rnic_error_source
    Scheduler& scheduler;
    Receiver& receive;
    TransmitQueue& transmit_queue;
    pcie::DmaChannel& writes;                 // of payload, CQEs and events
    std::vector<const sim::Block*> datapath;  // the other blocks that a reset must find idle
  };

  explicit FaultHandler(Ports ports);
  ~FaultHandler() override { halt(); }

  /// A fault: the next line that a lookup finds in the cache has one or two wrong bits in a word.
  /// `found` is called then. The cache must not be diverted().
  void upset(std::uint8_t source, unsigned bits, std::function<void()> found);
  [[nodiscard]] const ContextCache& cache(std::uint8_t source) const {
    return *ports_.caches.at(source);
  }
  [[nodiscard]] Control& control() const { return ports_.control; }

 private:
  enum class Job : std::uint8_t { kNone, kStop, kReset };
  struct Upset {
    unsigned bits = 0;
    std::function<void()> found;
  };

  void note(const pcie::ReadError& error);
  void check_line(std::uint8_t source, const CacheKey& key);
  void start(Job job);

  sim::Task<> run() override;
  sim::Task<> clear_qps();
  sim::Task<> drain();
  [[nodiscard]] bool idle() const;
  void finish_reset();

  Ports ports_;
  Job job_ = Job::kNone;
  std::uint32_t qps_ = 0;  // one more than the highest number ever used
  LineHandle line_;
  sim::Countdown fenced_;
  std::map<std::uint8_t, sim::Ring<Upset>> upsets_;  // by source
  sim::Random random_;

  sim::Counter stops_;
  sim::Counter resets_;
  sim::Counter corrected_;
};

}  // namespace rnicsim
