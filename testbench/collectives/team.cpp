#include "testbench/collectives/team.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint8_t kRnrTimerOf10Us = 1;
/// The NIC reads the consumer index once a lap, which must be rare.
constexpr std::uint32_t kSpareCqEntries = 256;

/// The one that every member uses.
std::uint16_t function_of(const FlowSpec& spec) {
  return static_cast<std::uint16_t>(spec.client_function);
}

}  // namespace

Team::Team(FlowSpec spec, const FlowContext& context, std::uint32_t inline_bytes)
    : spec_(std::move(spec)),
      context_(context),
      inline_bytes_(inline_bytes),
      psn_seed_(context.hosts[0]->random("psn " + spec_.name).next()),
      exchange_(context.hosts[0]->params().out_of_band_ns),
      done_(context.hosts[0]->params().out_of_band_ns) {}

void Team::add_member(std::uint32_t host, const char* role, std::uint64_t buffer_bytes,
                      std::vector<PeerLink> links) {
  Host& machine = *context_.hosts[host];
  const auto index = static_cast<std::uint32_t>(members_.size());
  members_.push_back({machine, host, fmt::format("flow '{}' on {}", spec_.name, machine.name()),
                      machine.memory().allocate(buffer_bytes), std::move(links)});
  for (Barrier* barrier : {&context_.all_connected, &exchange_, &done_}) barrier->add_members(1);
  const auto body = [this, index] {
    try {
      work(index);
    } catch (const DriverError& error) {
      const std::string text = members_[index].subject + ": " + error.what();
      if (error.code() == std::errc::not_enough_memory) throw sim::InputError(text);
      throw sim::CheckFailure(text);
    }
  };
  threads_.push_back(&machine.spawn(spec_.name + "." + role, body, machine.next_core()));
}

void Team::end_threads() {
  for (Thread* thread : threads_) thread->cancel();
}

void Team::publish(SizeResult result) { on_result(results_.emplace_back(std::move(result))); }

void Team::work(std::uint32_t index) {
  Thread& thread = members_[index].host.thread();
  create(members_[index]);
  exchange_.meet(thread, "the peers' QP numbers and keys");
  connect(index);
  prepare(index);
  context_.all_connected.meet(thread, "every flow to connect", [this] { on_all_connected(); });
  context_.start_gate.watch(thread, "an earlier flow to finish");
  thread.sleep_until(start_cycle(), "the flow's start time");
  run(index);
  done_.meet(thread, "the flow's other hosts", [this] { conclude(); });
  if (++threads_finished_ == threads_.size()) on_finished();
}

void Team::create(Member& self) {
  Device& device = self.host.device(function_of(spec_));
  const Pd pd = device.alloc_pd();
  self.mr =
      device.reg_mr(pd, self.buffer, kAccessLocalWrite | kAccessRemoteWrite | kAccessRemoteRead);
  std::uint32_t entries = kSpareCqEntries;
  for (const PeerLink& link : self.links) {
    entries += spec_.qps * (link.send_depth + link.receive_depth);
  }
  self.cq = &device.create_cq({.entries = entries});
  for (PeerLink& link : self.links) {
    for (std::uint32_t qp = 0; qp < spec_.qps && link.peer != PeerLink::kNobody; ++qp) {
      link.qps.push_back(&device.create_qp({.pd = pd,
                                            .send_cq = self.cq,
                                            .receive_cq = self.cq,
                                            .max_send_wr = link.send_depth,
                                            .max_receive_wr = link.receive_depth,
                                            .max_inline = inline_bytes_}));
      qp_places_[work_id(self.number, link.qps.back()->number())] = qp;
      ++tally.activity;
    }
  }
}

void Team::connect(std::uint32_t index) {
  Member& self = members_[index];
  QpAttributes attributes;
  attributes.mtu = spec_.mtu;
  attributes.min_rnr_timer = kRnrTimerOf10Us;
  attributes.ack_timeout = static_cast<std::uint8_t>(spec_.ack_timeout);
  attributes.retry_count = static_cast<std::uint8_t>(spec_.retry_count);
  attributes.set_priority(static_cast<std::uint8_t>(spec_.priority));
  for (std::uint32_t number = 0; number < self.links.size(); ++number) {
    const PeerLink& link = self.links[number];
    for (std::uint32_t qp = 0; qp < link.qps.size(); ++qp) {
      const Member& peer = members_[link.peer];
      attributes.destination = peer.host.address(function_of(spec_));
      attributes.destination_qp = peer.links[link.peer_link].qps[qp]->number();
      attributes.send_psn = first_psn(index, number * spec_.qps + qp);
      attributes.receive_psn = first_psn(link.peer, link.peer_link * spec_.qps + qp);
      self.host.device(function_of(spec_)).connect_qp(*link.qps[qp], attributes);
      ++tally.activity;
    }
  }
}

std::uint32_t Team::first_psn(std::uint32_t index, std::uint32_t lane) const {
  return spec_.first_psn.value_or(sim::Random(psn_seed_ + work_id(index, lane)).below(1U << 24U));
}

std::string Team::name_of(const Member& self, std::uint32_t lane) const {
  return fmt::format("{}, QP {} to {}", self.subject, lane % spec_.qps,
                     members_[self.links[lane / spec_.qps].peer].host.name());
}

void Team::check(const Member& self, std::uint32_t lane, PostResult result) const {
  if (result.ok()) return;
  throw sim::CheckFailure(
      fmt::format("{}: cannot post: {}", name_of(self, lane), name(result.status)));
}

void Team::post(Member& self, std::uint32_t lane, std::span<const SendRequest> requests) const {
  check(self, lane, self.links[lane / spec_.qps].qps[lane % spec_.qps]->post_send(requests));
}

void Team::post(Member& self, std::uint32_t lane, std::span<const ReceiveRequest> requests) const {
  check(self, lane, self.links[lane / spec_.qps].qps[lane % spec_.qps]->post_recv(requests));
}

std::span<const WorkCompletion> Team::poll(Member& self, sim::Cycle deadline, const char* what) {
  if (deadline == sim::kNever) {
    self.cq->wait(what);
  } else {
    const std::uint64_t timeout = deadline - std::min(deadline, self.host.now());
    if (self.host.device(function_of(spec_)).wait_any({&self.cq, 1}, timeout, what) == nullptr)
      return {};
  }
  const std::span<const WorkCompletion> all(self.completions.data(),
                                            self.cq->poll(self.completions));
  for (const WorkCompletion& done : all) {
    if (done.status == WcStatus::kSuccess) continue;
    throw sim::CheckFailure(fmt::format("{} (QPN {:#x}): a {} completed with status {} ({})",
                                        name_of(self, lane_of(done)), done.qpn,
                                        done.is_receive() ? "receive" : "request",
                                        static_cast<unsigned>(done.status), name(done.status)));
  }
  return all;
}

Progress Team::progress() const {
  Progress now = tally;
  now.activity += tally.messages_done + tally.bytes_verified;
  return now;
}

std::vector<ByteGauge> Team::delivered() const {
  return {{spec_.name, [this] { return bytes_delivered; }}};
}

sim::Cycle Team::start_cycle() const {
  return context_.start_gate.opened_at() + sim::ceil_div(spec_.start, sim::kNanosecond);
}

bool Team::waiting_to_start() const {
  return context_.start_gate.openings() != 0 && members_[0].host.now() <= start_cycle();
}

std::optional<std::uint32_t> Team::find_qp(std::uint32_t host, std::uint32_t number) const {
  const auto found = qp_places_.find(work_id(host, number));
  if (found == qp_places_.end()) return std::nullopt;
  return found->second;
}

}  // namespace rnicsim::testbench
