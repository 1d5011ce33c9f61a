// What the MAC does to a frame's bytes on the way out, and finds in them on the way in.
#pragma once

#include <cstdint>

#include "model/mac/wire.h"

namespace rnicsim {

/// The length of a frame of `length` bytes once it has its padding and FCS.
constexpr std::uint32_t sealed_length(std::uint32_t length) {
  return std::max(length, protocol::kMinFrameBytes) + protocol::kFcsBytes;
}

/// Adds padding, and room for the FCS.
sim::Slice pad(sim::Slice bytes, sim::BufferPool& pool);
/// Adds padding and the FCS, of which the last byte is inverted if the frame is `bad`.
sim::Slice seal(sim::Slice bytes, bool bad, sim::BufferPool& pool);

enum class FrameVerdict : std::uint8_t { kData, kPause, kOtherControl, kRunt, kBadFcs };

FrameVerdict verdict_on(const Frame& frame);

}  // namespace rnicsim
