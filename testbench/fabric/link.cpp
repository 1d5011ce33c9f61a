#include "testbench/fabric/link.h"

#include <algorithm>
#include <utility>

#include "model/protocol/frame.h"
#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

using enum FaultAction;

bool is_ecn_capable(const protocol::PacketHeaders& packet) {
  return packet.encapsulation != protocol::Encapsulation::V1 &&
         (packet.traffic_class & protocol::kEcnMask) != protocol::kEcnNotCapable;
}

}  // namespace

// In the last phase, a frame sent at the very instant when the wait ends still overtakes.
LinkDirection::LinkDirection(const sc_core::sc_module_name& name, const Carrier& carrier,
                             const LinkParams& params, unsigned sender, FrameSink& far_end)
    : Block(name, carrier.clock(), sim::Phase::kLate),
      carrier_(carrier),
      sender_(sender),
      faultless_(!params.harms_frames() && params.ecn == 0),
      far_end_(far_end),
      delay_(params.delay()),
      hold_cycles_(clock().at_or_after(params.reorder_ns * sim::kNanosecond)),
      loss_(*this, params.loss, "lost", "frames lost"),
      corruption_(*this, params.corrupt, "corrupted", "frames in which a bit was flipped"),
      hidden_corruption_(*this, params.corrupt_before_fcs, "corrupted_before_fcs",
                         "packets with a flipped bit and an FCS to match"),
      duplication_(*this, params.duplicate, "duplicated", "frames delivered twice"),
      reordering_(*this, params.reorder, "reordered", "frames held back to be overtaken"),
      marking_(*this, params.ecn, "ecn_marked", "frames marked Congestion Experienced") {
  takes_implied_fcs_ = true;
}

void LinkDirection::receive(Frame frame) {
  ++frames_;
  if (carrier_.is_down()) {
    ++lost_down_;
  } else if (faultless_) {
    deliver(std::move(frame));
  } else if (protocol::is_mac_control(frame.without_fcs())) {
    if (corruption_.strikes()) flip_bit(frame, 0, frame.bytes.length);
    deliver(std::move(frame));
  } else {
    const Orders orders = scripts_.empty() ? Orders{} : run_scripts(frame);
    if (loss_.strikes(orders.has(kDrop))) return;
    damage(frame, orders);
    carry_data(std::move(frame), orders);
  }
}

LinkDirection::Orders LinkDirection::run_scripts(const Frame& frame) {
  Orders orders;
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame.without_fcs());
  if (!parsed.ok()) return orders;
  for (Script& script : scripts_) {
    const FaultSpec& spec = script.fault->spec;
    if (!spec.matches(sender_, parsed.headers)) continue;
    ++script.fault->matched;
    if (!spec.strikes(++script.matched)) continue;
    if (spec.action == kMark && !is_ecn_capable(parsed.headers)) continue;
    ++script.fault->fired;
    orders.actions |= Orders::bit(spec.action);
    orders.delay += spec.duration.value_or(0);
  }
  return orders;
}

void LinkDirection::damage(Frame& frame, const Orders& orders) {
  if (marking_.drawn() || orders.has(kMark)) mark(frame);
  if (hidden_corruption_.drawn() || orders.has(kCorruptBeforeFcs)) corrupt_before_fcs(frame);
  if (corruption_.strikes(orders.has(kCorrupt))) flip_bit(frame, 0, frame.bytes.length);
}

void LinkDirection::carry_data(Frame&& frame, const Orders& orders) {
  if (duplication_.strikes(orders.has(kDuplicate))) {
    deliver({copy_of(frame.bytes, buffers()), frame.first_bit, frame.last_bit, frame.fcs_implied});
  }
  if (orders.has(kDelay)) {
    ++delays_;
    const sim::Cycle due = clock().at_or_after(frame.last_bit + orders.delay);
    delayed_.emplace(due, std::move(frame));
    wake_at(due);
  } else if (!held_.empty() && !orders.has(kReorder)) {
    const sim::Time last_bit = frame.last_bit;
    deliver(std::move(frame));
    release_overtaken(last_bit);
    if (delayed_.empty()) cancel_wake();
  } else if (reordering_.strikes(orders.has(kReorder))) {
    held_until_ = std::min(held_until_, clock().after(frame.last_bit) + hold_cycles_);
    held_.push_back(std::move(frame));
    wake_at(held_until_);
  } else {
    deliver(std::move(frame));
  }
}

void LinkDirection::mark(Frame& frame) {
  if (!has_good_fcs(frame)) return;  // a new FCS would hide the damage
  make_writable(frame.bytes, buffers());
  if (!protocol::mark_ecn(frame.without_fcs())) return;
  renew_fcs(frame);
  marking_.count();
}

void LinkDirection::flip_bit(Frame& frame, std::uint32_t from, std::uint32_t to) {
  make_writable(frame.bytes, buffers());
  spell_out_fcs(frame);
  const std::uint32_t bit = bit_choice_.below((to - from) * 8);
  frame.bytes.data()[from + bit / 8] ^= static_cast<std::uint8_t>(1U << (bit % 8));
}

// Behind the headers, where no check but the ICRC can see it.
void LinkDirection::corrupt_before_fcs(Frame& frame) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame.without_fcs());
  if (!parsed.ok() || !has_good_fcs(frame)) return;
  flip_bit(frame, parsed.payload_offset, parsed.end_offset());
  write_fcs(frame);
  hidden_corruption_.count();
}

void LinkDirection::deliver(Frame&& frame) {
  const sim::Time duration = frame.last_bit - frame.first_bit;
  last_delivery_ = std::max(last_delivery_, frame.last_bit + delay_);
  frame.first_bit = last_delivery_ - duration;
  frame.last_bit = last_delivery_;
  hand_to(far_end_, std::move(frame));
}

void LinkDirection::release(Frame frame, sim::Time last_bit) {
  // It takes no wire time of its own: a link at line rate has none to spare, and would fall behind.
  frame.first_bit = wheel().now();
  frame.last_bit = last_bit;
  deliver(std::move(frame));
}

void LinkDirection::release_overtaken(sim::Time last_bit) {
  for (Frame& frame : held_) release(std::move(frame), last_bit);
  held_.clear();
  held_until_ = sim::kNever;
}

void LinkDirection::step() {
  if (held_until_ <= now()) release_overtaken(wheel().now());
  while (!delayed_.empty() && delayed_.begin()->first <= now()) {
    release(std::move(delayed_.begin()->second), wheel().now());
    delayed_.erase(delayed_.begin());
  }
  wake_at(delayed_.empty() ? held_until_ : std::min(held_until_, delayed_.begin()->first));
}

void LinkDirection::report(sim::Report& report) const {
  report.has(held_.size() + delayed_.size(), "frames held back to be overtaken");
}

Link::Link(const sc_core::sc_module_name& name, sim::Wheel& wheel, const LinkParams& params,
           WirePort& a, WirePort& b)
    : sc_module(name),
      nanoseconds_(wheel, sim::kSecond / sim::kNanosecond),
      carrier_("carrier", nanoseconds_, a, b),
      a_to_b_("a_to_b", carrier_, params, 0, b),
      b_to_a_("b_to_a", carrier_, params, 1, a) {
  a.connect(a_to_b_);
  b.connect(b_to_a_);
}

const ScriptedFault& Link::add_fault(const FaultSpec& spec) {
  spec.validate();
  if (!spec.flow.empty()) throw sim::InputError("a link knows no flows: use System::add_fault()");
  if (spec.action >= kStall || !spec.link.empty()) {
    throw sim::InputError("a link knows no hosts or other links: use System::add_fault()");
  }
  if (spec.from.value_or(0) > 1) throw sim::InputError("the sender must be 0 or 1");
  arm(faults_.emplace_back(ScriptedFault{spec}), carrier_.wheel().now());
  return faults_.back();
}

void Link::arm(ScriptedFault& fault, sim::Time origin) {
  if (fault.spec.action == kDown) return carrier_.add_outage(fault, origin);
  a_to_b_.add_script(fault);
  b_to_a_.add_script(fault);
}

}  // namespace rnicsim::testbench
