#include "pcie/error_monitor.h"

#include <algorithm>

namespace rnicsim::pcie {
namespace {

constexpr std::size_t kTags = 1024;

}  // namespace

ErrorMonitor::ErrorMonitor(const sc_core::sc_module_name& name, sim::Clock& clock,
                           const PcieParams& params, Link& link, ConfigSpace& config,
                           DmaEngine& dma, Endpoint& endpoint)
    : Block(name, clock, sim::Phase::kSoftware),
      link_(link),
      config_(config),
      dma_(dma),
      endpoint_(endpoint),
      timeout_(params.completion_timeout_us * sim::kMicrosecond),
      link_latency_(params.link_latency_ns * sim::kNanosecond) {
  dma.jobs().on_failed_read.listen([this](const DmaRequest& request, const std::string& channel,
                                          sim::Cycle cycle) {
    failures_.send(cycle, {{ReadFault::kRefused, channel, request.address}, request.data.length});
  });
}

void ErrorMonitor::watch_reads() {
  if (!reads_.empty()) return;
  reads_.resize(kTags);
  link_.up.probe().listen(
      [this](sim::Time sent, auto header, auto /*payload*/) { start_timer(sent, header); });
  link_.down.connect(*this);
}

void ErrorMonitor::start_timer(sim::Time sent, std::span<const std::uint8_t> header) {
  Tlp tlp;
  std::ranges::copy(header, tlp.header.begin());
  if (tlp.type() != TlpType::kMemoryRead) return;
  const Request request = tlp.request();
  const sim::Cycle deadline = clock().at_or_after(sent + timeout_);
  reads_[request.tag] = {request, deadline, request.bytes, request.bytes};
  timers_.push({deadline, request.tag});
  wake_at(deadline);
}

void ErrorMonitor::receive(Tlp&& tlp, sim::Time arrival) {
  if (tlp.flow_class() != FlowClass::kCompletion) return endpoint_.receive(std::move(tlp), arrival);
  const Completion completion = tlp.completion();
  Read& read = reads_[completion.tag];
  if (read.deadline == sim::kNever || completion.byte_count != read.to_come) {
    ++unexpected_;
    return link_.down.release(FlowClass::kCompletion, tlp.payload.length, arrival);
  }
  const bool usable = !tlp.poisoned() && read.owed == read.to_come;
  if (tlp.poisoned()) ++poisoned_;
  read.to_come -=
      completion.status == CompletionStatus::kSuccess
          ? std::min(read.to_come, completion.payload_bytes - lead_bytes(completion.lower_address))
          : read.to_come;
  if (usable) {
    read.owed = read.to_come;
    if (read.to_come == 0) read.deadline = sim::kNever;
    return endpoint_.receive(std::move(tlp), arrival);
  }
  // The tag stays in use until the last completion is in.
  link_.down.release(FlowClass::kCompletion, tlp.payload.length, arrival);
  if (read.to_come == 0) give_up(read, ReadFault::kPoisoned, arrival);
}

void ErrorMonitor::give_up(Read& read, ReadFault cause, sim::Time arrival) {
  const Request& request = read.request;
  read.deadline = sim::kNever;
  given_up_.push_back({cause, {}, request.address});
  Tlp refusal;
  refusal.encode(Completion{
      CompletionStatus::kUnsupportedRequest, kRootId, request.requester, request.tag, read.owed,
      static_cast<std::uint8_t>(request.address + request.bytes - read.owed)});
  endpoint_.complete_locally(refusal, arrival);
}

void ErrorMonitor::step() {
  expire_timers();
  while (failures_.peek() != nullptr) announce(failures_.pop());
}

void ErrorMonitor::expire_timers() {
  for (; !timers_.empty(); timers_.pop()) {
    const Timer timer = timers_.front();
    Read& read = reads_[timer.tag];
    if (read.deadline != timer.deadline) continue;
    if (timer.deadline > now()) return wake_at(timer.deadline);
    ++timeouts_;
    // Behind the completions that are on the link, of which one might be its own.
    give_up(read, ReadFault::kDropped, wheel().now() + link_latency_);
  }
}

void ErrorMonitor::announce(Failure failure) {
  const std::uint64_t first = failure.error.address;
  std::erase_if(given_up_, [&](const ReadError& read) {
    if (read.address - first >= failure.bytes) return false;
    failure.error.cause = read.cause;
    failure.error.address = read.address;
    return true;
  });
  if (!dma_.is_master()) return;  // the request failed in the device, by design
  const ReadFault cause = failure.error.cause;
  if (cause == ReadFault::kRefused) {
    config_.raise(kConfigStatus, kStatusReceivedMasterAbort);
  } else {
    config_.raise(kExpressCapability + kExpressDeviceStatus, kDeviceStatusNonFatalError);
  }
  if (cause == ReadFault::kPoisoned) config_.raise(kConfigStatus, kStatusDetectedParityError);
  on_error(failure.error);
}

}  // namespace rnicsim::pcie
