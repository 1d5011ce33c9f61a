#include "pcie/root_transmitter.h"

#include <algorithm>

namespace rnicsim::pcie {

RootTransmitter::RootTransmitter(const sc_core::sc_module_name& name, sim::Clock& clock,
                                 const PcieParams& params, Direction& down)
    : Block(name, clock),
      down_(down),
      latency_(params.root_latency_ns * sim::kNanosecond),
      // Credits and ACKs are known only as far ahead as the link is long.
      horizon_(std::min(params.root_latency_ns, params.link_latency_ns) * sim::kNanosecond),
      rcb_(params.rcb),
      mps_(params.mps),
      split_at_rcb_(params.completion_split == PcieParams::CompletionSplit::kRcb),
      write_queue_(*this, clock, "write queue entries", params.root_write_queue) {}

void RootTransmitter::request(Tlp&& tlp) {
  const sim::Time ready = wheel().now() + latency_;
  sim::Ring<Queued>& queue = tlp.flow_class() == FlowClass::kPosted ? writes_ : reads_;
  queue.push({ready, requests_++, std::move(tlp)});
  wake_before(ready);
}

void RootTransmitter::complete(const Request& read, sim::Slice&& data, sim::Time time,
                               bool poisoned) {
  const sim::Time ready = time + latency_;
  std::size_t place = answers_.size();
  answers_.append();
  for (; place > 0 && answers_[place - 1].ready > ready; --place) {
    answers_[place] = std::move(answers_[place - 1]);
  }
  answers_[place] = {ready, read, std::move(data), poisoned};
  if (place + 1 != answers_.size()) ++reordered_;
  if (place == 0) wake_before(ready);
}

void RootTransmitter::wake_before(sim::Time time) {
  wake_at(clock().at_or_after(std::max(time, down_.free_at())) - 1);
}

sim::Time RootTransmitter::first_ready() const {
  const auto ready = [](const auto& queue) {
    return queue.empty() ? sim::kNever : queue.front().ready;
  };
  return std::min(std::min(ready(writes_), ready(reads_)), ready(answers_));
}

[[gnu::flatten]] void RootTransmitter::step() {
  const sim::Time end = wheel().now() + horizon_;
  sim::Time time = std::max(decided_until_, wheel().now() + 1);
  while (!writes_.empty() || !reads_.empty()) {
    time = sim::latest(time, down_.free_at(), first_ready());
    if (time >= end) break;
    time = try_any(time);
  }
  // The same, for when the CPU is not in the way.
  while (writes_.empty() && reads_.empty()) {
    time =
        answers_.empty() ? sim::kNever : sim::latest(time, down_.free_at(), answers_.front().ready);
    if (time >= end) break;
    time = try_completion(time);
  }
  decided_until_ = end;
  if (time != sim::kNever) wake_before(time);
}

sim::Time RootTransmitter::try_any(sim::Time time) {
  sim::Time retry = sim::kNever;
  const Queued* write = writes_.empty() ? nullptr : &writes_.front();
  if (write != nullptr) {
    retry = try_request(writes_, time);
    if (retry == time) {
      write_queue_.give(1, clock().at_or_after(time));
      return time;
    }
  }
  if (!reads_.empty() && (write == nullptr || reads_.front().order < write->order)) {
    retry = std::min(retry, try_request(reads_, time));
    if (retry == time) return time;
  }
  if (!answers_.empty() && (write == nullptr || answers_.front().ready < write->ready)) {
    retry = std::min(retry, try_completion(time));
  }
  return retry;
}

sim::Time RootTransmitter::credits_at(FlowClass flow, std::uint32_t payload_bytes, sim::Time time) {
  const sim::Time granted = down_.credits_at(flow, payload_bytes, time, *this);
  bool& stalled = stalled_[static_cast<std::size_t>(flow)];
  if (granted != time && !stalled) ++credit_stalls_;
  stalled = granted != time;
  return granted;
}

sim::Time RootTransmitter::try_request(sim::Ring<Queued>& queue, sim::Time time) {
  const Queued& head = queue.front();
  if (head.ready > time) return head.ready;
  const sim::Time granted = credits_at(head.tlp.flow_class(), head.tlp.payload.length, time);
  if (granted == time) down_.send(queue.pop().tlp, time, time);
  return granted;
}

sim::Time RootTransmitter::try_completion(sim::Time time) {
  Answer& answer = answers_.front();
  if (answer.ready > time) return answer.ready;
  Request& read = answer.read;
  const bool ok = answer.data.length != 0;
  const std::uint32_t limit = split_at_rcb_ ? rcb_ - (read.address & (rcb_ - 1) & ~3U) : mps_;
  const std::uint32_t bytes =
      ok ? first_piece(read.address, read.bytes, limit, split_at_rcb_ ? kWordBytes : rcb_)
         : read.bytes;
  const std::uint32_t payload_bytes = ok ? padded_bytes(read.address, bytes) : 0;
  const sim::Time granted = credits_at(FlowClass::kCompletion, payload_bytes, time);
  if (granted != time) return granted;

  Tlp tlp{{}, answer.data.part(0, payload_bytes)};
  tlp.encode(Completion{ok ? CompletionStatus::kSuccess : CompletionStatus::kUnsupportedRequest,
                        kRootId, read.requester, read.tag, read.bytes,
                        static_cast<std::uint8_t>(read.address), payload_bytes});
  if (std::exchange(answer.poisoned, false)) tlp.poison();
  read.address += bytes;
  read.bytes -= bytes;
  answer.data.offset += payload_bytes;
  if (read.bytes == 0) answers_.pop();
  down_.send(std::move(tlp), time, time);
  return time;
}

void RootTransmitter::report(sim::Report& report) const {
  report.has(writes_.size() + reads_.size(), "CPU requests to send");
  report.has(answers_.size(), "reads to answer");
  if (std::ranges::any_of(stalled_, std::identity())) report.waits_for("the device's credits");
}

}  // namespace rnicsim::pcie
