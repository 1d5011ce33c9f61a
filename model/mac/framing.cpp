#include "model/mac/framing.h"

#include <algorithm>
#include <utility>

namespace rnicsim {

sim::Slice pad(sim::Slice bytes, sim::BufferPool& pool) {
  const std::uint32_t added = sealed_length(bytes.length) - bytes.length;
  make_writable(bytes, pool, added);
  std::fill_n(bytes.data() + bytes.length, added - protocol::kFcsBytes, std::uint8_t{0});
  bytes.length += added;
  return bytes;
}

sim::Slice seal(sim::Slice bytes, bool bad, sim::BufferPool& pool) {
  Frame frame{pad(std::move(bytes), pool)};
  write_fcs(frame);
  if (bad) frame.bytes.bytes().back() ^= 0xFFU;
  return std::move(frame.bytes);
}

FrameVerdict verdict_on(const Frame& frame) {
  const protocol::Bytes bytes = frame.without_fcs();
  if (bytes.size() < protocol::kMinFrameBytes) return FrameVerdict::kRunt;
  if (!has_good_fcs(frame)) return FrameVerdict::kBadFcs;
  if (!protocol::is_mac_control(bytes)) return FrameVerdict::kData;
  return protocol::parse_pause_frame(bytes) ? FrameVerdict::kPause : FrameVerdict::kOtherControl;
}

}  // namespace rnicsim
