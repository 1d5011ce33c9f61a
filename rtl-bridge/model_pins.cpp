#include "rtl-bridge/model_pins.h"

#include <algorithm>

namespace rnicsim::rtl {

ModelPins::Lane::Lane(PinBank& bank, const Interface& interface, const InterfaceBinding& ports)
    : wiring(bank, interface, ports),
      is_input(interface.direction == Interface::Direction::kInput) {}

ModelPins::Beat& ModelPins::Lane::queue(sim::Cycle written) {
  const sim::Cycle visible = is_input ? written + 1 : written;
  if (!is_input || !wiring.channels[0].ready) transfers.push({visible, 1});
  Beat& beat = beats.append();
  beat.visible = visible;
  return beat;
}

void ModelPins::Lane::show(sim::Cycle cycle) {
  const Channel& channel = wiring.channels[0];
  valid = !beats.empty() && beats.front().visible <= cycle;
  ready = valid && !transfers.empty() && transfers.front().first <= cycle;
  if (channel.valid) channel.valid.drive(valid);
  if (channel.ready) channel.ready.drive(ready);
  if (!valid) return;

  const Beat& beat = beats.front();
  if (wiring.beats) {
    wiring.beats->show(beat.bytes, false, beat.last, beat.error);
  } else {
    std::copy_n(beat.bytes.begin(), (channel.packed.bits + 7) / 8, channel.packed.data);
  }
  if (!ready) return;
  beats.pop();
  sim::Run& run = transfers.front();
  run = {run.first + 1, run.beats - 1};
  if (!run) transfers.pop();
}

ModelPins::ModelPins(EdgeStreams& streams, std::function<void()> on_activity)
    : on_activity_(std::move(on_activity)),
      edge_(streams.edge()),
      binding_(reference_binding("", edge_, {})) {
  for (std::uint32_t index = 0; index < edge_.interfaces.size(); ++index) {
    const bool packets = edge_.interfaces[index].kind == Interface::Kind::kPackets;
    if (packets) binding_.interfaces[index].data_bits = 8 * streams.packets(index).width();
    Lane& lane = lanes_.emplace_back(bank_, edge_.interfaces[index], binding_.interfaces[index]);
    packets ? listen(lane, streams.packets(index)) : listen(lane, streams.records(index));
    if (lane.is_input && lane.wiring.channels[0].ready) {
      streams.stream(index).on_take.listen([&lane](sim::Run run) { lane.transfers.push(run); });
    }
  }
}

void ModelPins::listen(Lane& lane, sim::ByteStream& stream) {
  stream.on_write.listen([this, &lane, width = stream.width()](const sim::Burst& burst) {
    on_activity_();
    for (std::uint32_t i = 0; i < burst.run.beats; ++i) {
      const std::uint32_t begin = burst.begin + i * width;
      const std::uint32_t end = std::min(begin + width, burst.end);
      Beat& beat = lane.queue(burst.run.first + i);
      beat.bytes.assign(burst.packet() + begin, burst.packet() + end);
      beat.last = burst.last && end == burst.end;
      beat.error = burst.error;
    }
  });
}

void ModelPins::listen(Lane& lane, RecordStream& stream) {
  stream.on_write.listen([this, &lane](sim::Cycle cycle, const Record& record) {
    on_activity_();
    lane.queue(cycle).bytes.assign(record.begin(), record.end());
  });
}

sim::Cycle ModelPins::next_cycle() const {
  sim::Cycle next = sim::kNever;
  for (const Lane& lane : lanes_) {
    if (lane.ready) return shown_ + 1;
    if (!lane.valid && !lane.beats.empty()) {
      next = std::min(next, lane.beats.front().visible);
    } else if (!lane.transfers.empty()) {
      next = std::min(next, lane.transfers.front().first);
    }
  }
  return next;
}

void ModelPins::show(sim::Cycle cycle) {
  shown_ = cycle;
  for (Lane& lane : lanes_) lane.show(cycle);
}

}  // namespace rnicsim::rtl
