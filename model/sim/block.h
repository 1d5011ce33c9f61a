#pragma once

#include <sysc/kernel/sc_module.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/sim/process.h"
#include "model/sim/random.h"
#include "model/sim/report.h"

namespace rnicsim::sim {

class Counter;

/// A hardware block: a SystemC module with counters, and a process on its main clock.
class Block : public sc_core::sc_module, public Process {
 public:
  Block(const sc_core::sc_module_name& name, Clock& clock, Phase phase = Phase::kPorts);
  ~Block() override;

  [[nodiscard]] Wheel& wheel() const { return clock().wheel(); }
  [[nodiscard]] BufferPool& buffers() const { return wheel().buffers(); }
  /// A sequence that depends only on the simulation's seed, this block's name and `purpose`.
  [[nodiscard]] Random random(std::string_view purpose = {}) const {
    return Random(seed_for(seed_for(wheel().seed(), name()), purpose));
  }

  [[nodiscard]] const std::vector<const Counter*>& counters() const { return counters_; }

  /// Says what the block and its parts wait for, and what they have not got back.
  void inspect(Report& report) const;

 protected:
  void step() override {}
  /// The block's own share of inspect(). An idle block reports nothing.
  virtual void report(Report& /*report*/) const {}

 private:
  friend class Counter;
  friend class Part;
  friend class Process;

  static std::uint64_t next_order(Wheel& wheel, Phase phase);

  std::uint32_t processes_ = 0;
  std::vector<const Counter*> counters_;
  std::vector<const Part*> parts_;
};

/// A statistic, declared once with its meaning and reported as "<block>.<name>":
/// `sim::Counter hits_{*this, "hits", "lookups that found their line"};`
class Counter {
 public:
  Counter(Block& block, std::string name, const char* meaning);
  ~Counter();
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;

  void operator++() { ++value_; }
  void operator+=(std::uint64_t amount) { value_ += amount; }
  /// For high-water marks.
  void raise_to(std::uint64_t level) { value_ = level > value_ ? level : value_; }

  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] const std::string& name() const { return label_->name; }
  [[nodiscard]] const char* meaning() const { return label_->meaning; }

 private:
  struct Label {
    std::string name;
    const char* meaning;
  };

  std::uint64_t value_ = 0;
  std::unique_ptr<Label> label_;  // apart, so that a block's counts share few cache lines
};

}  // namespace rnicsim::sim
