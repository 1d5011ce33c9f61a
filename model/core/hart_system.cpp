// The hart's rarer work: registers, CSRs, traps and mistakes.
#include <fmt/core.h>

#include "model/core/hart.h"

namespace rnicsim::core {

void Hart::access_outside_memory(const Instruction& i, std::uint32_t address) {
  const char* verb = i.is_store() ? "write to" : "read of";
  if (kRegisters.holds(address) && i.access_bytes() == 4) {
    limit_ = 0;
    stalled_ = counts_.cycle != start_;
    if (stalled_) return;
    const std::uint32_t offset = address - kRegisters.base;
    if (i.is_store()) environment_.write_register(offset, x[i.rs2]);
    return retire(i, i.is_store() ? 0 : environment_.read_register(offset), 1 + register_cycles_);
  }
  if (kRegisters.holds(address)) {
    environment_.misuse(fmt::format("{}-byte {} {:#010x}; registers take 32-bit accesses only",
                                    i.access_bytes(), verb, address));
  } else if (kRom.holds(address)) {
    environment_.misuse(
        fmt::format("write to the ROM at {:#010x} ({})", address, image_.name_of(address)));
  } else {
    constexpr Region kBelowStack{kSram.base - kSram.bytes, kSram.bytes};
    environment_.misuse(fmt::format("{} unmapped address {:#010x}{}", verb, address,
                                    kBelowStack.holds(x[kSp]) ? ": the stack has overflowed" : ""));
  }
  raise(i.is_store() ? Cause::kStoreFault : Cause::kLoadFault, address);
}

void Hart::read_uninitialised(std::uint32_t address) {
  constexpr std::uint32_t kNearFrames = 4096;
  std::string place =
      address - x[kSp] < kNearFrames ? fmt::format(" (sp+{})", address - x[kSp]) : "";
  if (image_.symbol_at(address) != nullptr) place = " (" + image_.name_of(address) + ")";
  environment_.misuse(fmt::format("read of uninitialised SRAM at {:#010x}{}", address, place));
}

void Hart::fetch_fault() {
  // A trap without a handler is not a second mistake: the trap loop's report covers it.
  if (traps_in_a_row_ == 0) {
    environment_.misuse(fmt::format("instruction fetch from unmapped address {:#010x}", pc));
  }
  raise(Cause::kFetchFault, pc);
}

void Hart::access_csr(const Instruction& i, std::uint32_t operand) {
  const std::optional<std::uint32_t> old = csrs.read(i.imm, counts_);
  if (!old) return raise(Cause::kIllegalInstruction, i.bits);
  const bool replaces = i.op == Op::kCsrrw || i.op == Op::kCsrrwi;
  if (replaces || i.rs1 != 0) {
    const bool sets = i.op == Op::kCsrrs || i.op == Op::kCsrrsi;
    const std::uint32_t changed = sets ? *old | operand : *old & ~operand;
    const Counts next{counts_.cycle + 1, counts_.instructions + 1};
    if (!csrs.write(i.imm, replaces ? operand : changed, next)) {
      return raise(Cause::kIllegalInstruction, i.bits);
    }
    limit_ = 0;
  }
  retire(i, *old);
}

void Hart::return_from_trap() {
  retire({}, 0, kJumpCycles);
  pc = csrs.leave_trap();
  calls_.leave_trap();
  if (pc != last_exception_pc_) traps_in_a_row_ = 0;
  limit_ = 0;
}

void Hart::raise(Cause cause, std::uint32_t value) {
  if (traps_in_a_row_ == 0) {
    first_trap_ = {cause, value};
    backtrace(first_trap_place_);
  }
  last_exception_pc_ = pc;
  if (++traps_in_a_row_ == kTrapsInALoop) environment_.trap_loop(first_trap_, first_trap_place_);
  enter_trap({cause, value});
}

void Hart::enter_trap(const Trap& trap) {
  for (HartObserver* observer : observers_) observer->trapped(trap);
  calls_.enter({.pc = pc, .trapped = true});
  pc = csrs.enter_trap(trap.cause, trap.value, pc);
  counts_.cycle += kJumpCycles;
}

}  // namespace rnicsim::core
