#include "model/mac/receiver.h"

#include <string>

#include "model/protocol/frame.h"

namespace rnicsim {

MacReceiver::Buffer::Buffer(unsigned priority, sim::Block& mac)
    : drops(mac, counter_name(priority, "rx_drops"), "frames that did not fit this receive buffer"),
      peak(mac, counter_name(priority, "rx_peak_bytes"), "highest level of this receive buffer") {}

MacReceiver::MacReceiver(sim::Block& mac, MacClocks& clocks, const MacParams& params,
                         MacTransmitter& transmitter, sim::ByteStream& output,
                         const sim::Probe<const Frame&>& on_receive,
                         const sim::Probe<bool>& on_link)
    : Process(mac, clocks.core, sim::Phase::kPorts),
      Part(mac),
      clocks_(clocks),
      params_(params),
      transmitter_(transmitter),
      on_receive_(on_receive),
      on_link_(on_link),
      roce_writer_(output),
      buffers_(make_per_priority<Buffer>(mac)) {
  output.connect_writer(*this);
}

void MacReceiver::connect_plain(sim::ByteStream& output) {
  plain_writer_.emplace(output);
  output.connect_writer(*this);
}

void MacReceiver::receive(Frame&& frame) {
  // The checker keeps up with any wire, but not with frames that a fault has made overlap.
  const sim::Cycle arrived = clocks_.word.after(frame.last_bit);
  checked_ = std::max(arrived, checked_ + sim::ceil_div(frame.bytes.length, kBeatBytes));
  const sim::Time whole = checked_ == arrived ? frame.last_bit : clocks_.word.time_of(checked_ - 1);
  const sim::Cycle decoded = clocks_.mac.after(whole) + params_.rx_latency_cycles;
  const FrameVerdict verdict = verdict_on(frame);
  if (verdict == FrameVerdict::kPause) {
    if (const auto request = protocol::parse_pause_frame(frame.without_fcs())) {
      transmitter_.obey(*request, checked_ + clocks_.receive_words);
    }
  }
  if (logic_ != nullptr) return logic_->check({std::move(frame), checked_, decoded});
  arrivals_.send_across(clocks_.mac.time_of(decoded), {std::move(frame), verdict});
}

void MacReceiver::deliver(MacLogic::Arrival arrival, FrameVerdict verdict, sim::Slice data) {
  arrivals_.send_across(std::max(clocks_.mac.time_of(arrival.decoded), block().wheel().now()),
                        {std::move(arrival.frame), verdict, std::move(data)});
}

void MacReceiver::loop_back(Frame frame) {
  const sim::Cycle decoded = clocks_.mac.after(frame.last_bit) + params_.rx_latency_cycles;
  const FrameVerdict verdict = verdict_on(frame);
  looped_.send_across(clocks_.mac.time_of(decoded), {std::move(frame), verdict});
}

void MacReceiver::stall(sim::Time from, sim::Time until) {
  stalls_.push(
      {clock().at_or_after(from), until == sim::kNever ? sim::kNever : clock().at_or_after(until)});
}

void MacReceiver::set_carrier(bool up, sim::Cycle mac_cycle) {
  carrier_changes_.send_across(clocks_.mac.time_of(mac_cycle), up);
}

void MacReceiver::write(const MacWrite& write, sim::Cycle cycle) {
  if (write.address == MacWrite::kXoff || write.address == MacWrite::kXon)
    writes_.send(cycle, write);
}

void MacReceiver::apply(const MacWrite& write) {
  if (write.address == MacWrite::kXoff) xoff_ = static_cast<std::uint32_t>(write.data);
  if (write.address == MacWrite::kXon) xon_ = static_cast<std::uint32_t>(write.data);
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    set_level(priority, levels_[priority]);
  }
}

void MacReceiver::step() {
  while (writes_.peek() != nullptr) apply(writes_.pop());
  const bool output_free = !writer_->busy() && writer_->end() <= now();
  if (output_free) free_departed_frame();
  while (carrier_changes_.peek() != nullptr) change_carrier(carrier_changes_.pop());
  while (arrivals_.peek() != nullptr) accept_from_wire(arrivals_.pop());
  while (looped_.peek() != nullptr) accept(looped_.pop(), true);
  if (output_free && occupied_ != 0 && !stalled()) start_next_frame();
  tell_levels();

  // With nothing queued and no level above XON, the space can be freed when it is next looked at.
  if (writer_->advance() && leaving_bytes_ != 0 && (occupied_ | marks_.above_xon) != 0) {
    wake_at(writer_->end());
  }
}

bool MacReceiver::stalled() {
  while (!stalls_.empty() && stalls_.front().until <= now()) stalls_.pop();
  if (stalls_.empty() || now() < stalls_.front().from) return false;
  wake_at(stalls_.front().until);
  return true;
}

void MacReceiver::change_carrier(bool up) {
  if (up == std::exchange(carrier_, up)) return;
  if (!up) ++link_downed_;
  on_link_(up);
}

void MacReceiver::accept_from_wire(Arrival&& arrival) {
  if (!carrier_ || disabled_ != nullptr) {
    if (disabled_ != nullptr) (*disabled_)(MacHalf::kReceive);
    ++down_drops_;
    return;
  }
  on_receive_(arrival.frame);
  if (arrival.verdict != FrameVerdict::kRunt && arrival.verdict != FrameVerdict::kBadFcs) {
    ++frames_;
    bytes_ += arrival.frame.bytes.length;
  }
  accept(std::move(arrival), false);
}

void MacReceiver::accept(Arrival&& arrival, bool looped) {
  switch (arrival.verdict) {
    case FrameVerdict::kRunt:
    case FrameVerdict::kBadFcs:
      ++(arrival.verdict == FrameVerdict::kRunt ? runts_ : fcs_errors_);
      ++errors_;
      return;
    case FrameVerdict::kPause:
      ++pause_frames_;
      return;
    case FrameVerdict::kOtherControl:
      ++other_control_;
      return;
    case FrameVerdict::kData:
      if (arrival.data.length != 0) return sort(std::move(arrival.data), looped);
      arrival.frame.bytes.length -= protocol::kFcsBytes;
      return sort(std::move(arrival.frame.bytes), looped);
  }
}

void MacReceiver::sort(sim::Slice&& data, bool looped) {
  const bool roce = protocol::is_roce(data.bytes());
  if (roce) traffic_.count(data.bytes());
  if (roce || plain_writer_) return store({std::move(data), roce}, looped);
  ++plain_drops_;
}

void MacReceiver::store(Stored&& frame, bool looped) {
  const unsigned priority = protocol::frame_priority(frame.bytes.bytes());
  Buffer& buffer = buffers_[priority];
  const std::uint32_t level = levels_[priority] + frame.bytes.length;
  // The few looped frames that start before XOFF is seen have room of their own.
  if (!looped && level > params_.xoff_bytes + params_.headroom_bytes) {
    ++buffer.drops;
    ++drops_;
    return;
  }
  set_level(priority, level);
  buffer.peak.raise_to(level);
  make_writable(frame.bytes, block().buffers());  // a stream's reader may change what it takes
  buffer.frames.push(std::move(frame));
  occupied_ |= priority_bit(priority);
}

void MacReceiver::start_next_frame() {
  leaving_priority_ = highest_priority(occupied_);
  Buffer& buffer = buffers_[leaving_priority_];
  Stored frame = buffer.frames.pop();
  leaving_bytes_ = frame.bytes.length;
  writer_ = !frame.roce && plain_writer_ ? &*plain_writer_ : &roce_writer_;
  writer_->start(std::move(frame.bytes), now());
  if (buffer.frames.empty()) occupied_ &= ~priority_bit(leaving_priority_);
}

void MacReceiver::free_departed_frame() {
  set_level(leaving_priority_, levels_[leaving_priority_] - std::exchange(leaving_bytes_, 0));
}

void MacReceiver::set_level(unsigned priority, std::uint32_t bytes) {
  levels_[priority] = bytes;
  const unsigned bit = priority_bit(priority);
  marks_.at_xoff = (marks_.at_xoff & ~bit) | (bytes >= xoff_ ? bit : 0);
  marks_.above_xon = (marks_.above_xon & ~bit) | (bytes > xon_ ? bit : 0);
}

void MacReceiver::tell_levels() {
  if (marks_ == marks_told_ && logic_ == nullptr) return;
  const sim::Cycle word = clocks_.word_of_levels(now());
  if (logic_ != nullptr) logic_->set_levels(levels_, word);
  if (marks_ != std::exchange(marks_told_, marks_)) transmitter_.set_marks(marks_, word);
}

void MacReceiver::report(sim::Report& report) const {
  if (writer_->busy()) {
    report.waits_for(writer_ == &roce_writer_ ? "room in the receive stream"
                                              : "room in the plain receive stream");
  }
  if (occupied_ != 0 && !stalls_.empty() && stalls_.front().from <= now()) {
    report.waits_for("the end of a planned stall of its receive side");
  }
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    const bool held = (transmitter_.pausing() & priority_bit(priority)) != 0;
    report.has(buffers_[priority].frames.size(),
               "received frames of priority " + std::to_string(priority) +
                   (held ? ", for which it pauses the peer" : ""));
  }
}

}  // namespace rnicsim
