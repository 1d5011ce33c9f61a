#include "model/core/csrs.h"

#include <fmt/core.h>

#include <utility>

namespace rnicsim::core {
namespace {

enum Number : std::uint32_t {
  kMstatus = 0x300,
  kMisa = 0x301,
  kMie = 0x304,
  kMtvec = 0x305,
  kMstatush = 0x310,
  kMscratch = 0x340,
  kMepc = 0x341,
  kMcause = 0x342,
  kMtval = 0x343,
  kMip = 0x344,
  kMcycle = 0xB00,
  kMinstret = 0xB02,
  kCycle = 0xC00,
  kTime = 0xC01,
  kInstret = 0xC02,
  kMvendorid = 0xF11,
  kMconfigptr = 0xF15,
};
/// In a counter's number: its upper half.
constexpr std::uint32_t kUpper = 0x80;

constexpr std::uint32_t kStatusMie = 1U << 3U;
constexpr std::uint32_t kStatusMpie = 1U << 7U;
constexpr std::uint32_t kStatusMachineMode = 3U << 11U;
constexpr std::uint32_t kRv32imc = 0x4000'1104;
constexpr std::uint32_t kInterrupt = 1U << 31U;

unsigned shift_of(std::uint32_t number) { return (number & kUpper) != 0 ? 32 : 0; }

std::uint32_t half(std::uint32_t number, std::uint64_t count) {
  return static_cast<std::uint32_t>(count >> shift_of(number));
}

void set_half(std::uint32_t number, std::uint32_t value, std::uint64_t count,
              std::uint64_t& offset) {
  offset += (std::uint64_t{value} - half(number, count + offset)) << shift_of(number);
}

const char* name_of(Cause cause) {
  switch (cause) {
    case Cause::kFetchFault:
      return "instruction access fault";
    case Cause::kIllegalInstruction:
      return "illegal instruction";
    case Cause::kBreakpoint:
      return "breakpoint";
    case Cause::kMisalignedLoad:
      return "misaligned load";
    case Cause::kLoadFault:
      return "load access fault";
    case Cause::kMisalignedStore:
      return "misaligned store";
    case Cause::kStoreFault:
      return "store access fault";
    case Cause::kEnvironmentCall:
      return "environment call";
    case Cause::kSoftwareInterrupt:
      return "software interrupt";
    case Cause::kTimerInterrupt:
      return "timer interrupt";
    default:
      return "external interrupt";
  }
}

}  // namespace

std::string describe_trap(Cause cause, std::uint32_t value) {
  return fmt::format("{} (mtval {:#010x})", name_of(cause), value);
}

std::optional<std::uint32_t> Csrs::read(std::uint32_t number, Counts counts) const {
  switch (number) {
    case kMstatus:
      return kStatusMachineMode | (interrupts_on_ ? kStatusMie : 0) |
             (interrupts_were_on_ ? kStatusMpie : 0);
    case kMisa:
      return kRv32imc;
    case kMie:
      return enabled_;
    case kMtvec:
      return vector_;
    case kMscratch:
      return scratch_;
    case kMepc:
      return trap_pc_;
    case kMcause:
      return cause_;
    case kMtval:
      return trap_value_;
    case kMip:
      return pending_;
    default:
      break;
  }
  const std::uint32_t counter = number & ~kUpper;
  if (counter == kMcycle || counter == kCycle) return half(number, counts.cycle + offsets_.cycle);
  if (counter == kTime) return half(number, counts.cycle);
  if (counter == kMinstret || counter == kInstret) {
    return half(number, counts.instructions + offsets_.instructions);
  }
  if (number == kMstatush || (number >= kMvendorid && number <= kMconfigptr)) return 0;
  return std::nullopt;
}

bool Csrs::write(std::uint32_t number, std::uint32_t value, Counts counts) {
  switch (number) {
    case kMstatus:
      interrupts_on_ = (value & kStatusMie) != 0;
      interrupts_were_on_ = (value & kStatusMpie) != 0;
      return true;
    case kMie:
      enabled_ = value & (kSoftwareLine | kTimerLine | kExternalLine);
      return true;
    case kMtvec:
      vector_ = value & ~2U;
      return true;
    case kMscratch:
      scratch_ = value;
      return true;
    case kMepc:
      trap_pc_ = value & ~1U;
      return true;
    case kMcause:
      cause_ = value;
      return true;
    case kMtval:
      trap_value_ = value;
      return true;
    case kMcycle:
    case kMcycle | kUpper:
      set_half(number, value, counts.cycle, offsets_.cycle);
      return true;
    case kMinstret:
    case kMinstret | kUpper:
      set_half(number, value, counts.instructions, offsets_.instructions);
      return true;
    default:
      return number == kMisa || number == kMip || number == kMstatush;  // no bit can change
  }
}

std::optional<Cause> Csrs::interrupt() const {
  const std::uint32_t lines = pending_ & enabled_;
  if (!interrupts_on_ || lines == 0) return std::nullopt;
  if ((lines & kExternalLine) != 0) return Cause::kExternalInterrupt;
  return (lines & kSoftwareLine) != 0 ? Cause::kSoftwareInterrupt : Cause::kTimerInterrupt;
}

std::uint32_t Csrs::enter_trap(Cause cause, std::uint32_t value, std::uint32_t pc) {
  interrupts_were_on_ = std::exchange(interrupts_on_, false);
  cause_ = static_cast<std::uint32_t>(cause);
  trap_value_ = value;
  trap_pc_ = pc;
  const bool vectored = (vector_ & 1U) != 0 && (cause_ & kInterrupt) != 0;
  return (vector_ & ~3U) + (vectored ? 4 * (cause_ & ~kInterrupt) : 0);
}

std::uint32_t Csrs::leave_trap() {
  interrupts_on_ = std::exchange(interrupts_were_on_, true);
  return trap_pc_;
}

}  // namespace rnicsim::core
