#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/sim/random.h"
#include "testbench/analysis/findings.h"
#include "testbench/analysis/pcie_meter.h"

namespace rnicsim::analysis {

/// The utilisation of each block, which is counted, and what it waits for, which is sampled.
class LoadMeter {
 public:
  LoadMeter(const testbench::System& system, const std::vector<NicParts>& nics);
  LoadMeter(const LoadMeter&) = delete;
  LoadMeter& operator=(const LoadMeter&) = delete;

  void begin(sim::Time now);
  /// Takes a sample if one is due, and returns when the next is.
  sim::Time sample(sim::Time now);
  /// From begin() to `end`. `qps` has the QPs at work on each host.
  [[nodiscard]] std::vector<Load> loads(sim::Time end, const std::vector<std::uint64_t>& qps) const;

 private:
  /// A running total, and what it has gained since begin().
  struct Total {
    std::function<double()> read;
    double start = 0;

    [[nodiscard]] double gain() const { return read ? read() - start : 0; }
  };
  /// Times are in picoseconds.
  struct Gauge {
    std::string name;
    Load::Kind kind = Load::Kind::kLink;
    Total busy;
    Total paused;
    Total part;  // of `whole`: for the pressure of a cache, and the utilisation of a limiter
    Total whole;
    std::function<void(Gauge&, double)> look;  // adds a sample of this weight
    std::uint32_t host = 0;
    std::uint32_t engines = 1;
    double sampled_busy = 0;
    std::map<std::string, double> waits;
  };

  Gauge& add(std::string name, Load::Kind kind);
  void add_links(const NicParts& parts);
  void add_engines(std::uint32_t host, const NicParts& parts);
  void add_caches(const NicParts& parts);
  void add_ports(testbench::Fabric& fabric);

  std::deque<PcieMeter> lanes_;
  std::deque<Gauge> gauges_;
  std::uint64_t resolution_;
  sim::Random random_{1};
  sim::Time start_ = 0;
  sim::Time sampled_ = 0;
  sim::Time due_ = 0;
};

}  // namespace rnicsim::analysis
