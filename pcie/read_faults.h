// What can go wrong with a read of host memory. See docs/faults.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace rnicsim::pcie {

/// What the root complex does in place of a good answer.
enum class ReadFault : std::uint8_t {
  kNone,
  kDropped,   // no completion
  kRefused,   // Unsupported Request
  kPoisoned,  // the first completion has wrong data, and says so
};

/// Asked about each read as it reaches the root complex, with its address.
using ReadSpoiler = std::function<ReadFault(std::uint64_t)>;

/// A DMA request that has failed.
struct ReadError {
  ReadFault cause = ReadFault::kRefused;
  std::string_view channel;
  std::uint64_t address = 0;
};

}  // namespace rnicsim::pcie
