#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/sim/time.h"
#include "traces/pcap_writer.h"

namespace rnicsim::testbench {

/// One pcap file for several ports. Frames that start in the same picosecond are written in the
/// order of their ports, so the file does not depend on the order in which blocks run.
class Capture {
 public:
  explicit Capture(const std::string& path) : writer_(path) {}

  /// `time` never goes back.
  void add(unsigned port, sim::Time time, std::span<const std::uint8_t> frame) {
    if (time != time_) flush();
    time_ = time;
    if (port >= held_.size()) held_.resize(port + 1);
    if (held_[port].empty()) ports_.push_back(port);
    held_[port].assign(frame.begin(), frame.end());
  }

  void close() {
    flush();
    writer_.close();
  }

 private:
  void flush() {
    std::ranges::sort(ports_);
    for (const unsigned port : ports_) {
      if (!held_[port].empty()) writer_.write(time_, held_[port]);
      held_[port].clear();
    }
    ports_.clear();
  }

  traces::PcapWriter writer_;
  sim::Time time_ = 0;
  std::vector<std::vector<std::uint8_t>> held_;
  std::vector<unsigned> ports_;  // those that hold a frame
};

}  // namespace rnicsim::testbench
