// Transactors that move a stream's beats to and from the pins in the very cycles of the stream, as
// the model would. For exact comparison the model runs on a shadow of each stream. A shadow input
// gets a copy of every write, and a shadow output is drained when the real one is, so the model
// sees the same offers, stalls and credits; each cycle of the RTL is checked against the transfers
// that it has committed.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "rtl-bridge/kits/edge_streams.h"
#include "rtl-bridge/pins/transactor.h"
#include "rtl-bridge/pins/wiring.h"

namespace rnicsim::rtl {

/// The most that the inputs so far can turn into. It stops RTL that runs away, with no model.
struct Allowance {
  std::uint64_t packets = UINT64_MAX;             ///< on each output
  std::uint32_t packet_bytes = kMostPacketBytes;  ///< of any one of them

  /// For each packet or record offered to the block, which is number `index` on its input.
  void admit(std::uint64_t index, std::uint32_t bytes);
};

/// Names the byte at `offset` of an output packet, given as much of it as the model has made.
using ByteNamer = std::function<std::string(protocol::Bytes packet, std::uint32_t offset)>;

struct LockstepSetting {
  sim::Block& adapter;  ///< it steps after the model in every cycle
  Place place;
  const Wiring& wiring;
  std::uint32_t index;  ///< of the interface
  EdgeStreams& streams;
  EdgeStreams* shadows;  ///< null if no model runs
  bool timed;            ///< whether its transfers must be the model's
  Allowance& allowance;
  Tally& tally;
  ByteNamer namer;
};

std::unique_ptr<Transactor> make_lockstep_input(const LockstepSetting& setting);
std::unique_ptr<Transactor> make_lockstep_output(const LockstepSetting& setting);

/// What both directions share: the check of when beats are transferred.
class Lockstep : public Transactor {
 public:
  [[nodiscard]] sim::Cycle next_event() const final {
    return std::min(Transactor::next_event(), next_due());
  }
  void finish(sim::Cycle cycle) const override;

 protected:
  /// `pin` is the RTL's half of the handshake.
  Lockstep(const LockstepSetting& setting, const char* pin);

  [[nodiscard]] bool timed() const { return timed_; }
  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// The model has committed these transfers.
  void expect(sim::Run run);
  /// Throws RtlFailure unless the model did the same in `cycle`.
  void check_timing(sim::Cycle cycle, bool transfers) {
    const sim::Cycle due = next_due();
    if (transfers ? due != cycle && timed_ : due <= cycle) mistimed(cycle);
    if (!transfers || !timed_) return;
    sim::Run& run = due_.front();
    ++run.first;
    if (--run.beats == 0) due_.pop();
  }
  /// Whether what the stream allows from cycle `from` is allowed now.
  bool reached(sim::Cycle from, sim::Cycle cycle) {
    expect_event(from <= cycle ? sim::kNever : from);
    return from <= cycle;
  }

 private:
  [[nodiscard]] sim::Cycle next_due() const {
    return due_.empty() ? sim::kNever : due_.front().first;
  }
  [[noreturn]] void mistimed(sim::Cycle cycle) const;

  sim::Block& adapter_;
  Channel channel_;
  const char* pin_;
  bool timed_;
  sim::Ring<sim::Run> due_;
};

}  // namespace rnicsim::rtl
