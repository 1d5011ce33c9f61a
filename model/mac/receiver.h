#pragma once

#include <cstdint>
#include <optional>

#include "model/mac/framing.h"
#include "model/mac/mac_common.h"
#include "model/mac/port_counters.h"
#include "model/mac/transmitter.h"
#include "model/mac/wire.h"
#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/stream.h"

namespace rnicsim {

/// The frame checks and the receive buffers, whose levels are kept on the core clock.
class MacReceiver final : public sim::Process, public sim::Part {
 public:
  /// What the frame checker takes in each cycle of the word clock.
  static constexpr std::uint32_t kBeatBytes = 64;

  MacReceiver(sim::Block& mac, MacClocks& clocks, const MacParams& params,
              MacTransmitter& transmitter, sim::ByteStream& output,
              const sim::Probe<const Frame&>& on_receive, const sim::Probe<bool>& on_link);

  void connect_plain(sim::ByteStream& output);
  void receive(Frame&& frame);
  /// A frame from this port's own transmitter, announced like one from the wire.
  void loop_back(Frame frame);
  void set_carrier(bool up, sim::Cycle mac_cycle);
  void stall(sim::Time from, sim::Time until);
  void write(const MacWrite& write, sim::Cycle cycle);
  void apply(const MacWrite& write);
  /// `on_use` fires for each frame that is then dropped. Null turns it on again.
  void disable(const sim::Probe<MacHalf>* on_use) { disabled_ = on_use; }
  void report(sim::Report& report) const override;

  void hand_over(MacLogic& logic) { logic_ = &logic; }
  /// A frame that a MacLogic has checked. `data` is what it passed on, without the FCS.
  void deliver(MacLogic::Arrival arrival, FrameVerdict verdict, sim::Slice data);

 private:
  struct Arrival {
    Frame frame;
    FrameVerdict verdict = FrameVerdict::kData;
    sim::Slice data;  // empty if it is the frame's own
  };
  struct Stall {
    sim::Cycle from = 0;
    sim::Cycle until = 0;
  };
  struct Stored {
    sim::Slice bytes;
    bool roce = false;
  };
  struct Buffer {
    Buffer(unsigned priority, sim::Block& mac);

    sim::Ring<Stored> frames;

    sim::Counter drops;
    sim::Counter peak;
  };

  void step() override;
  void change_carrier(bool up);
  void accept_from_wire(Arrival&& arrival);
  void accept(Arrival&& arrival, bool looped);
  void sort(sim::Slice&& data, bool looped);
  void store(Stored&& frame, bool looped);
  bool stalled();
  void start_next_frame();
  void free_departed_frame();
  void set_level(unsigned priority, std::uint32_t bytes);
  void tell_levels();

  const MacClocks& clocks_;
  const MacParams& params_;
  MacTransmitter& transmitter_;
  const sim::Probe<const Frame&>& on_receive_;
  const sim::Probe<bool>& on_link_;

  sim::Channel<Arrival> arrivals_{*this, "frames on their way in"};
  sim::Channel<Arrival> looped_{*this, "frames on their way round"};
  sim::Channel<bool> carrier_changes_{*this, "changes of carrier not seen yet"};
  sim::Channel<MacWrite> writes_{*this, "register writes on their way"};
  sim::PacketWriter roce_writer_;
  std::optional<sim::PacketWriter> plain_writer_;
  sim::PacketWriter* writer_ = &roce_writer_;  // of the frame that is leaving, or left last
  bool carrier_ = true;
  const sim::Probe<MacHalf>* disabled_ = nullptr;
  std::uint32_t xoff_ = params_.xoff_bytes;
  std::uint32_t xon_ = params_.xon_bytes;
  unsigned occupied_ = 0;
  PerPriority<std::uint32_t> levels_{};  // bytes, with the frame that is leaving
  BufferMarks marks_;
  BufferMarks marks_told_;
  sim::Cycle checked_ = 0;  // the word of the checker's latest beat
  sim::Ring<Stall> stalls_;
  MacLogic* logic_ = nullptr;
  unsigned leaving_priority_ = 0;
  std::uint32_t leaving_bytes_ = 0;

  sim::Counter frames_{block(), "rx_frames",
                       "frames received with a good FCS, pause frames included"};
  sim::Counter bytes_{block(), "rx_bytes", "bytes of those, destination address through FCS"};
  sim::Counter pause_frames_{block(), "rx_pause_frames", "PFC and PAUSE frames received"};
  sim::Counter other_control_{block(), "rx_unknown_control", "other MAC control frames, dropped"};
  sim::Counter runts_{block(), "rx_runts", "frames dropped for being under 64 bytes"};
  sim::Counter fcs_errors_{block(), "rx_fcs_errors", "frames dropped for a wrong FCS"};
  sim::Counter drops_{block(), "rx_drops", "good frames dropped for want of buffer space"};
  sim::Counter plain_drops_{block(), "rx_plain_drops",
                            "frames dropped because they are not RoCE and have no stream"};
  sim::Counter down_drops_{block(), "rx_link_down_drops",
                           "frames that came while the link was down"};
  sim::Counter errors_{block(), "port_rcv_errors", "runts and frames with a wrong FCS"};
  sim::Counter link_downed_{block(), "link_downed", "times that the link went down"};
  PortTraffic traffic_{block(), "rcv"};
  PerPriority<Buffer> buffers_;
};

}  // namespace rnicsim
