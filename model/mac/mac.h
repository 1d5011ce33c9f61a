#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/mac/mac_params.h"
#include "model/mac/receiver.h"
#include "model/mac/transmitter.h"
#include "model/mac/wire.h"
#include "model/sim/block.h"
#include "model/sim/stream.h"

namespace rnicsim {

/// An Ethernet MAC with eight priorities and priority flow control. See docs/blocks/mac.md.
///
///     transmit stream -> pad, FCS -> 8 queues -> strict priority or ETS, unless paused -> wire
///     receive stream  <- strict priority <- 8 buffers with XOFF and XON <- FCS check <- wire
///
/// RoCE and plain Ethernet have a pair of streams each. Frames for the port's own address turn
/// round before the wire, and multicast RoCE frames go both ways.
///
/// All streams are on the core clock and carry frames without FCS. Received frames keep their
/// padding. A transmit stream never waits, because its frames were admitted by credit.
class Mac final : public sim::Block, public WirePort {
 public:
  /// Reads `transmit` and writes `receive`. Throws sim::InputError if `params` are not valid.
  Mac(const sc_core::sc_module_name& name, sim::Clock& core, const MacParams& params,
      sim::ByteStream& transmit, sim::ByteStream& receive);

  /// Adds the streams for frames that are not RoCE, before cycle 0. Whoever writes `transmit` takes
  /// transmit_credits() of protocol::frame_priority() first, for at most MacParams::kJumboBytes.
  /// The reader of `receive` must keep taking, since RoCE frames wait behind its frames.
  void connect_plain(sim::ByteStream& transmit, sim::ByteStream& receive);

  /// Take credits_for() a frame, on the core clock, before it enters the pipeline that feeds the
  /// MAC. They come back once it has left, so a paused priority never blocks that pipeline.
  sim::CreditPool& transmit_credits(unsigned priority) { return transmitter_.credits(priority); }
  /// `frame_bytes` runs from the Ethernet header through the ICRC.
  static constexpr std::uint32_t credits_for(std::uint32_t frame_bytes) {
    return MacTransmitter::cells_for(frame_bytes);
  }

  /// The source of PFC frames, and the destination of frames that are looped back.
  void set_address(const protocol::MacAddress& address) { transmitter_.set_address(address); }
  /// Frames for these are looped back too, and with any, so is every frame for a group.
  void set_vf_addresses(const std::vector<protocol::MacAddress>& addresses) {
    transmitter_.set_vf_addresses(addresses);
  }
  /// The settings that it was made with, every automatic one resolved.
  [[nodiscard]] const MacParams& params() const { return params_; }

  /// From the core clock. The writes cross to the word clock, and take effect one by one.
  void configure(std::span<const MacWrite> writes);
  /// The same at once, before cycle 0 and before hand_over(): for the values after a reset.
  void preset(std::span<const MacWrite> writes);
  [[nodiscard]] bool is_preset() const { return preset_; }
  /// A half that is off loses the frames for, or from, the wire. Both start on.
  void set_enabled(bool transmit, bool receive);

  /// The longest that the peer has paused any priority, up to the present.
  [[nodiscard]] sim::Time paused_time() const { return transmitter_.paused_time(); }

  /// From now on a good frame's FCS is worked out only if something on its way could damage or read
  /// it. This changes no result, but the probes may show frames with `fcs_implied`.
  void imply_fcs() { transmitter_.imply_fcs(); }

  void connect(FrameSink& peer) override { transmitter_.connect(peer); }
  void receive(Frame frame) override { receiver_.receive(std::move(frame)); }
  void set_carrier(bool up, sim::Time time) override;

  /// A fault: no received frame starts to leave its buffer from `from` to before `until`, which may
  /// be sim::kNever. Calls come in time order, and `from` is not in the past.
  void stall_receive(sim::Time from, sim::Time until) { receiver_.stall(from, until); }

  /// What a MacLogic works with.
  struct Parts {
    MacClocks& clocks;
    MacTransmitter& transmitter;
    MacReceiver& receiver;
  };
  /// Hands the MAC's decisions to `logic`, before cycle 0.
  Parts hand_over(MacLogic& logic);

  /// Fires for every frame sent, exactly at its `first_bit`, so in time order across all MACs.
  /// Frames that start in the same picosecond fire in the wheel's order of blocks.
  sim::Probe<const Frame&> on_transmit;
  /// Fires for every frame that arrives, good or bad, when it reaches the core clock.
  sim::Probe<const Frame&> on_receive;
  /// Fires for every frame looped back, at its `first_bit`. on_receive does not show these, and
  /// on_transmit only the multicast ones.
  sim::Probe<const Frame&> on_loopback;
  /// Fires in place of on_transmit while the link is down.
  sim::Probe<const Frame&> on_discard;
  /// Fires on the core clock, in sim::Phase::kPorts, when the link has gone down or come up.
  sim::Probe<bool> on_link;
  using Half = MacHalf;
  /// Fires for every frame that is lost because a half is off.
  sim::Probe<Half> on_disabled_use;

 private:
  void step() override;
  void take_frames(sim::ByteStream& stream, MacTransmitter::Source source);

  MacParams params_;
  MacClocks clocks_;
  sim::ByteStream& input_;
  sim::ByteStream* plain_input_ = nullptr;
  MacTransmitter transmitter_;
  MacReceiver receiver_;
  bool preset_ = false;
  sim::Cycle written_ = 0;  // the word of the latest register write
};

}  // namespace rnicsim
