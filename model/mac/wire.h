// The NIC's edge towards the network: whole Ethernet frames, dated in picoseconds. A MAC, a link
// and a switch port all speak it, in both directions.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "model/protocol/ethernet.h"
#include "model/sim/buffer.h"
#include "model/sim/time.h"

namespace rnicsim {

struct Frame {
  sim::Slice bytes;         ///< destination address through FCS
  sim::Time first_bit = 0;  ///< when the preamble starts
  sim::Time last_bit = 0;   ///< when the FCS has ended
  /// The FCS is right, but its four bytes have not been worked out. Only a sink that
  /// takes_implied_fcs() is given such a frame.
  bool fcs_implied = false;

  /// What a capture holds. Empty if the frame is too short to have an FCS.
  [[nodiscard]] std::span<std::uint8_t> without_fcs() const {
    if (bytes.length < protocol::kFcsBytes) return {};
    return bytes.bytes().first(bytes.length - protocol::kFcsBytes);
  }
};

class FrameSink {
 public:
  virtual ~FrameSink() = default;
  /// Frames come in order of `last_bit`, and are announced no later than their `first_bit`: the
  /// dates usually lie in the future, and the sink must not act before them.
  virtual void receive(Frame frame) = 0;
  /// A promise to spell_out_fcs() before the frame is damaged, or goes to a sink that needs it.
  [[nodiscard]] bool takes_implied_fcs() const { return takes_implied_fcs_; }

 protected:
  bool takes_implied_fcs_ = false;
};

/// One end of a full-duplex wire.
class WirePort : public FrameSink {
 public:
  /// Names the sink of the frames that this port sends. Without one they are lost.
  virtual void connect(FrameSink& peer) = 0;
  /// The signal is lost or back at `time`, which is not in the past. Calls come in time order, and
  /// a port starts with its carrier up.
  virtual void set_carrier(bool /*up*/, sim::Time /*time*/) {}
};

/// A copy of `bytes` with headroom and tailroom.
inline sim::Slice copy_of(const sim::Slice& bytes, sim::BufferPool& pool) {
  sim::Slice copy = pool.packet(bytes.length);
  std::memcpy(copy.data(), bytes.data(), bytes.length);
  return copy;
}

/// Makes it safe to change `bytes` and the `tailroom` (at most sim::kTailroom) after them. It
/// copies only if the buffer is shared or too short.
inline void make_writable(sim::Slice& bytes, sim::BufferPool& pool, std::uint32_t tailroom = 0) {
  const bool fits = bytes.offset + bytes.length + tailroom <= bytes.buffer.capacity();
  if (!fits || !bytes.buffer.unique()) bytes = copy_of(bytes, pool);
}

/// Fills the last four bytes of a writable frame.
void write_fcs(const Frame& frame);
bool has_good_fcs(const Frame& frame);
/// After a change to a writable frame that is meant to stay good.
inline void renew_fcs(const Frame& frame) {
  if (!frame.fcs_implied) write_fcs(frame);
}
/// Any who share the buffer have the same bytes, and so the same FCS.
inline void spell_out_fcs(Frame& frame) {
  if (std::exchange(frame.fcs_implied, false)) write_fcs(frame);
}
inline void hand_to(FrameSink& sink, Frame&& frame) {
  if (!sink.takes_implied_fcs()) spell_out_fcs(frame);
  sink.receive(std::move(frame));
}

}  // namespace rnicsim
