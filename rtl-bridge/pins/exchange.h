// Between the streams and the transactors of a design that keeps its own time. It stores each input
// whole until a transactor has shown it to the design, and writes each output to its stream once
// the scoreboard has passed it. A transactor for another bus needs nothing but this.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/sim/probe.h"
#include "rtl-bridge/kits/edge_streams.h"
#include "rtl-bridge/pins/scoreboard.h"

namespace rnicsim::rtl {

class Exchange final : Scoreboard::Host {
 public:
  struct Setting {
    sim::Block& adapter;
    std::string subject;
    EdgeStreams& streams;
    std::unique_ptr<Predictor> predictor;
    bool checks;
    Tally& tally;
    std::function<void(const Transaction&)> announce;  ///< each transaction that passes through
    std::function<bool()> lockstep_input_open;         ///< of the inputs that are not served here
  };

  explicit Exchange(Setting setting);

  /// Each interface is served here or in lock-step. `wiring` is null if the design lacks it; such
  /// an input is dropped unless it is left to the model.
  void serve_input(std::uint32_t index, const Wiring* wiring, bool by_model);
  void serve_output(std::uint32_t index);
  [[nodiscard]] Scoreboard& scoreboard() { return scoreboard_; }
  [[nodiscard]] const Scoreboard& scoreboard() const { return scoreboard_; }

  /// Around the transactors' work of each cycle.
  void begin_cycle(sim::Cycle cycle);
  void end_cycle();
  [[nodiscard]] sim::Cycle next_event() const { return next_event_; }

  // For transactors.

  /// The oldest transaction of an input, which is on offer from now on; or null.
  const Transaction* offer(std::uint32_t index);
  /// The design has taken all of it, starting in cycle `first`.
  void taken(std::uint32_t index, sim::Cycle first);
  /// Whether an output may go on, as far as its reader is concerned.
  [[nodiscard]] bool has_room(std::uint32_t index) const {
    return lanes_[index].queue.size() < kMostStored;
  }
  /// Throws RtlFailure.
  void put(std::uint32_t index, Seen seen);
  /// Whether the stimulus wants a gap on the pins now. Each `channel` has gaps of its own.
  [[nodiscard]] bool stalls(std::uint32_t index, std::uint32_t channel = 0) const {
    const sim::StreamConfig& config = lanes_[index].stream->config();
    return !config.stall.is_zero() &&
           config.stall.hit_by(
               sim::mix(~config.stall_seed + (std::uint64_t{channel} << 48U) + now_));
  }

 private:
  static constexpr std::size_t kMostStored = 4;

  /// One interface. An input's transactions are dated with the cycle from which they are whole.
  struct Lane {
    std::uint32_t index = 0;
    sim::StreamBase* stream = nullptr;
    bool packets = false;
    std::deque<Transaction> queue;

    const View* view = nullptr;
    bool by_model = false;
    bool open = false;  ///< the newest packet is not whole yet
    bool admitted = false;
    bool offered = false;
    bool told = false;

    std::optional<sim::PacketWriter> writer;
  };

  Lane& join(std::uint32_t index);
  void take_packets(Lane& lane);
  void take_record(Lane& lane);
  bool head_is_whole(const Lane& lane);
  /// Decides whether the oldest input is for the design. True if it has left the queue.
  bool admit(Lane& lane);
  bool pass_by(Lane& lane);
  void tell(Lane& lane, bool by_model);
  void flush(Lane& lane);

  bool reveal_input() override;
  [[nodiscard]] bool input_arriving() const override { return setting_.lockstep_input_open(); }
  void pass(Transaction output) override;

  Setting setting_;
  Scoreboard scoreboard_;
  std::vector<Lane> lanes_;
  std::vector<Lane*> inputs_;
  std::vector<Lane*> outputs_;
  sim::Cycle now_ = 0;
  sim::Cycle next_event_ = sim::kNever;

  // Where some descriptors are left to the model, their payloads must go the same way.
  Lane* descriptors_ = nullptr;
  Lane* payloads_ = nullptr;
  std::uint64_t payloads_due_ = 0;
};

}  // namespace rnicsim::rtl
