#include "pcie/dma_engine.h"

#include <algorithm>
#include <stdexcept>

namespace rnicsim::pcie {

DmaEngine::DmaEngine(const sc_core::sc_module_name& name, sim::Clock& clock,
                     std::uint32_t width_bytes, const PcieParams& params, Link& link,
                     const ConfigSpace& config, MsixTable& msix, const VirtualFunctions& vfs)
    : Block(name, clock, sim::Phase::kLate),
      up_(link.up),
      link_clock_(link.clock()),
      config_(config),
      vfs_(vfs),
      datapath_(width_bytes),
      depth_(depth_for(params)),
      // With room for only one TLP, the link would idle while the next is prepared.
      buffer_limit_(params.dma_transmit_buffer_bytes != 0 ? params.dma_transmit_buffer_bytes
                                                          : std::max(4096U, 2 * params.mps)),
      crossing_time_(clock.time_of(sim::kSynchroniserCycles + 1)),
      settings_(params),
      harmless_sleep_(harmless_sleep(params)),
      urgent_(*this, jobs_, config, msix, vfs, refused_) {
  arbiter_.set(settings_);
}

// The root complex decides as much as its own latency ahead, and must by then know what has
// arrived.
sim::Cycle DmaEngine::harmless_sleep(const PcieParams& params) const {
  const sim::Time latency = params.link_latency_ns * sim::kNanosecond;
  const sim::Time to_link = clock().time_of(datapath_.cycles_for(params.mps) + depth_ + 1) +
                            link_clock_.time_of(sim::kSynchroniserCycles + 2);
  // With so long a way to the link, the ACKs that a TLP meets depend on when it is placed.
  if (to_link >= latency) return 0;
  const sim::Time slack = latency - std::min(latency, params.root_latency_ns * sim::kNanosecond);
  return std::max<sim::Cycle>(clock().at_or_after(std::min(slack, up_.longest_delay())), 2) - 2;
}

DmaChannel& DmaEngine::add_channel(const std::string& name, std::uint32_t depth) {
  if (jobs_.channels() > DmaArbiter::kChannels) {
    throw std::length_error("too many DMA channels: " + name);
  }
  return jobs_.add_channel(name, depth);
}

void DmaEngine::job_submitted(const DmaJob& job) {
  if (stand_in_ != nullptr) return stand_in_->job_submitted();
  const sim::Cycle first = std::max(jobs_.next_entry(), next_choice_);
  retry_at(first);
  const sim::Cycle last = std::max(first, now() + DmaJobs::kEntryCycles) +
                          arbiter_.cycles_before_last(job, 0, datapath_);
  wake_at(std::min(last, first + longest_sleep_));
}

void DmaEngine::interrupt_due(DmaRequest&& request, sim::Cycle cycle) {
  urgent_.raise(std::move(request), cycle);
}

// The header goes ahead through the request port while the register is being read.
void DmaEngine::send_completion(Tlp&& tlp, sim::Cycle cycle) {
  urgent_.answer(std::move(tlp), std::max(cycle, now() + 3) - 2);
}

void DmaEngine::reconfigure() {
  urgent_.recheck_pending();
  if (settings_.bus_master == is_master() && settings_.mrrs == config_.max_read_request()) {
    return;
  }
  settings_.bus_master = is_master();
  settings_.mrrs = config_.max_read_request();
  if (stand_in_ != nullptr) return stand_in_->set(settings_);
  new_settings_.push({now() + kSettingCycles, settings_});
  retry_at(now() + kSettingCycles);
  wake_at(now() + kSettingCycles);
}

[[gnu::flatten]] void DmaEngine::step() {
  retry_at(now());
  take_turns_before(now() + 1);
  sim::Cycle wake = std::max(jobs_.next_entry(), next_choice_);
  if (!new_settings_.empty()) wake = std::min(wake, new_settings_.front().cycle);
  if (arbiter_.busy() && next_turn_ != sim::kNever) {
    const sim::Cycle unseen = arbiter_.cycles_before_any_last(datapath_);
    wake = std::min(wake, next_turn_ + std::min(unseen, longest_sleep_));
  }
  wake_at(std::max(wake, next_choice_));
}

void DmaEngine::take_turns_before(sim::Cycle end) {
  while (next_turn_ < end) take_turn();
}

void DmaEngine::take_turn() {
  turn_cycle_ = std::exchange(next_turn_, sim::kNever);
  turn_time_ = clock().time_of(turn_cycle_);
  take_inputs();
  DmaPiece piece;
  if (!arbiter_.choose(*this, piece)) return wait_for_change();
  carry_out(piece);
  next_turn_ = arbiter_.busy() ? next_choice_ : std::max(jobs_.next_entry(), next_choice_);
}

void DmaEngine::take_inputs() {
  while (jobs_.next_entry() <= turn_cycle_) arbiter_.add(jobs_.enter());
  while (!ended_reads_.empty() && ended_reads_.front().cycle <= turn_cycle_) {
    arbiter_.reads().release(ended_reads_.pop().value);
  }
  while (!new_settings_.empty() && new_settings_.front().cycle <= turn_cycle_) {
    arbiter_.set(new_settings_.pop().value);
  }
}

void DmaEngine::wait_for_change() {
  retry_at(jobs_.next_entry());
  if (!new_settings_.empty()) retry_at(new_settings_.front().cycle);
  if (!arbiter_.busy()) return;
  awaits_read_ = ended_reads_.empty();
  if (!awaits_read_) retry_at(ended_reads_.front().cycle);
}

bool DmaEngine::cover(FlowClass flow, std::uint32_t payload_bytes) {
  const sim::Time granted = up_.credits_at(flow, payload_bytes, turn_time_, *this);
  if (granted == turn_time_) return true;
  if (granted != sim::kNever) retry_at(clock().at_or_after(granted));
  return false;
}

sim::Slice DmaEngine::payload_of(const DmaPiece& piece) const {
  const DmaRequest& request = jobs_.request(piece.id);
  // A requester that is not told of the end never touches the bytes again.
  if (request.done == nullptr && (piece.lead | piece.bytes % kWordBytes) == 0) {
    return request.data.part(piece.offset, piece.bytes);
  }
  return copy_payload(buffers(), piece.lead, {request.data.data() + piece.offset, piece.bytes});
}

void DmaEngine::carry_out(DmaPiece& piece) {
  if (piece.bytes != 0) piece.tlp.payload = payload_of(piece);
  next_choice_ = turn_cycle_ + datapath_.cycles_for(piece.tlp.payload.length);
  if (piece.last) jobs_.free_slot(piece.channel, next_choice_ + 1);
  if (piece.ends) end(piece.id, next_choice_ + 1, piece.refused);
  if (!piece.has_tlp) return;
  const std::uint32_t bytes = piece.tlp.header_bytes() + piece.tlp.payload.length;
  buffered_.push({send(std::move(piece.tlp), next_choice_ + depth_, turn_time_), bytes});
  buffered_bytes_ += bytes;
  wait_for_room();
}

void DmaEngine::end(std::uint32_t id, sim::Cycle cycle, bool refused) {
  if (refused) ++refused_;
  jobs_.end(id, cycle, !refused);
}

sim::Time DmaEngine::transmit(Tlp&& tlp, sim::Cycle chosen) {
  const sim::Cycle through = chosen + datapath_.cycles_for(tlp.payload.length) + depth_;
  return send(std::move(tlp), std::max(through, now()), clock().time_of(chosen));
}

sim::Time DmaEngine::send(Tlp&& tlp, sim::Cycle through, sim::Time chosen) {
  const sim::Cycle crossed = sim::after_crossing(link_clock_, clock().time_of(through));
  return up_.send(std::move(tlp), link_clock_.time_of(crossed), chosen);
}

void DmaEngine::wait_for_room() {
  sim::Time room = 0;
  while (buffered_bytes_ >= buffer_limit_) {
    const Buffered oldest = buffered_.pop();
    buffered_bytes_ -= oldest.bytes;
    room = oldest.sent;
  }
  // Unless the link is the bottleneck, news of that room came through long ago.
  if (room + crossing_time_ > turn_time_) {
    next_choice_ = std::max(next_choice_, sim::after_crossing(clock(), room));
  }
}

[[gnu::flatten]] void DmaEngine::complete(const Tlp& tlp, sim::Cycle cycle) {
  if (stand_in_ != nullptr) return stand_in_->complete(tlp, cycle);
  const DmaLanding landing = arbiter_.reads().land(tlp.completion());
  std::uint8_t* to = jobs_.request(landing.id).data.data() + landing.offset;
  if (landing.ok) {
    std::copy_n(tlp.payload.data() + landing.lead, landing.bytes, to);
  } else {
    std::memset(to, 0xFF, landing.bytes);
  }
  if (!landing.ends_read) return;
  ended_reads_.push({cycle + depth_ + kReleaseCycles, landing.read});
  if (std::exchange(awaits_read_, false)) {
    retry_at(ended_reads_.back().cycle);
    wake_at(ended_reads_.back().cycle);
  }
  if (landing.ends_job) jobs_.end(landing.id, cycle + depth_, !landing.job_failed);
}

void DmaEngine::report(sim::Report& report) const {
  for (std::size_t channel = 0; channel < jobs_.channels(); ++channel) {
    if (arbiter_.queued(channel) == 0) continue;
    report.waits_for(arbiter_.awaited(channel) + (" on channel " + jobs_.name_of(channel)));
  }
  report.has(arbiter_.reads().in_flight() - ended_reads_.size(), "tags not returned");
  report.has(jobs_.unfinished(), "requests not finished");
}

}  // namespace rnicsim::pcie
