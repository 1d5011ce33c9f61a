#include "model/mac/transmitter.h"

#include <algorithm>
#include <bit>
#include <string>

#include "model/mac/framing.h"
#include "model/mac/receiver.h"
#include "model/protocol/frame.h"
#include "model/sim/error.h"

namespace rnicsim {
namespace {

using protocol::kPriorities;

/// From taking a beat to putting it, sealed, into its queue.
constexpr sim::Cycle kSealCycles = 2;
/// As Linux sets the watermark of ConnectX adapters.
constexpr sim::Cycle kStormWarningPercent = 85;

/// The priorities that `request` pauses rather than resumes.
unsigned paused_by(const protocol::PauseRequest& request) {
  unsigned priorities = 0;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if (request.quanta[priority] != 0) priorities |= priority_bit(priority);
  }
  return priorities & request.priorities;
}

}  // namespace

MacTransmitter::Queue::Queue(unsigned priority, sim::Block& mac, sim::Clock& core,
                             const MacParams& params)
    : credits(mac, core, "transmit cells of priority " + std::to_string(priority),
              params.tx_queue_bytes / kCellBytes) {}

MacTransmitter::MacTransmitter(sim::Block& mac, MacClocks& clocks, const MacParams& params,
                               const Probes& probes)
    : Process(mac, clocks.wire, sim::Phase::kPorts),
      Part(mac),
      clocks_(clocks),
      params_(params),
      probes_(probes),
      arbiter_(params.ets_weights),
      queues_(make_per_priority<Queue>(mac, clocks.core, params)) {
  timers_.settings = timer_settings(params);
  watch_.settings = watch_settings(params);
  announcer_.settings = announcer_settings(params);
}

void MacTransmitter::set_address(const protocol::MacAddress& address) {
  address_ = announcer_.settings.source = address;
  if (logic_ != nullptr) logic_->set_address(address);
}

void MacTransmitter::take(Source source, const sim::ByteStream& stream, sim::Burst& burst,
                          sim::Run run) {
  MacLogic::Ticket ticket;
  if (burst.last) ticket = ticket_for(source, stream, burst.end, run.end() - 1);
  if (burst.last && burst.error) ++aborted_;
  if (logic_ != nullptr) {
    sim::Burst beats = burst;
    beats.run = run;
    logic_->seal(source, std::move(beats), ticket);
  } else if (burst.last) {
    // The last burst shows the whole frame.
    sim::Slice bytes{std::move(burst.buffer), burst.offset, burst.end};
    sim::BufferPool& pool = block().buffers();
    if (implies_fcs_ && !burst.error) {
      enqueue(source, pad(std::move(bytes), pool), ticket).frame.fcs_implied = true;
    } else {
      enqueue(source, seal(std::move(bytes), burst.error, pool), ticket);
    }
  }
}

MacLogic::Ticket MacTransmitter::ticket_for(Source source, const sim::ByteStream& stream,
                                            std::uint32_t length, sim::Cycle last_beat) {
  const std::uint32_t beats = stream.beats_for(sealed_length(length));
  sim::Cycle& sealed = sealed_[static_cast<std::size_t>(source)];
  sealed = std::max(sealed + beats, last_beat + kSealCycles + beats - stream.beats_for(length));
  const sim::Cycle piped = clocks_.mac_cycle_of(last_beat) + params_.tx_latency_cycles;
  const sim::Cycle stored = clocks_.word.after(clocks_.core.time_of(sealed));
  return {std::max(clocks_.word_of(piped), stored + MacClocks::kArbiterWords), cells_for(length)};
}

MacTransmitter::Queued& MacTransmitter::enqueue(Source source, sim::Slice sealed,
                                                const MacLogic::Ticket& ticket) {
  const protocol::Bytes bytes = sealed.bytes();
  const unsigned priority = protocol::frame_priority(bytes);
  const bool roce = source == Source::kRoce;
  Queued& queued = (roce ? queues_[priority].roce : queues_[priority].plain).append();
  queued.ready = clocks_.start_of(ticket.ready);
  queued.cells = ticket.cells;
  queued.priority = priority;
  queued.frame = {std::move(sealed)};
  queued.roce = roce;
  const auto is_destination = [bytes](const protocol::MacAddress& address) {
    return std::memcmp(address.data(), bytes.data(), sizeof address) == 0;
  };
  queued.to_wire = !(address_ && is_destination(*address_)) &&
                   std::ranges::none_of(vf_addresses_, is_destination);
  queued.to_loop = !queued.to_wire ||
                   (is_for_group(bytes) && (protocol::is_roce(bytes) || !vf_addresses_.empty()));
  occupied_ |= priority_bit(priority);
  if ((timers_.paused() & priority_bit(priority)) == 0) wake_at(std::max(queued.ready, wire_free_));
  return queued;
}

void MacTransmitter::obey(const protocol::PauseRequest& request, sim::Cycle word) {
  pause_requests_.send(clocks_.start_of(word), request);
}

void MacTransmitter::set_marks(const BufferMarks& marks, sim::Cycle word) {
  new_marks_.send(clocks_.start_of(word), marks);
}

void MacTransmitter::set_carrier(bool up, sim::Cycle word) {
  carrier_changed_ = std::max(word, carrier_changed_ + 1);
  carrier_changes_.send(clocks_.start_of(carrier_changed_), up);
  if (logic_ != nullptr) logic_->set_carrier(up, carrier_changed_);
}

void MacTransmitter::write(const MacWrite& write, sim::Cycle word) {
  writes_.send(clocks_.start_of(word), write);
  if (logic_ != nullptr) logic_->write(write, word);
}

void MacTransmitter::apply(const MacWrite& write) {
  const auto low = static_cast<std::uint32_t>(write.data);
  if (write.address == MacWrite::kQuanta)
    announcer_.settings.quanta = static_cast<std::uint16_t>(low);
  if (write.address == MacWrite::kRefresh) announcer_.settings.refresh_cycles = low;
  if (write.address == MacWrite::kGlobal) announcer_.settings.global = low != 0;
  if (write.address == MacWrite::kLossless) watch_.settings.lossless = low;
  if (write.address == MacWrite::kStorm) watch_.settings.storm_cycles = write.data;
  if (write.address == MacWrite::kObey) {
    timers_.settings.pfc = low & kAllPriorities;
    timers_.settings.global = (low & MacWrite::kObeyGlobal) != 0;
  }
  const unsigned priority = unsigned{write.address} - MacWrite::kCost0;
  if (priority < kPriorities) arbiter_.set_cost(priority, low);
}

void MacTransmitter::take_writes() {
  while (writes_.peek() != nullptr) {
    // Hardware samples in every word, so a pause that the write lets begin is timed from here.
    watch_.sample(marks_, word() - 1);
    apply(writes_.pop());
  }
}

void MacTransmitter::step() {
  if (!writes_.empty()) take_writes();
  while (carrier_changes_.peek() != nullptr) change_carrier(carrier_changes_.pop());
  run_pause_timers();
  watch_buffers();
  if (logic_ != nullptr) {
    while (grants_.peek() != nullptr) follow(grants_.pop());
    return;
  }
  if (now() >= wire_free_) choose_frame();
  plan_next_frame();
}

void MacTransmitter::change_carrier(bool up) {
  carrier_ = up;
  if (up) return;
  // Both ends forget their pauses, so one that still stands is announced anew.
  timers_.forget();
  announcer_.forget();
  sent_.set_paused(0);
}

void MacTransmitter::run_pause_timers() {
  while (pause_requests_.peek() != nullptr) {
    const protocol::PauseRequest request = pause_requests_.pop();
    if (carrier_) obeyed_.count_frame(timers_.obey(request, word()) & paused_by(request));
    obeyed_.set_paused(timers_.paused());
  }
  if (obeyed_.paused() == 0) return;
  wake_at(clocks_.start_of(timers_.run(word())));
  if (timers_.paused() != obeyed_.paused()) obeyed_.set_paused(timers_.paused());
}

void MacTransmitter::watch_buffers() {
  while (new_marks_.peek() != nullptr) marks_ = new_marks_.pop();
  if ((marks_.at_xoff | watch_.full()) == 0) return;
  if (watch_.sample(marks_, word())) ++storm_errors_;
  if (watch_.deadline() == sim::kNever) return;
  const sim::Cycle warning =
      watch_.since() + watch_.settings.storm_cycles * kStormWarningPercent / 100;
  if (word() < warning) return wake_at(clocks_.start_of(warning));
  if (std::exchange(warned_since_, watch_.since()) != watch_.since()) ++storm_warnings_;
  wake_at(clocks_.start_of(watch_.deadline()));
}

void MacTransmitter::choose_frame() {
  if (announcer_.due(pausing()) <= word()) {
    sim::Slice bytes = block().buffers().packet(protocol::kPauseFrameBytes);
    announcer_.announce(pausing(), word(), bytes.data());
    return send_pause_frame(seal(std::move(bytes), false, block().buffers()));
  }
  unsigned ready = 0;
  for (unsigned rest = occupied_ & ~timers_.paused(); rest != 0; rest &= rest - 1) {
    const unsigned priority = std::countr_zero(rest);
    if (may_start(priority) <= now()) ready |= priority_bit(priority);
  }
  if (ready == 0) return;
  const unsigned priority = arbiter_.pick(ready);
  send_data_frame(priority);
  arbiter_.charge(priority, static_cast<std::uint32_t>(wire_free_ - now()));
}

void MacTransmitter::follow(Grant grant) {
  if (now() < wire_free_) {
    throw sim::CheckFailure(std::string(block().name()) + ": a frame starts " +
                            std::to_string(wire_free_ - now()) + " byte times too soon");
  }
  if (grant.pause_frame.length != 0) return send_pause_frame(std::move(grant.pause_frame));
  if (queues_.at(grant.priority).size() == 0) {
    throw sim::CheckFailure(std::string(block().name()) + ": priority " +
                            std::to_string(grant.priority) + " is chosen, but holds no frame");
  }
  send_data_frame(grant.priority);
}

void MacTransmitter::send_pause_frame(sim::Slice sealed) {
  if (const auto request = protocol::parse_pause_frame(sealed.bytes())) {
    sent_.count_frame(paused_by(*request));
    sent_.set_paused(paused_by(*request));
  }
  ++pause_frames_;
  Frame frame{std::move(sealed)};
  serialise(frame);
  put_on_wire(std::move(frame));
}

void MacTransmitter::send_data_frame(unsigned priority) {
  Queue& queue = queues_[priority];
  Queued queued = queue.oldest().pop();
  if (queue.size() == 0) occupied_ &= ~priority_bit(priority);
  serialise(queued.frame);
  queue.credits.give(queued.cells, sim::after_crossing(clocks_.core, queued.frame.last_bit));
  route(queued);
}

sim::Cycle MacTransmitter::may_start(unsigned priority) {
  const Queued& first = queues_[priority].oldest().front();
  return first.to_loop && (watch_.full() & priority_bit(priority)) != 0 ? sim::kNever : first.ready;
}

void MacTransmitter::serialise(Frame& frame) {
  const sim::Cycle end = now() + protocol::kPreambleBytes + frame.bytes.length;
  wire_free_ = end + protocol::kInterFrameGapBytes;
  frame.first_bit = block().wheel().now();
  frame.last_bit = clock().time_of(end);
}

void MacTransmitter::route(Queued& queued) {
  const bool sends = carrier_ && disabled_ == nullptr;
  if (queued.roce && (queued.to_loop || sends)) traffic_.count(queued.frame.without_fcs());
  if (queued.to_loop) {
    ++looped_;
    probes_.on_loopback(queued.frame);
    loop_->loop_back(queued.frame);
  }
  if (!queued.to_wire) return;
  if (sends) {
    put_on_wire(std::move(queued.frame));
  } else {
    if (disabled_ != nullptr) (*disabled_)(MacHalf::kTransmit);
    ++discards_;
    probes_.on_discard(queued.frame);
  }
}

void MacTransmitter::put_on_wire(Frame&& frame) {
  ++frames_;
  bytes_ += frame.bytes.length;
  probes_.on_transmit(frame);
  if (peer_ != nullptr) hand_to(*peer_, std::move(frame));
}

void MacTransmitter::plan_next_frame() {
  sim::Cycle next = clocks_.start_of(announcer_.due(pausing()));
  for (unsigned rest = occupied_ & ~timers_.paused(); rest != 0; rest &= rest - 1) {
    next = std::min(next, may_start(std::countr_zero(rest)));
  }
  wake_at(std::max(next, wire_free_));
}

void MacTransmitter::report(sim::Report& report) const {
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    const Queue& queue = queues_[priority];
    if (queue.size() == 0) continue;
    const std::string which = "priority " + std::to_string(priority);
    report.has(queue.size(), "frames to send on " + which);
    if ((timers_.paused() & priority_bit(priority)) != 0)
      report.waits_for("the peer to resume " + which);
    if ((watch_.full() & priority_bit(priority)) != 0) {
      report.waits_for("its own receive buffer of " + which + ", if a frame is to loop back");
    }
  }
}

}  // namespace rnicsim
