#pragma once

#include <cstdint>
#include <vector>

#include "rtl-bridge/pins/bus_pins.h"
#include "rtl-bridge/pins/hold_check.h"

namespace rnicsim::rtl {

/// The master of a design's AXI write channels. It writes a run of bytes as one burst, or on
/// AXI4-Lite word by word, without waiting for the responses.
class AxiWriter {
 public:
  /// The channels that pause in a cycle, if they may.
  struct Gaps {
    bool address = false;
    bool data = false;
    bool response = false;
  };

  AxiWriter(const BusPins& pins, Place place);

  void start(std::uint64_t address, std::vector<std::uint8_t> bytes);
  void drive(Gaps gaps);
  /// Returns the number of transfers. Throws RtlFailure.
  std::uint32_t sample(sim::Cycle cycle);

  /// Whether the design has yet to take some of the write.
  [[nodiscard]] bool busy() const { return addresses_ != bursts_ || beats_ != words_; }
  [[nodiscard]] bool offers() const { return address_offered_ || data_offered_; }
  [[nodiscard]] std::uint64_t responses_owed() const { return owed_; }
  /// The latest BRESP that was not OKAY, or 0.
  [[nodiscard]] std::uint64_t error() const { return error_; }

 private:
  void show_address();
  void show_data();
  [[nodiscard]] std::uint64_t whole_bursts() const;

  Place place_;
  Pin awvalid_, awready_, awaddr_, awlen_, awsize_, awburst_;
  Pin wvalid_, wready_, wdata_, wstrb_, wlast_;
  Pin bvalid_, bready_, bresp_;
  HoldCheck hold_;
  std::uint32_t lanes_;

  std::uint64_t address_ = 0;
  std::vector<std::uint8_t> bytes_;
  std::uint64_t words_ = 0, bursts_ = 0, burst_words_ = 1;
  std::uint64_t addresses_ = 0, beats_ = 0;  // taken so far
  bool address_offered_ = false, data_offered_ = false, takes_response_ = true;
  std::uint64_t owed_ = 0;
  std::uint64_t error_ = 0;
};

}  // namespace rnicsim::rtl
