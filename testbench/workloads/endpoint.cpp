#include "testbench/workloads/endpoint.h"

#include <algorithm>

#include "testbench/workloads/worker.h"

namespace rnicsim::testbench {
namespace {

/// A larger destination is checked but not stored, so that it costs no memory.
constexpr std::uint64_t kMaxKeptBytes = 1U << 20U;
constexpr std::uint64_t kMaxReceiveCompletions = 100'000;
/// The NIC reads the consumer index once a lap, which must be rare.
constexpr std::uint64_t kMinCqEntries = 1024;
/// The first wait for a link that is down. Each is an eighth longer than the last.
constexpr std::uint64_t kLinkPollNs = 20'000;
constexpr std::uint64_t kLongestTimeWaitNs = 100'000;

std::uint32_t cq_entries(const Endpoint& end) {
  const FlowSpec& spec = end.spec;
  const std::uint64_t qps = sim::ceil_div(spec.qps, end.workers);
  if (spec.scheduled()) {
    // Twice the window of requests and of answers, so that the NIC seldom reads the consumer index.
    const std::uint64_t receives =
        end.receives ? qps * spec.receive_depth() / spec.traffic.cqs.value_or(1) : 0;
    return static_cast<std::uint32_t>(
        std::max(4 * spec.window() + std::min(receives, kMaxReceiveCompletions), kMinCqEntries));
  }
  std::uint64_t entries = 1;
  if (end.posts) {
    // A failed QP flushes all its requests, signalled or not.
    entries += std::min<std::uint64_t>(qps * Worker::signal_slots(spec), Worker::kMaxSignalled) +
               std::max(spec.send_depth(), spec.post_list);
  }
  if (end.receives) entries += std::min(qps * spec.receive_depth(), kMaxReceiveCompletions);
  return static_cast<std::uint32_t>(std::max(entries, kMinCqEntries));
}

QpType qp_type(Transport transport) {
  if (transport == Transport::kRc) return QpType::kRc;
  return transport == Transport::kUc ? QpType::kUc : QpType::kUd;
}

std::uint32_t scatter_entries(const FlowSpec& spec) {
  return (is_send(spec.test) ? spec.gather : 1) + (spec.transport == Transport::kUd ? 1 : 0);
}

void register_buffers(Endpoint& end, Pd pd) {
  Device& device = end.device();
  if (end.traffic) end.traffic->register_in(device, pd, end.set_up_steps);
  if (end.words) {
    end.source_mr = device.reg_mr(pd, end.words->buffer(), kAccessLocalWrite | kAccessRemoteAtomic);
  } else if (end.source.data != nullptr) {
    end.source_mr = device.reg_mr(pd, end.source, kAccessRemoteRead);
  }
  if (end.destination.data != nullptr) {
    end.destination_mr = device.reg_mr(pd, end.destination, kAccessLocalWrite | kAccessRemoteWrite);
  }
  if (end.receives && end.spec.transport == Transport::kUd) {
    end.headers_mr = device.reg_mr(pd, end.host.memory().allocate(kGrhBytes), kAccessLocalWrite);
  }
}

}  // namespace

Endpoint::Endpoint(const FlowSpec& flow, Host& machine, bool client, const Hazards& network)
    : spec(flow),
      host(machine),
      hazards(network),
      is_client(client),
      posts(client || flow.two_way()),
      receives(flow.uses_receives() && (!client || flow.two_way())),
      workers(posts || receives ? std::min({machine.params().cores, flow.qps,
                                            flow.scheduled() ? flow.window() : flow.qps})
                                : 1),
      subject("flow '" + flow.name + "' on " + machine.name()),
      source_guard(subject) {
  sim::Random psns = random("psn");
  for (std::uint32_t qp = 0; qp < spec.qps; ++qp) {
    first_psns.push_back(spec.first_psn.value_or(psns.below(1U << 24U)));
  }
  if (spec.uses_slots()) {
    slots = SlotLayout(spec);
    receives_offered.resize(spec.qps);
  }
}

Endpoint::~Endpoint() {
  if (source.data != nullptr) host.memory().observe(source, nullptr);
  if (destination.data != nullptr) host.memory().observe(destination, nullptr);
}

sim::Random Endpoint::random(const std::string& purpose) const {
  const bool second = !is_client && spec.client == spec.server;
  return host.random((second ? "server " : "") + purpose + " " + spec.name);
}

void Endpoint::prepare_traffic(const TrafficLayout& layout) {
  traffic = std::make_unique<TrafficBuffers>(host, spec, layout, subject, random("pattern").next());
}

void Endpoint::prepare_messages_to(Endpoint& other) {
  std::uint64_t source_bytes = 0;
  std::uint64_t destination_bytes = 0;
  for (const std::uint32_t size : spec.message_sizes()) {
    const MessageLayout layout(spec, size);
    source_bytes = std::max(source_bytes, layout.source_bytes());
    destination_bytes = std::max(destination_bytes, layout.destination_bytes());
  }
  source = host.memory().allocate(source_bytes);
  const std::span<std::uint8_t> pattern(source.data, source.bytes);
  fill_pattern(pattern, random("pattern").next());
  host.memory().observe(source, &source_guard);
  if (is_atomic(spec.test)) words = std::make_unique<AtomicWords>(host, spec, source, subject);

  if (spec.uses_slots()) {
    destination_bytes = slots.bytes();
    auto check = std::make_unique<SlotVerifier>(other.subject, pattern, spec);
    other.slot_verifier = check.get();
    other.verifier = std::move(check);
  } else {
    other.verifier =
        std::make_unique<Verifier>(other.subject, pattern, destination_bytes <= kMaxKeptBytes);
  }
  other.destination = other.host.memory().allocate(destination_bytes);
  other.host.memory().observe(other.destination, other.verifier.get());
}

void Endpoint::create() {
  if (!watched_device && host.watch() != nullptr) watched_device = host.shared_device(function());
  Device& device = this->device();
  if (!pd) {
    pd = device.alloc_pd();
    register_buffers(*this, *pd);
  }
  while (cqs.size() < workers * spec.traffic.cqs.value_or(1)) {
    const auto worker = static_cast<std::uint32_t>(cqs.size() % workers);
    cqs.push_back(&device.create_cq({.entries = cq_entries(*this), .vector = worker}));
    if (receives && spec.use_srq) {
      const std::uint32_t shared = sim::ceil_div(spec.qps, workers) * spec.receive_depth();
      srqs.push_back(&device.create_srq({*pd, shared, scatter_entries(spec)}));
    }
    ++set_up_steps;
  }
  for (std::uint32_t qp = 0; qp < spec.qps; ++qp) {
    qps.push_back(
        &device.create_qp({.pd = *pd,
                           .send_cq = cqs[qp % cqs.size()],
                           .receive_cq = cqs[qp % cqs.size()],
                           .max_send_wr = posts ? spec.send_depth() : 0,
                           .max_receive_wr = srqs.empty() && receives ? spec.receive_depth() : 0,
                           .max_send_sge = spec.gather,
                           .max_receive_sge = scatter_entries(spec),
                           .max_inline = spec.inline_bytes(),
                           .type = qp_type(spec.transport),
                           .srq = srqs.empty() ? nullptr : srqs[qp % workers]}));
    qp_places[qps.back()->number()] = qp;
    ++set_up_steps;
  }
}

void Endpoint::connect(const Endpoint& peer) {
  QpAttributes attributes;
  attributes.destination = peer.host.address(peer.function());
  attributes.mtu = spec.mtu;
  attributes.max_reads_in = static_cast<std::uint8_t>(spec.outstanding_reads);
  attributes.max_reads_out = attributes.max_reads_in;
  attributes.ack_timeout = static_cast<std::uint8_t>(spec.ack_timeout);
  attributes.retry_count = static_cast<std::uint8_t>(spec.retry_count);
  attributes.set_priority(static_cast<std::uint8_t>(spec.priority));
  const bool datagrams = spec.transport == Transport::kUd;
  if (datagrams) {
    peer_address = device().create_ah({.destination = attributes.destination,
                                       .priority = attributes.priority,
                                       .dscp = attributes.dscp});
  }
  for (std::uint32_t qp = 0; qp < spec.qps; ++qp) {
    attributes.destination_qp = peer.qps[qp]->number();
    attributes.receive_psn = peer.first_psns[qp];
    attributes.send_psn = first_psns[qp];
    if (datagrams) {
      device().activate_qp(*qps[qp], kFlowQkey, attributes);
    } else {
      device().connect_qp(*qps[qp], attributes);
    }
    ++set_up_steps;
  }
}

void Endpoint::release() {
  if (device_has_failed()) {
    qps.clear();
    srqs.clear();
    cqs.clear();
    pd.reset();
    watched_device = host.shared_device(function());
  }
  for (; !qps.empty(); qps.pop_back(), ++set_up_steps) device().destroy_qp(*qps.back());
  for (; !srqs.empty(); srqs.pop_back()) device().destroy_srq(*srqs.back());
  for (; !cqs.empty(); cqs.pop_back()) device().destroy_cq(*cqs.back());
  qp_places.clear();
  if (traffic) {
    prepare_traffic(TrafficLayout(traffic->layout()));
    pd.reset();
  }
  // The new QPs may get the old numbers, so old packets get time to go, and must not fit.
  sim::Random psns = random("psn of life " + std::to_string(++lives));
  for (std::uint32_t& psn : first_psns) psn = psns.below(1U << 24U);
  host.platform().sleep_ns(std::min(hazards.longest_trip / sim::kNanosecond, kLongestTimeWaitNs));
  if (host.watch() == nullptr) return;
  for (std::uint64_t wait = kLinkPollNs; !device().query_port().active; wait += wait / 8) {
    host.platform().sleep_ns(wait);
  }
}

std::optional<std::uint32_t> Endpoint::find_qp(std::uint32_t number) const {
  const auto found = qp_places.find(number);
  if (found == qp_places.end()) return std::nullopt;
  return found->second;
}

}  // namespace rnicsim::testbench
