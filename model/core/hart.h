#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/core/call_stack.h"
#include "model/core/csrs.h"
#include "model/core/instruction.h"
#include "model/core/memory.h"

namespace rnicsim::core {

/// What each kind of instruction costs, in cycles. Any other takes one.
inline constexpr std::uint32_t kLoadCycles = 2;
inline constexpr std::uint32_t kMultiplyCycles = 2;
inline constexpr std::uint32_t kDivideCycles = 34;
inline constexpr std::uint32_t kJumpCycles = 3;  ///< also a taken branch, a trap and mret

struct Trap {
  Cause cause = Cause::kIllegalInstruction;
  std::uint32_t value = 0;
};

/// What lies outside a hart and its memories.
class HartEnvironment {
 public:
  virtual ~HartEnvironment() = default;

  virtual std::uint32_t read_register(std::uint32_t offset) = 0;
  virtual void write_register(std::uint32_t offset, std::uint32_t value) = 0;
  /// The present instruction does something that it should not.
  virtual void misuse(const std::string& what) = 0;
  /// Exceptions follow each other and no handler gets past them. `first` began it, at `where`.
  virtual void trap_loop(const Trap& first, const Backtrace& where) = 0;
};

/// A debugger or a trace.
class HartObserver {
 public:
  virtual ~HartObserver() = default;

  /// It may change the registers and the memory.
  virtual void before_instruction() {}
  virtual void retired(const Instruction& /*instruction*/, std::uint32_t /*pc*/, Counts /*start*/) {
  }
  /// Before the hart moves to the handler.
  virtual void trapped(const Trap& /*trap*/) {}
};

/// An RV32IMC hart with machine mode alone. It counts its own cycles, and runs ahead of the rest
/// of the NIC for as long as it needs only its ROM and SRAM.
class Hart {
 public:
  /// An access to a register takes 1 + `register_cycles`.
  Hart(const Image& image, HartEnvironment& environment, std::uint32_t register_cycles);

  /// The SRAM keeps its contents.
  void reset();
  /// Executes from cycle() until `limit` is reached. It returns sooner around an access to a
  /// register, which only the first instruction may make, when the interrupt enables may have
  /// changed, and at wfi.
  void run(std::uint64_t limit);
  void wake() { asleep_ = false; }
  void idle_until(std::uint64_t cycle) { counts_.cycle = cycle; }

  [[nodiscard]] Counts counts() const { return counts_; }
  [[nodiscard]] bool asleep() const { return asleep_; }
  void backtrace(Backtrace& into) const { calls_.trace(pc, into); }
  /// The exception that no handler has got past yet, or null.
  [[nodiscard]] const Trap* open_trap() const {
    return traps_in_a_row_ != 0 ? &first_trap_ : nullptr;
  }
  /// The one at the PC, if that is in memory.
  [[nodiscard]] std::optional<Instruction> next_instruction() const;

  void add(HartObserver& observer) { observers_.push_back(&observer); }
  void remove(HartObserver& observer) { std::erase(observers_, &observer); }

  std::array<std::uint32_t, 32> x{};
  std::uint32_t pc = 0;
  Csrs csrs;
  Memory memory;

 private:
  static constexpr std::size_t kDecoded = 2048;
  static constexpr unsigned kTrapsInALoop = 64;

  void step();
  void step_observed();
  bool fetch(std::uint32_t& bits) const;
  void execute(const Instruction& i);
  void retire(const Instruction& i, std::uint32_t result, std::uint32_t cycles = 1);
  void branch(const Instruction& i, bool taken);
  void jump(const Instruction& i, std::uint32_t target);
  void add_immediate(const Instruction& i);
  template <class T>
  void load(const Instruction& i);
  template <class T>
  void store(const Instruction& i);
  void access_outside_memory(const Instruction& i, std::uint32_t address);
  void read_uninitialised(std::uint32_t address);
  void fetch_fault();
  void access_csr(const Instruction& i, std::uint32_t operand);
  void return_from_trap();
  void raise(Cause cause, std::uint32_t value);
  void enter_trap(const Trap& trap);

  const Image& image_;
  HartEnvironment& environment_;
  std::uint32_t register_cycles_;
  Counts counts_;
  std::uint64_t start_ = 0;  // of this run
  std::uint64_t limit_ = 0;
  bool asleep_ = false;
  bool stalled_ = false;  // an access to a register waits for the rest of the NIC to catch up
  CallStack calls_;
  std::vector<HartObserver*> observers_;
  std::array<Instruction, kDecoded> decoded_{};  // by PC; an entry counts if its bits match

  unsigned traps_in_a_row_ = 0;
  std::uint32_t last_exception_pc_ = 0;
  Trap first_trap_;
  Backtrace first_trap_place_;
};

}  // namespace rnicsim::core
