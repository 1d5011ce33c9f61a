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
  input_.connect_reader(*this);
  transmitter_.connect_loop(receiver_);
}

void Mac::connect_plain(sim::ByteStream& transmit, sim::ByteStream& receive) {
  plain_input_ = &transmit;
  transmit.connect_reader(*this);
  receiver_.connect_plain(receive);
}

Mac::Parts Mac::hand_over(MacLogic& logic) {
  transmitter_.hand_over(logic);
  receiver_.hand_over(logic);
  return {clocks_, transmitter_, receiver_};
}

void Mac::set_carrier(bool up, sim::Time time) {
  // Through the receive pipeline, so that it keeps its place among the frames.
  transmitter_.set_carrier(up, clocks_.word.after(time) + clocks_.receive_words);
  receiver_.set_carrier(up, clocks_.mac.after(time) + params_.rx_latency_cycles);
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
