#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rnicsim::exec {

/// Decides how long a thread that polls in vain may sleep, so that waiting costs little real time.
///
/// It never sleeps before it has looked at the same thing twice, and always wakes when that thing
/// changes. What else its loop looks at is unknown. If its loops have been ending with a find, it
/// is taken to look at nothing else, and sleeps long. If not, or if it reads the clock, its sleeps
/// start at nothing and grow by a nanosecond a lap.
class Polling {
 public:
  /// After a look that found nothing: for how long to sleep. `byte` may be null.
  std::uint64_t missed(const std::uint8_t* byte, std::uint64_t now_ns, bool read_clock);
  void found();
  /// The thread has gone on to something else.
  void interrupted();
  /// Something has happened that the loop may be looking for: it should go round once more.
  void disturb() { disturbed_ = true; }
  void slept() { disturbed_ = false; }

  /// Whether writes to the program's memory should wake it.
  [[nodiscard]] bool is_restless() const { return distrust_ != 0; }
  [[nodiscard]] bool is_looping() const { return laps_ != 0; }
  [[nodiscard]] std::uint64_t since_ns() const { return since_ns_; }
  [[nodiscard]] std::span<const std::uint8_t* const> bytes() const { return bytes_; }

 private:
  struct Look {
    const std::uint8_t* byte = nullptr;
    std::uint8_t value = 0;
  };

  [[nodiscard]] std::uint64_t longest_sleep(std::uint64_t idle_ns) const;
  [[nodiscard]] bool has_changed_since_look(const std::uint8_t* latest) const;
  void reset();

  std::vector<Look> lap_;
  std::vector<const std::uint8_t*> bytes_;
  std::uint64_t laps_ = 0;
  std::uint64_t since_ns_ = 0;
  unsigned distrust_ = 1;  // loops that must end with a find before it sleeps long
  bool reads_clock_ = false;
  bool disturbed_ = false;
};

}  // namespace rnicsim::exec
