#include "testbench/fabric/switch_port.h"

#include <algorithm>
#include <bit>

#include "model/protocol/frame.h"
#include "testbench/fabric/forwarding.h"
#include "testbench/fabric/switch.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kBytesPerGigabit = 125'000'000;
constexpr sim::Cycle kQuantumBytes = protocol::kPauseQuantumBits / 8;

constexpr unsigned bit(unsigned priority) { return 1U << priority; }

template <class Action>
void for_each_priority(unsigned mask, Action action) {
  for (; mask != 0; mask &= mask - 1) action(static_cast<unsigned>(std::countr_zero(mask)));
}

const Topology::Port& link_of(const Switch& owner, std::uint32_t number) {
  return owner.context().topology.ports(owner.node())[number];
}

const Cable& cable_of(const Switch& owner, std::uint32_t number) {
  return owner.context().topology.cable(link_of(owner, number));
}

std::string label_of(const Switch& owner, std::uint32_t number) {
  return "to_" + owner.context().topology.name(link_of(owner, number).peer);
}

/// Each function of a host has a MAC address of its own.
std::optional<protocol::MacAddress> function_for(const Frame& frame, const Directory& directory) {
  const std::optional<IpHeader> ip = read_ip(frame.without_fcs());
  return ip ? directory.resolve(ip->destination) : std::nullopt;
}

}  // namespace

SwitchPort::SwitchPort(Switch& owner, std::uint32_t number, const BufferPlan::Port& plan)
    : ByteClock{{owner.wheel(), cable_of(owner, number).gbps * kBytesPerGigabit}},
      Process(owner, byte_times, Switch::kPhase),
      owner_(owner),
      number_(number),
      link_(link_of(owner, number)),
      mtu_(cable_of(owner, number).mtu_bytes),
      to_host_(owner.context().topology.is_host(link_.peer)),
      peer_address_(owner.context().directory.mac_of(link_.peer)),
      plan_(plan),
      watchdog_(byte_times.at_or_after(owner.params().watchdog_us * sim::kMicrosecond)),
      restore_(byte_times.at_or_after(owner.params().watchdog_restore_us * sim::kMicrosecond)),
      marks_(owner.random(label_of(owner, number))),
      arbiter_(owner.params().ets),
      peak_(owner, label_of(owner, number) + ".peak_queue_bytes",
            "most that the port's queues held together"),
      counters_(owner, label_of(owner, number) + ".") {
  takes_implied_fcs_ = true;
  if (restore_ == 0) restore_ = watchdog_;
}

std::string SwitchPort::name() const {
  return owner_.context().topology.name(owner_.node()) + "." + label_of(owner_, number_);
}

void SwitchPort::receive(Frame frame) { owner_.expect(*this, std::move(frame)); }

void SwitchPort::set_carrier(bool up, sim::Time /*time*/) {
  carrier_ = up;
  // The rest waits for step(), since links that fail together call in no particular order.
  if (!up) carrier_was_lost_ = true;
  wake_next();
  owner_.context().on_carrier(link_.edge, up);
}

void SwitchPort::count(SwitchCounters::Member counter, std::uint64_t amount) {
  counters_.*counter += amount;
  owner_.context().totals.*counter += amount;
}

void SwitchPort::drop(SwitchCounters::Member cause) {
  count(cause);
  count(&SwitchCounters::drops);
}

bool SwitchPort::charge(unsigned priority, std::uint32_t bytes) {
  Ingress& ingress = ingress_[priority];
  const auto place = owner_.buffer_.admit_lossless(ingress.use, plan_.headroom, bytes);
  if (place != SharedBuffer::Place::kPool && (holding_ & bit(priority)) == 0 &&
      ingress.use.total() != 0) {
    holding_ |= bit(priority);
    ingress.holding_since = owner_.wheel().now();
    wake_at(wire_free_);
  }
  return place != SharedBuffer::Place::kNowhere;
}

void SwitchPort::try_resume(unsigned priority) {
  Ingress& ingress = ingress_[priority];
  if ((holding_ & bit(priority)) == 0 || !owner_.buffer_.try_resume(ingress.use)) return;
  holding_ &= ~bit(priority);
  ingress.holding_since = sim::kNever;
  wake_at(wire_free_);
}

void SwitchPort::enqueue(unsigned priority, Packet&& packet) {
  Queue& queue = queues_[priority];
  const sim::Cycle present = now();
  if (queue.packets.empty()) queue.filled_at = present;
  queue.bytes += packet.bytes.length;
  queued_bytes_ += packet.bytes.length;
  peak_.raise_to(queued_bytes_);
  queue.packets.push(std::move(packet));
  occupied_ |= bit(priority);
  wake_at((paused_ & bit(priority)) == 0 ? std::max(wire_free_, present + 1)
                                         : watchdog_due(priority));
}

SwitchPort::Packet SwitchPort::dequeue(unsigned priority) {
  Queue& queue = queues_[priority];
  Packet packet = queue.packets.pop();
  const std::uint32_t bytes = packet.bytes.length;
  queue.bytes -= bytes;
  queued_bytes_ -= bytes;
  if (queue.packets.empty()) occupied_ &= ~bit(priority);
  if (packet.charged == nullptr) {
    owner_.buffer_.release_lossy(bytes);
  } else {
    owner_.buffer_.release_lossless(packet.charged->ingress_[priority].use, bytes);
    packet.charged->try_resume(priority);
  }
  return packet;
}

void SwitchPort::flush(unsigned priority, SwitchCounters::Member cause) {
  while (!queues_[priority].packets.empty()) {
    dequeue(priority);
    drop(cause);
  }
}

void SwitchPort::obey(const protocol::PauseRequest& request) {
  for_each_priority(request.priorities & owner_.params().lossless(), [&](unsigned priority) {
    Queue& queue = queues_[priority];
    const sim::Cycle until = now() + request.quanta[priority] * kQuantumBytes;
    if (is_shut(priority)) {
      queue.shut_until = until == now() ? now() + restore_ : until + restore_;
    } else if (until != now()) {
      if ((paused_ & bit(priority)) == 0) queue.paused_since = now();
      paused_ |= bit(priority);
      queue.paused_until = until;
    } else if ((paused_ & bit(priority)) != 0) {
      end_pause(priority);
    }
  });
  if (paused_ != 0 && !to_host_) owner_.context().on_trunk_paused();
  plan();
}

void SwitchPort::end_pause(unsigned priority) {
  paused_ &= ~bit(priority);
  paused_for_ += now() - queues_[priority].paused_since;
  count(&SwitchCounters::paused_ns,
        byte_times.time_of(paused_for_) / sim::kNanosecond - counters_.paused_ns.value());
}

sim::Time SwitchPort::paused_time() const {
  sim::Cycle sum = paused_for_;
  for_each_priority(paused_,
                    [&](unsigned priority) { sum += now() - queues_[priority].paused_since; });
  return byte_times.time_of(sum);
}

sim::Cycle SwitchPort::watchdog_due(unsigned priority) const {
  const Queue& queue = queues_[priority];
  if (watchdog_ == 0 || queue.packets.empty()) return sim::kNever;
  return std::max(queue.paused_since, queue.filled_at) + watchdog_;
}

void SwitchPort::run_timers() {
  for_each_priority(paused_, [this](unsigned priority) {
    Queue& queue = queues_[priority];
    if (queue.paused_until <= now()) {
      end_pause(priority);
    } else if (watchdog_due(priority) <= now()) {
      end_pause(priority);
      queue.shut_until = queue.paused_until + restore_;
      count(&SwitchCounters::watchdog_events);
      flush(priority, &SwitchCounters::watchdog_drops);
    }
  });
}

// Both ends forget their pauses, so one that still stands is announced anew.
void SwitchPort::forget_link() {
  carrier_was_lost_ = false;
  for_each_priority(paused_, [this](unsigned priority) { end_pause(priority); });
  for_each_priority(occupied_,
                    [this](unsigned priority) { flush(priority, &SwitchCounters::down_drops); });
  for (Queue& queue : queues_) queue.shut_until = 0;
  announced_ = 0;
  refresh_ = sim::kNever;
}

void SwitchPort::step() {
  if (carrier_was_lost_) forget_link();
  run_timers();
  if (carrier_ && wire_free_ <= now()) {
    if (pause_frame_due() <= now()) {
      send_pause_frame();
    } else if ((occupied_ & ~paused_) != 0) {
      send_data_frame();
    }
  }
  plan();
}

void SwitchPort::plan() {
  sim::Cycle next = (occupied_ & ~paused_) != 0 ? 0 : pause_frame_due();
  next = carrier_ ? std::max(next, wire_free_) : sim::kNever;
  for_each_priority(paused_, [&](unsigned priority) {
    next = std::min({next, queues_[priority].paused_until, watchdog_due(priority)});
  });
  if (carrier_was_lost_) next = 0;
  // So that the timer of a pause that has ended does not prolong the run.
  if (next == sim::kNever) cancel_wake();
  wake_at(next);
}

sim::Cycle SwitchPort::pause_frame_due() const { return holding_ != announced_ ? 0 : refresh_; }

void SwitchPort::send_pause_frame() {
  // The threshold may have risen while none of this port's frames left.
  for_each_priority(holding_ & announced_, [this](unsigned priority) { try_resume(priority); });
  const auto quanta = static_cast<std::uint16_t>(owner_.params().pause_quanta);
  protocol::PauseRequest request{.priorities = static_cast<std::uint8_t>(holding_ | announced_)};
  for_each_priority(holding_, [&](unsigned priority) { request.quanta[priority] = quanta; });
  if (holding_ != 0) count(&SwitchCounters::pause_frames);
  announced_ = holding_;
  refresh_ = holding_ == 0 ? sim::kNever : now() + quanta * kQuantumBytes / 2;

  Frame frame{owner_.buffers().packet(protocol::kPauseFrameBytes + protocol::kFcsBytes)};
  protocol::build_pfc_frame(owner_.address_, request, frame.bytes.data());
  write_fcs(frame);
  transmit(std::move(frame));
}

void SwitchPort::send_data_frame() {
  const unsigned priority = arbiter_.pick(occupied_ & ~paused_);
  Packet packet = dequeue(priority);
  Frame frame{.bytes = std::move(packet.bytes), .fcs_implied = packet.fcs_implied};
  arbiter_.charge(priority, protocol::wire_bytes(frame.bytes.length - protocol::kFcsBytes));
  const bool mark = should_mark(priority);
  if (mark || packet.routed) {
    make_writable(frame.bytes, owner_.buffers());
    if (mark && protocol::mark_ecn(frame.without_fcs())) count(&SwitchCounters::ecn_marked);
    if (packet.routed) {
      const Directory& directory = owner_.context().directory;
      const auto function =
          to_host_ && directory.has_functions() ? function_for(frame, directory) : std::nullopt;
      rewrite_for_hop(frame.without_fcs(), owner_.address_, function.value_or(peer_address_));
    }
    renew_fcs(frame);
  }
  count(&SwitchCounters::packet_hops);
  count(&SwitchCounters::tx_bytes, frame.bytes.length);
  transmit(std::move(frame));
}

bool SwitchPort::should_mark(unsigned priority) {
  const std::uint64_t behind = queues_[priority].bytes;
  if (behind <= plan_.kmin) return false;
  const SwitchParams& params = owner_.params();
  if (!params.ecn || (params.ecn_priorities & bit(priority)) == 0) return false;
  if (behind > plan_.kmax) return true;
  return marks_.below(static_cast<std::uint32_t>(plan_.kmax - plan_.kmin)) < behind - plan_.kmin &&
         marks_.chance(owner_.pmax_);
}

void SwitchPort::transmit(Frame&& frame) {
  const sim::Cycle end = now() + protocol::kPreambleBytes + frame.bytes.length;
  wire_free_ = end + protocol::kInterFrameGapBytes;
  frame.first_bit = owner_.wheel().now();
  frame.last_bit = byte_times.time_of(end);
  on_transmit(frame);
  if (wire_ != nullptr) hand_to(*wire_, std::move(frame));
}

void SwitchPort::report(sim::Report& report) const {
  for_each_priority(occupied_, [&](unsigned priority) {
    const std::string& peer = owner_.context().topology.name(link_.peer);
    const std::string which = "priority " + std::to_string(priority);
    report.has(queues_[priority].packets.size(), "frames for " + peer + " on " + which);
    if ((paused_ & bit(priority)) != 0) report.waits_for(peer + " to resume " + which);
  });
}

}  // namespace rnicsim::testbench
