#pragma once

#include <cstdint>
#include <vector>

#include "model/protocol/icrc.h"

namespace rnicsim::rtl {

/// What the inserter makes of a frame: the same, and its ICRC if it is RoCE.
inline std::vector<std::uint8_t> with_icrc(std::vector<std::uint8_t> frame) {
  if (protocol::is_roce(frame)) {
    frame.resize(frame.size() + protocol::kIcrcBytes);
    protocol::store_icrc(frame);
  }
  return frame;
}

inline std::vector<std::uint8_t> without_icrc(std::vector<std::uint8_t> frame) {
  if (protocol::is_roce(frame)) frame.resize(frame.size() - protocol::kIcrcBytes);
  return frame;
}

}  // namespace rnicsim::rtl
