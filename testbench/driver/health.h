// How a driver looks after its device. See docs/faults.md.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "testbench/driver/device.h"

namespace rnicsim::testbench {

/// Something amiss, as the driver has found it.
struct Symptom {
  enum class Kind : std::uint8_t {
    kRecord,   ///< an error in the health record
    kLink,     ///< a port event
    kSilence,  ///< the health counter stands still
    kGone,     ///< the registers do not answer
    kCommand,  ///< one has timed out, or was not delivered
  };

  Kind kind = Kind::kRecord;
  std::string text;
  bool fatal = false;         ///< only a reset helps
  std::uint8_t syndrome = 0;  ///< of a record, as is the next
  std::uint8_t source = 0;
};

/// The health poll of one life of a device. It takes the device's asynchronous events.
class HealthPoll {
 public:
  /// Polls that may find the counter unchanged before the firmware counts as dead.
  static constexpr unsigned kMostMisses = 3;

  HealthPoll(Platform& platform, Device& device) : platform_(platform), device_(device) {}

  /// What is new since the last poll. A fatal symptom comes last.
  std::vector<Symptom> poll();
  [[nodiscard]] bool in_doubt() const { return misses_ != 0; }
  [[nodiscard]] bool has_seen_life() const { return counter_ != 0; }

 private:
  void read_records(std::uint32_t errors, std::vector<Symptom>& found);
  Symptom read_record(std::uint32_t record);
  std::string take_pcie_status();
  void read_events(std::vector<Symptom>& found);

  Platform& platform_;
  Device& device_;
  bool polled_ = false;
  std::uint32_t counter_ = 0;
  std::uint32_t errors_ = 0;
  unsigned misses_ = 0;
};

/// Starts a function-level reset. A new Device waits for its end; the old one is of no more use.
void reset_function(Platform& platform);

}  // namespace rnicsim::testbench
