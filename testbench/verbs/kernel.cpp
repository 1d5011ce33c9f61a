#include "testbench/verbs/kernel.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "testbench/host/host.h"

namespace rnicsim::verbs {
namespace {

using protocol::EventType;

std::optional<ibv_event_type> type_of(const protocol::Eqe& event) {
  switch (event.type) {
    case EventType::CommunicationEstablished:
      return IBV_EVENT_COMM_EST;
    case EventType::SendQueueDrained:
      return IBV_EVENT_SQ_DRAINED;
    case EventType::QpFatal:
      return IBV_EVENT_QP_FATAL;
    case EventType::QpInvalidRequest:
      return IBV_EVENT_QP_REQ_ERR;
    case EventType::QpAccessError:
      return IBV_EVENT_QP_ACCESS_ERR;
    case EventType::LastWqeReached:
      return IBV_EVENT_QP_LAST_WQE_REACHED;
    case EventType::CqError:
      return IBV_EVENT_CQ_ERR;
    case EventType::SrqFatal:
      return IBV_EVENT_SRQ_ERR;
    case EventType::SrqLimitReached:
      return IBV_EVENT_SRQ_LIMIT_REACHED;
    case EventType::InternalError:
      return IBV_EVENT_DEVICE_FATAL;
    case EventType::PortChange:
      return event.subtype == protocol::kPortActive ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR;
    default:
      return std::nullopt;
  }
}

bool is_group(const Gid& gid) {
  return protocol::is_ipv4(gid) ? gid[12] >> 4U == 0xE : gid[0] == 0xFF;
}

}  // namespace

Kernel::Kernel(Cluster& cluster, testbench::Host& host)
    : cluster_(cluster), host_(host), platform_(host.platform()) {}

Kernel::~Kernel() {
  for (testbench::Thread* thread : threads_) thread->cancel();
}

const testbench::PortAddress& Kernel::address() const { return host_.address(); }

std::uint16_t Kernel::lid() const {
  const auto own = std::ranges::find(cluster_.hosts, &host_);
  return static_cast<std::uint16_t>(own - cluster_.hosts.begin() + 1);
}

testbench::Thread& Kernel::spawn(const char* name, std::function<void()> body) {
  return *threads_.emplace_back(&host_.spawn(name, std::move(body)));
}

void Kernel::start() {
  const std::lock_guard lock(platform_);
  if (device_ != nullptr) return;
  testbench::Device& driver = host_.device();
  ethernet_ = std::make_unique<testbench::net::EthernetService>(platform_, driver);
  // ARP would not cross from one switch to the next.
  for (const testbench::Host* host : cluster_.hosts) ethernet_->add_neighbour(host->address());
  manager_ = std::make_unique<testbench::net::ConnectionManager>(platform_, driver, *ethernet_);
  device_ = &driver;
  spawn("ethernet", [this] { ethernet_->run(); });
  spawn("cm", [this] { manager_->run(); });
  spawn("events", [this] { serve_async_events(); });
  timer_ = &spawn("cm timers", [this] { serve_timers(); });
}

testbench::Device& Kernel::device() {
  if (device_ == nullptr) start();
  return *device_;
}

testbench::DeviceLimits Kernel::limits() { return device().limits(host_.params().driver); }

testbench::net::ConnectionManager& Kernel::manager() {
  if (device_ == nullptr) start();
  return *manager_;
}

void Kernel::check_timers() { timer_->wake_next(); }

void Kernel::serve_timers() {
  for (;;) {
    const std::uint64_t due = manager_->resend_overdue();
    if (due != testbench::Platform::kForever) timer_->wake_at(due);
    timer_->suspend("a time-out of the connection manager");
  }
}

testbench::PortAddress Kernel::resolve(const Gid& destination, std::uint8_t source_index) {
  const auto table = device().addresses();
  require(source_index < table.size() && table[source_index].has_value() && destination != Gid{});
  if (is_group(destination)) return testbench::multicast_address(destination);
  require(protocol::is_ipv4(destination) == protocol::is_ipv4(address().gid), ENETUNREACH);
  const std::optional<protocol::MacAddress> mac = ethernet_->resolve(destination, source_index);
  if (!mac) refuse(ETIMEDOUT);
  return {*mac, destination};
}

// As in Linux, the hop limit is the route's and not the program's.
testbench::AhAttributes Kernel::path_of(const ibv_ah_attr& attributes) {
  require(attributes.port_num == kPort);
  const auto priority = static_cast<std::uint8_t>(attributes.sl & 7U);
  if (attributes.is_global == 0) {
    require(attributes.dlid != 0 && attributes.dlid <= cluster_.hosts.size());
    return {.destination = cluster_.hosts[attributes.dlid - 1]->address(),
            .priority = priority,
            .dscp = static_cast<std::uint8_t>(priority * 8)};
  }
  Gid destination{};
  std::ranges::copy(attributes.grh.dgid.raw, destination.begin());
  return {.destination = resolve(destination, attributes.grh.sgid_index),
          .source_index = attributes.grh.sgid_index,
          .priority = priority,
          .dscp = static_cast<std::uint8_t>(attributes.grh.traffic_class >> 2U),
          .flow_label = attributes.grh.flow_label & 0xFFFFFU};
}

void Kernel::arm(Cq& cq, bool solicited_only) {
  const std::uint32_t vector = cq.cq->vector();
  if (!armed_.contains(vector)) spawn("interrupts", [this, vector] { serve_interrupts(vector); });
  armed_[vector][cq.cq->number()] = &cq;
  cq.cq->arm_for_news(solicited_only);
}

void Kernel::forget(const Cq& cq, std::uint32_t number, std::uint32_t vector) {
  if (const auto armed = armed_.find(vector); armed != armed_.end()) armed->second.erase(number);
  cqs.erase(number);
  if (cq.channel == nullptr) return;
  --cq.channel->users;
  cq.channel->events.withdraw([&](Cookie cookie) { return cookie == cq.cookie; });
}

void Kernel::serve_interrupts(std::uint32_t vector) {
  for (;;) {
    device_->wait_interrupt(vector);
    std::erase_if(armed_[vector], [this](const auto& entry) {
      const Cq& cq = *entry.second;
      if (!device_->poll_cq_event(*cq.cq)) return false;
      if (cq.channel != nullptr) cq.channel->events.push(cq.cookie);
      return true;
    });
  }
}

void Kernel::serve_async_events() {
  for (;;) {
    const protocol::Eqe event = device_->wait_async_event();
    const std::optional<ibv_event_type> type = type_of(event);
    if (!type) continue;
    if (event.type == EventType::PortChange || event.type == EventType::InternalError) {
      for (const auto& [handle, context] : contexts) context->events.push({*type});
      continue;
    }
    const bool of_srq = *type == IBV_EVENT_SRQ_ERR || *type == IBV_EVENT_SRQ_LIMIT_REACHED;
    const auto& owners = of_srq ? srqs : *type == IBV_EVENT_CQ_ERR ? cqs : qps;
    if (const auto owner = owners.find(event.number); owner != owners.end()) {
      owner->second->context->events.push({*type, owner->second->cookie});
    }
  }
}

}  // namespace rnicsim::verbs
