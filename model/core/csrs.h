#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rnicsim::core {

/// Values of mcause.
enum class Cause : std::uint32_t {
  kFetchFault = 1,
  kIllegalInstruction = 2,
  kBreakpoint = 3,
  kMisalignedLoad = 4,
  kLoadFault = 5,
  kMisalignedStore = 6,
  kStoreFault = 7,
  kEnvironmentCall = 11,
  kSoftwareInterrupt = 0x8000'0003,
  kTimerInterrupt = 0x8000'0007,
  kExternalInterrupt = 0x8000'000B,
};
/// As in "illegal instruction (mtval 0x00000000)".
std::string describe_trap(Cause cause, std::uint32_t value);

/// Bits of mip and mie.
inline constexpr std::uint32_t kSoftwareLine = 1U << 3U;
inline constexpr std::uint32_t kTimerLine = 1U << 7U;
inline constexpr std::uint32_t kExternalLine = 1U << 11U;

struct Counts {
  std::uint64_t cycle = 0;
  std::uint64_t instructions = 0;
};

/// The control and status registers of a hart that has machine mode alone.
class Csrs {
 public:
  /// Empty if there is no such register.
  [[nodiscard]] std::optional<std::uint32_t> read(std::uint32_t number, Counts counts) const;
  /// False if it is read-only or there is none. A counter has the value when `counts` is reached.
  bool write(std::uint32_t number, std::uint32_t value, Counts counts);

  void set_lines(std::uint32_t lines) { pending_ = lines; }
  [[nodiscard]] std::uint32_t enabled_lines() const { return enabled_; }
  [[nodiscard]] bool ends_sleep() const { return (pending_ & enabled_) != 0; }
  /// The one to take now.
  [[nodiscard]] std::optional<Cause> interrupt() const;

  /// Each returns the next PC.
  std::uint32_t enter_trap(Cause cause, std::uint32_t value, std::uint32_t pc);
  std::uint32_t leave_trap();

 private:
  bool interrupts_on_ = false;
  bool interrupts_were_on_ = false;
  std::uint32_t enabled_ = 0;
  std::uint32_t pending_ = 0;
  std::uint32_t vector_ = 0;
  std::uint32_t scratch_ = 0;
  std::uint32_t trap_pc_ = 0;
  std::uint32_t cause_ = 0;
  std::uint32_t trap_value_ = 0;
  Counts offsets_;  // of mcycle and minstret, which software may write
};

}  // namespace rnicsim::core
