#include "rtl-bridge/pins/exchange.h"

#include <algorithm>

namespace rnicsim::rtl {
namespace {

bool has_payload(const View& view, const Transaction& descriptor) {
  return view.interface().layout.field("payload_length").get(descriptor.bytes.data()) != 0;
}

}  // namespace

Exchange::Exchange(Setting setting)
    : setting_(std::move(setting)),
      scoreboard_(setting_.subject, setting_.streams.edge(), std::move(setting_.predictor),
                  setting_.checks, setting_.tally, *this),
      lanes_(setting_.streams.edge().interfaces.size()) {}

Exchange::Lane& Exchange::join(std::uint32_t index) {
  Lane& lane = lanes_[index];
  lane.index = index;
  lane.packets = setting_.streams.edge().interfaces[index].kind == Interface::Kind::kPackets;
  lane.stream = &setting_.streams.stream(index);
  return lane;
}

void Exchange::serve_input(std::uint32_t index, const Wiring* wiring, bool by_model) {
  Lane& lane = *inputs_.emplace_back(&join(index));
  lane.stream->connect_reader(setting_.adapter);
  lane.by_model = by_model;
  if (wiring == nullptr) return;
  lane.view = &wiring->view;
  if (lane.view->selective() && holds_headers(lane.view->interface())) descriptors_ = &lane;
  if (descriptors_ != nullptr && lane.packets) payloads_ = &lane;
}

void Exchange::serve_output(std::uint32_t index) {
  Lane& lane = *outputs_.emplace_back(&join(index));
  lane.stream->connect_writer(setting_.adapter);
  if (lane.packets) lane.writer.emplace(setting_.streams.packets(index));
}

void Exchange::begin_cycle(sim::Cycle cycle) {
  now_ = cycle;
  next_event_ = sim::kNever;
  for (Lane* lane : inputs_) lane->packets ? take_packets(*lane) : take_record(*lane);
  for (Lane* lane : inputs_) {
    while (!lane->admitted && head_is_whole(*lane) && admit(*lane)) next_event_ = cycle + 1;
  }
  for (Lane* lane : outputs_) flush(*lane);
}

void Exchange::end_cycle() {
  scoreboard_.settle(now_);
  for (Lane* lane : outputs_) flush(*lane);
}

void Exchange::take_packets(Lane& lane) {
  sim::ByteStream& stream = setting_.streams.packets(lane.index);
  while (lane.open || lane.queue.size() < kMostStored) {
    const sim::Burst* burst = stream.peek();
    if (burst == nullptr) return;
    if (!lane.open) lane.queue.push_back({.interface = lane.index});
    Transaction& packet = lane.queue.back();
    packet.bytes.insert(packet.bytes.end(), burst->packet() + burst->begin,
                        burst->packet() + burst->end);
    const sim::Run run{std::max(burst->run.first, now_), burst->run.beats};
    packet.bad = burst->error;
    packet.first = burst->last ? run.end() - 1 : sim::kNever;
    lane.open = !burst->last;
    stream.take(run);
  }
}

void Exchange::take_record(Lane& lane) {
  RecordStream& stream = setting_.streams.records(lane.index);
  const auto* item = lane.queue.empty() ? stream.peek() : nullptr;
  if (item == nullptr) return;
  if (item->cycle > now_) {
    next_event_ = std::min(next_event_, item->cycle);
    return;
  }
  lane.queue.push_back({lane.index, {item->value.begin(), item->value.end()}, false, now_});
  stream.take(now_);
}

bool Exchange::head_is_whole(const Lane& lane) {
  const sim::Cycle from = lane.queue.empty() ? sim::kNever : lane.queue.front().first;
  if (from > now_) next_event_ = std::min(next_event_, from);
  return from <= now_;
}

bool Exchange::admit(Lane& lane) {
  Transaction& input = lane.queue.front();
  if (&lane == payloads_ && payloads_due_ == 0) return false;
  if (lane.view == nullptr || !lane.view->accepts(input)) return pass_by(lane);
  lane.view->assume(input, setting_.tally.waived);
  if (&lane == descriptors_ && has_payload(*lane.view, input)) ++payloads_due_;
  lane.admitted = true;
  return false;
}

bool Exchange::pass_by(Lane& lane) {
  std::vector<Lane*> together = {&lane};
  if (&lane == descriptors_ && payloads_ != nullptr) {
    if (payloads_due_ != 0) return false;
    if (has_payload(*lane.view, lane.queue.front())) {
      if (!head_is_whole(*payloads_)) return false;
      together.push_back(payloads_);
    }
  }
  for (Lane* each : together) {
    ++setting_.tally.unmapped[setting_.streams.edge().interfaces[each->index].name];
    if (each->view != nullptr || each->by_model) tell(*each, true);
    each->queue.pop_front();
  }
  return true;
}

void Exchange::tell(Lane& lane, bool by_model) {
  Transaction& input = lane.queue.front();
  input.last = now_;
  scoreboard_.input(input, by_model);
  setting_.announce(input);
}

const Transaction* Exchange::offer(std::uint32_t index) {
  Lane& lane = lanes_[index];
  if (!lane.admitted) return nullptr;
  lane.offered = true;
  lane.queue.front().first = now_;
  return &lane.queue.front();
}

void Exchange::taken(std::uint32_t index, sim::Cycle first) {
  Lane& lane = lanes_[index];
  lane.queue.front().first = first;
  if (!lane.told) tell(lane, false);
  lane.queue.pop_front();
  lane.admitted = lane.offered = lane.told = false;
  if (&lane == payloads_) --payloads_due_;
}

bool Exchange::reveal_input() {
  Lane* oldest = nullptr;
  for (Lane* lane : inputs_) {
    if (!lane->offered || lane->told) continue;
    if (oldest == nullptr || lane->queue.front().first < oldest->queue.front().first) oldest = lane;
  }
  if (oldest == nullptr) return false;
  oldest->told = true;
  tell(*oldest, false);
  return true;
}

void Exchange::put(std::uint32_t index, Seen seen) {
  scoreboard_.output(index, std::move(seen));
  scoreboard_.settle(now_);
}

void Exchange::pass(Transaction output) {
  setting_.announce(output);
  lanes_[output.interface].queue.push_back(std::move(output));
}

void Exchange::flush(Lane& lane) {
  if (lane.writer) {
    while ((!lane.writer->busy() || lane.writer->advance()) && !lane.queue.empty()) {
      const Transaction& packet = lane.queue.front();
      sim::Slice copy =
          setting_.adapter.buffers().packet(static_cast<std::uint32_t>(packet.bytes.size()));
      std::ranges::copy(packet.bytes, copy.data());
      lane.writer->start(std::move(copy), now_, packet.bad);
      lane.queue.pop_front();
    }
    return;
  }
  for (; !lane.queue.empty(); lane.queue.pop_front()) {
    const sim::Run room = lane.stream->room(now_, 1);
    if (!room) return;
    const std::vector<std::uint8_t>& bytes = lane.queue.front().bytes;
    setting_.streams.records(lane.index).write(room.first, Record(bytes.begin(), bytes.end()));
  }
}

}  // namespace rnicsim::rtl
