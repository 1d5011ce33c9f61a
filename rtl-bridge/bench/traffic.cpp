#include "rtl-bridge/bench/traffic.h"

#include <algorithm>
#include <cstring>

namespace rnicsim::rtl {
namespace {

constexpr sim::Cycle kHoldSpan = 64;

// Deep streams let the bench and the model move whole packets at a time, which saves work.
constexpr std::uint32_t kInputBeats = 256;
constexpr std::uint32_t kFreeOutputBeats = 16384;
constexpr sim::Cycle kFreeOutputPeriod = 32;

sim::StreamConfig config_of(const Interface& interface, const Pace& pace, std::uint64_t seed) {
  const std::uint32_t output_beats = pace.is_free() ? kFreeOutputBeats : pace.depth;
  return {.depth = interface.direction == Interface::Direction::kInput ? kInputBeats : output_beats,
          .stall = sim::Probability(pace.stall / 100.0),
          .stall_seed = sim::seed_for(seed, interface.name)};
}

bool carries_packets(const Interface& interface) {
  return interface.kind == Interface::Kind::kPackets;
}

}  // namespace

Traffic::Traffic(sim::Clock& clock, const Design& design, const Episode& episode,
                 std::unique_ptr<Environment> environment)
    : Block("bench", clock),
      episode_(episode),
      environment_(std::move(environment)),
      streams_(*this, design.edge(), beat_bytes_of(design),
               [&](const Interface& interface) {
                 const Pace& pace = episode.paces[design.edge().index_of(interface.name)];
                 return config_of(interface, pace, episode.seed);
               }),
      sink_(*this, clock) {
  const std::vector<Interface>& interfaces = streams_.edge().interfaces;
  inputs_.reserve(interfaces.size());
  for (std::uint32_t index = 0; index < interfaces.size(); ++index) {
    const bool packets = carries_packets(interfaces[index]);
    sim::StreamBase& stream =
        packets ? static_cast<sim::StreamBase&>(streams_.packets(index)) : streams_.records(index);
    place_of_input_.push_back(inputs_.size());
    if (interfaces[index].direction == Interface::Direction::kOutput) {
      stream.connect_reader(sink_);
      outputs_.push_back(index);
      continue;
    }
    stream.connect_writer(*this);
    Input& input = inputs_.emplace_back();
    input.index = index;
    input.stream = &stream;
    if (packets) input.writer.emplace(streams_.packets(index));
    input.most_waiting = episode.paces[index].depth;
    stream.on_take.listen([this, &input](sim::Run run) { taken(input, run); });
  }
  queue(episode.set_up);
  wake_at(1);
}

void Traffic::see(const Transaction& transaction) {
  if (!environment_) return;
  replies_.clear();
  environment_->see(transaction, replies_);
  for (Environment::Reply& reply : replies_) {
    const sim::Cycle due = now() + 1 + reply.delay;
    inputs_[place_of_input_[reply.input.interface]].replies.emplace(due, std::move(reply.input));
    wake_at(due);
  }
}

void Traffic::taken(Input& input, sim::Run run) {
  const bool was_full = input.waiting >= input.most_waiting;
  input.waiting -= run.beats;
  if (setting_up_) last_begin_ = std::max(last_begin_, run.end());
  if (setting_up_ || (was_full && input.waiting < input.most_waiting)) wake_next();
}

void Traffic::step() {
  for (bool moved = true; moved;) {
    moved = begin_action();
    for (Input& input : inputs_) moved = feed(input) || moved;
  }
}

bool Traffic::begin_action() {
  if (unbegun_ != 0 || next_action_ == episode_.actions.size()) return false;
  if (setting_up_) {
    const bool waiting = std::ranges::any_of(episode_.set_up, [this](const Transaction& input) {
      return inputs_[place_of_input_[input.interface]].waiting != 0;
    });
    if (waiting) return false;
    setting_up_ = false;
  }
  const Action& action = episode_.actions[next_action_];
  if (action.wait != 0 && unended_ != 0) return false;
  const sim::Cycle due =
      action.wait == 0 ? last_begin_ : std::max(last_begin_, last_end_) + action.wait;
  if (due > now()) {
    wake_at(due);
    return false;
  }
  ++next_action_;
  action_cycle_ = last_begin_ = now();
  queue(action.inputs);
  return true;
}

void Traffic::queue(const std::vector<Transaction>& inputs) {
  for (const Transaction& input : inputs) {
    inputs_[place_of_input_[input.interface]].inputs.push_back(&input);
  }
  unbegun_ += inputs.size();
  unended_ += inputs.size();
}

bool Traffic::feed(Input& input) {
  if (input.writer && input.writer->busy()) {
    if (!input.writer->advance()) return false;
    if (input.writes_action) {
      --unended_;
      last_end_ = std::max(last_end_, input.writer->end());
    }
    return true;
  }
  if (const auto reply = input.replies.begin(); reply != input.replies.end()) {
    if (reply->first <= now()) {
      if (begin_writing(input, reply->second) == sim::kNever) return false;
      input.writes_action = false;
      input.replies.erase(reply);
      return true;
    }
    wake_at(reply->first);
  }
  if (input.inputs.empty()) return false;
  if (const sim::Cycle due = action_cycle_ + input.inputs.front()->first; due > now()) {
    wake_at(due);
    return false;
  }
  const sim::Cycle begin = begin_writing(input, *input.inputs.front());
  if (begin == sim::kNever) return false;
  input.writes_action = true;
  input.inputs.pop_front();
  --unbegun_;
  last_begin_ = std::max(last_begin_, begin);
  last_end_ = std::max(last_end_, begin + 1);
  if (!input.writer) --unended_;
  return true;
}

sim::Cycle Traffic::begin_writing(Input& input, const Transaction& transaction) {
  if (input.waiting >= input.most_waiting) return sim::kNever;
  const sim::Run room = input.stream->room(now(), 1);
  if (!room) return sim::kNever;
  const std::uint8_t* bytes = transaction.bytes.data();
  const auto size = static_cast<std::uint32_t>(transaction.bytes.size());
  if (input.writer) {
    sim::Slice packet = buffers().packet(size);
    std::memcpy(packet.data(), bytes, size);
    input.writer->start(std::move(packet), room.first, transaction.bad);
    input.waiting += streams_.packets(input.index).beats_for(size);
  } else {
    ++input.waiting;
    record_.assign(bytes, bytes + size);
    streams_.records(input.index).write(room.first, record_);
  }
  return room.first;
}

void Traffic::drain() {
  const bool period_over = now() >= period_end_;
  if (period_over) period_end_ = now() + kFreeOutputPeriod;
  for (const std::uint32_t index : outputs_) {
    if (!period_over && episode_.paces[index].is_free()) {
      sink_.wake_at(period_end_);
      continue;
    }
    if (carries_packets(streams_.edge().interfaces[index])) {
      sim::ByteStream& stream = streams_.packets(index);
      while (const sim::Burst* burst = stream.peek()) {
        stream.take({not_held(index, burst->run.first), burst->run.beats});
      }
    } else {
      RecordStream& stream = streams_.records(index);
      while (const auto* item = stream.peek()) stream.take(not_held(index, item->cycle));
    }
  }
}

sim::Cycle Traffic::not_held(std::uint32_t output, sim::Cycle from) const {
  const std::uint32_t hold = episode_.paces[output].hold;
  const std::uint64_t seed = episode_.seed + (std::uint64_t{output} << 48U);
  while (hold != 0 && sim::mix(seed + from / kHoldSpan) % 100 < hold) {
    from += kHoldSpan - from % kHoldSpan;
  }
  return from;
}

std::optional<std::uint32_t> Traffic::backlog() const {
  for (const Input& input : inputs_) {
    if (!input.inputs.empty() || !input.replies.empty() || (input.writer && input.writer->busy())) {
      return input.index;
    }
  }
  if (setting_up_ && !episode_.set_up.empty() && !episode_.actions.empty()) {
    return episode_.set_up.back().interface;
  }
  return {};
}

bool Traffic::inside_packet() const {
  return std::ranges::any_of(inputs_, [this](const Input& input) {
    const sim::Burst* burst = input.writer ? streams_.packets(input.index).peek() : nullptr;
    return burst != nullptr && burst->begin != 0;
  });
}

}  // namespace rnicsim::rtl
