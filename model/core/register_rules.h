#pragma once

#include <cstdint>
#include <string>

namespace rnicsim::core {

/// Whether firmware has a register at `offset`.
bool is_register(std::uint32_t offset);

/// What is wrong with writing `value` to a register that reads as `present`; empty if nothing is.
/// Writing back what a read-only field holds is allowed, as a read-modify-write does that.
std::string judge_write(std::uint32_t offset, std::uint32_t value, std::uint32_t present);

}  // namespace rnicsim::core
