#include "model/mac/mac.h"

#include <algorithm>

namespace rnicsim {

Mac::Mac(const sc_core::sc_module_name& name, sim::Clock& core, const MacParams& params,
         sim::ByteStream& transmit, sim::ByteStream& receive)
    : Block(name, core),
      params_(params.resolved(core.hertz())),
      clocks_(core, params_),
      input_(transmit),
      transmitter_(*this, clocks_, params_, {on_transmit, on_loopback, on_discard}),
      receiver_(*this, clocks_, params_, transmitter_, receive, on_receive, on_link) {
  input_.connect_follower(*this);
  transmitter_.connect_loop(receiver_);
  takes_implied_fcs_ = true;
}

void Mac::connect_plain(sim::ByteStream& transmit, sim::ByteStream& receive) {
  plain_input_ = &transmit;
  transmit.connect_reader(*this);
  receiver_.connect_plain(receive);
}

Mac::Parts Mac::hand_over(MacLogic& logic) {
  transmitter_.hand_over(logic);
  receiver_.hand_over(logic);
  takes_implied_fcs_ = false;
  return {clocks_, transmitter_, receiver_};
}

void Mac::set_carrier(bool up, sim::Time time) {
  // Through the receive pipeline, so that it keeps its place among the frames.
  transmitter_.set_carrier(up, clocks_.word.after(time) + clocks_.receive_words);
  receiver_.set_carrier(up, clocks_.mac.after(time) + params_.rx_latency_cycles);
}

void Mac::configure(std::span<const MacWrite> writes) {
  // A MacLogic needs each write this long before. The gap leaves it room for an address.
  const sim::Cycle notice = clocks_.receive_words + MacClocks::kArbiterWords + 1;
  written_ = std::max(written_ + 1, clocks_.word_of_levels(now()) + notice);
  sim::Cycle cycle = now();
  for (const MacWrite& write : writes) {
    // The receiver compares the levels, so a threshold changes in the word that they reach.
    while (clocks_.word_of_levels(cycle) <= written_) ++cycle;
    written_ = clocks_.word_of_levels(cycle);
    receiver_.write(write, cycle);
    transmitter_.write(write, written_);
  }
}

void Mac::preset(std::span<const MacWrite> writes) {
  preset_ = true;
  for (const MacWrite& write : writes) {
    receiver_.apply(write);
    transmitter_.apply(write);
  }
}

void Mac::set_enabled(bool transmit, bool receive) {
  transmitter_.disable(transmit ? nullptr : &on_disabled_use);
  receiver_.disable(receive ? nullptr : &on_disabled_use);
}

void Mac::step() {
  take_frames(input_, MacTransmitter::Source::kRoce);
  if (plain_input_ != nullptr) take_frames(*plain_input_, MacTransmitter::Source::kPlain);
}

void Mac::take_frames(sim::ByteStream& stream, MacTransmitter::Source source) {
  while (sim::Burst* burst = stream.peek()) {
    const sim::Run run{std::max(burst->run.first, now()), burst->run.beats};
    transmitter_.take(source, stream, *burst, run);
    stream.take(run);
  }
}

}  // namespace rnicsim
