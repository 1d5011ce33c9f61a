// Just enough of x86-64 to tell which memory an instruction uses.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace rnicsim::preload {

struct Operand {
  enum class Kind : std::uint8_t {
    kNone,  ///< or only the top of the stack
    kMemory,
    kUnknown,
    kTrap,  ///< the instruction enters the kernel, or shows the trap flag
  };

  Kind kind = Kind::kNone;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  ///< at most
};

/// Of the instruction that is next to run.
Operand next_operand(const mcontext_t& state);

}  // namespace rnicsim::preload
