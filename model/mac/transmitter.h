#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/mac/ets_arbiter.h"
#include "model/mac/flow_control.h"
#include "model/mac/mac_common.h"
#include "model/mac/mac_logic.h"
#include "model/mac/pause_counters.h"
#include "model/mac/port_counters.h"
#include "model/mac/wire.h"
#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/credit_pool.h"
#include "model/sim/probe.h"

namespace rnicsim {

class MacReceiver;

/// The transmit queues, the pause timers and the serialiser. It runs on the wire's byte clock, and
/// all that it hears of is dated with an edge of the word clock.
class MacTransmitter final : public sim::Process, public sim::Part {
 public:
  using Source = MacSource;
  struct Probes {
    const sim::Probe<const Frame&>& on_transmit;
    const sim::Probe<const Frame&>& on_loopback;
    const sim::Probe<const Frame&>& on_discard;
  };

  static constexpr std::uint32_t kCellBytes = 64;
  static constexpr std::uint32_t cells_for(std::uint32_t bytes) {
    return sim::ceil_div(bytes, kCellBytes);
  }

  MacTransmitter(sim::Block& mac, MacClocks& clocks, const MacParams& params, const Probes& probes);

  void connect(FrameSink& peer) { peer_ = &peer; }
  void imply_fcs() { implies_fcs_ = true; }
  void connect_loop(MacReceiver& receiver) { loop_ = &receiver; }
  void set_address(const protocol::MacAddress& address);
  void set_vf_addresses(const std::vector<protocol::MacAddress>& addresses) {
    vf_addresses_ = addresses;
  }
  sim::CreditPool& credits(unsigned priority) { return queues_.at(priority).credits; }
  [[nodiscard]] sim::Time paused_time() const { return obeyed_.longest(); }

  /// The beats of `burst`, which are taken from `stream` in `run`.
  void take(Source source, const sim::ByteStream& stream, sim::Burst& burst, sim::Run run);
  /// The peer's request.
  void obey(const protocol::PauseRequest& request, sim::Cycle word);
  void set_marks(const BufferMarks& marks, sim::Cycle word);
  void set_carrier(bool up, sim::Cycle word);
  void write(const MacWrite& write, sim::Cycle word);
  void apply(const MacWrite& write);
  /// `on_use` fires for each frame that is then discarded. Null turns it on again.
  void disable(const sim::Probe<MacHalf>* on_use) { disabled_ = on_use; }
  /// The priorities for which the peer is asked to wait.
  [[nodiscard]] unsigned pausing() const { return carrier_ ? watch_.pausing() : 0; }

  void report(sim::Report& report) const override;

  struct Queued {
    Frame frame;
    sim::Cycle ready = 0;
    std::uint32_t cells = 0;
    unsigned priority = 0;
    bool roce = false;
    bool to_wire = false;
    bool to_loop = false;
  };
  /// A MacLogic's choice: a sealed pause frame, or if that is empty the first frame of a queue.
  struct Grant {
    unsigned priority = 0;
    sim::Slice pause_frame;
  };

  void hand_over(MacLogic& logic) { logic_ = &logic; }
  Queued& enqueue(Source source, sim::Slice sealed, const MacLogic::Ticket& ticket);
  void grant(Grant grant, sim::Cycle byte_time) { grants_.send(byte_time, std::move(grant)); }

 private:
  struct Queue {
    Queue(unsigned priority, sim::Block& mac, sim::Clock& core, const MacParams& params);

    [[nodiscard]] std::size_t size() const { return roce.size() + plain.size(); }
    /// The one whose first frame is ready first. Frames are queued ahead of their dates, so a
    /// single ring would not keep two streams in order.
    sim::Ring<Queued>& oldest() {
      if (plain.empty()) return roce;
      return roce.empty() || plain.front().ready < roce.front().ready ? plain : roce;
    }

    sim::Ring<Queued> roce;
    sim::Ring<Queued> plain;
    sim::CreditPool credits;
  };

  [[nodiscard]] sim::Cycle word() const { return now() >> clocks_.word_shift; }
  MacLogic::Ticket ticket_for(Source source, const sim::ByteStream& stream, std::uint32_t length,
                              sim::Cycle last_beat);
  void step() override;
  void take_writes();
  void change_carrier(bool up);
  void run_pause_timers();
  void watch_buffers();
  void choose_frame();
  void follow(Grant grant);
  void send_pause_frame(sim::Slice sealed);
  void send_data_frame(unsigned priority);
  [[nodiscard]] sim::Cycle may_start(unsigned priority);
  /// Takes the serialiser for `frame`, and dates it.
  void serialise(Frame& frame);
  void route(Queued& queued);
  void put_on_wire(Frame&& frame);
  void plan_next_frame();

  const MacClocks& clocks_;
  const MacParams& params_;
  Probes probes_;
  FrameSink* peer_ = nullptr;
  MacReceiver* loop_ = nullptr;
  std::optional<protocol::MacAddress> address_;
  std::vector<protocol::MacAddress> vf_addresses_;

  MacLogic* logic_ = nullptr;

  std::array<sim::Cycle, 2> sealed_{};  // for each source, the core cycle of the latest sealed beat
  sim::Cycle wire_free_ = 0;
  unsigned occupied_ = 0;
  bool carrier_ = true;
  bool implies_fcs_ = false;
  const sim::Probe<MacHalf>* disabled_ = nullptr;
  sim::Cycle carrier_changed_ = 0;
  EtsArbiter arbiter_;
  PauseTimers timers_;
  BufferMarks marks_;
  BufferWatch watch_;
  sim::Cycle warned_since_ = sim::kNever;
  PauseAnnouncer announcer_;

  sim::Channel<protocol::PauseRequest> pause_requests_{*this, "pause frames not obeyed yet"};
  sim::Channel<BufferMarks> new_marks_{*this, "XOFF or XON requests not seen yet"};
  sim::Channel<bool> carrier_changes_{*this, "changes of carrier not seen yet"};
  sim::Channel<MacWrite> writes_{*this, "register writes on their way"};
  sim::Channel<Grant> grants_{*this, "frames chosen but not started"};

  sim::Counter frames_{block(), "tx_frames", "frames sent, pause frames included"};
  sim::Counter bytes_{block(), "tx_bytes", "bytes sent, destination address through FCS"};
  sim::Counter aborted_{block(), "tx_aborted", "frames marked bad upstream, sent with a wrong FCS"};
  sim::Counter pause_frames_{block(), "tx_pause_frames",
                             "PFC and PAUSE frames sent, XOFF and XON alike"};
  sim::Counter storm_warnings_{
      block(), "tx_pause_storm_warning_events",
      "times that the receive side was stuck for 85% of the storm timeout"};
  sim::Counter storm_errors_{block(), "tx_pause_storm_error_events",
                             "times that it was stuck for all of it, and pausing stopped"};
  PauseCounters sent_{block(),
                      clock(),
                      {"tx_pauses", "frames sent that pause this priority", "tx_paused_ns",
                       "time for which the peer was asked to pause this priority"}};
  PauseCounters obeyed_{block(),
                        clock(),
                        {"rx_pauses", "frames obeyed that pause this priority", "paused_ns",
                         "time for which the peer paused this priority"}};
  sim::Counter looped_{block(), "loopback_frames", "frames passed to this port's own receiver"};
  sim::Counter discards_{block(), "port_xmit_discards",
                         "frames not sent because the link was down"};
  PortTraffic traffic_{block(), "xmit"};
  PerPriority<Queue> queues_;
};

}  // namespace rnicsim
