// Bring-up, CQs and events. Keys, addresses and work queues have files of their own.
#include "testbench/driver/device.h"

#include <fmt/format.h>
#include <rnic_registers.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "testbench/driver/device_state.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kAsyncVector = 0;
constexpr std::uint32_t kAddresses = 16;

std::uint64_t deadline_after(const Platform& platform, std::uint64_t timeout_ns) {
  const std::uint64_t now = platform.now_ns();
  return now + std::min(timeout_ns, Platform::kForever - now);
}

bool reports_failed_qp(protocol::EventType type) {
  using enum protocol::EventType;
  return type == QpFatal || type == QpInvalidRequest || type == QpAccessError ||
         type == LastWqeReached;
}

}  // namespace

Device::State::State(Platform& machine, const DriverParams& params, const PortAddress& port)
    : platform(machine),
      address(port),
      function(machine),
      commands(machine, function,
               params.commands_time_out ? params.command_timeout_us * std::uint64_t{1000}
                                        : Platform::kForever),
      capabilities(commands.query<rnic_capabilities_out>(
          "query the capabilities", rnic_object_in{RNIC_OP_QUERY_CAPABILITIES, 0})),
      context{.platform = machine, .commands = commands, .push_wqe = params.push_wqe},
      eqs(std::min(capabilities.max_eqs, function.vectors())),
      addresses(kAddresses) {
  require(eqs.size() >= 2, "the NIC has fewer than two EQs");
  lend_context_memory(params);
  set_address(params);
  uar = commands.run("allocate a doorbell page", RNIC_OP_ALLOC_UAR);
  context.uar = function.doorbell_page(uar);
  open_eq(kAsyncVector);
}

void Device::State::lend_context_memory(const DriverParams& params) {
  rnic_context_memory_in request{.opcode = RNIC_OP_QUERY_CONTEXT_MEMORY,
                                 .qps = std::min(params.max_qps, capabilities.max_qps),
                                 .cqs = std::min(params.max_cqs, capabilities.max_cqs),
                                 .keys = std::min(params.max_mrs, capabilities.max_keys),
                                 .srqs = capabilities.max_srqs};
  request.bytes = commands.query<rnic_context_memory_out>("size context memory", request).bytes;
  context_memory = std::make_unique<DmaMemory>(platform, request.bytes);
  request.opcode = RNIC_OP_LEND_CONTEXT_MEMORY;
  request.address = context_memory->address;
  commands.run("lend context memory", request);
}

void Device::State::open_eq(std::uint32_t vector) {
  function.enable_vector(vector);
  eqs[vector] =
      std::make_unique<EventQueue>(context, commands, uar, vector, vector == kAsyncVector);
}

std::uint32_t Device::State::choose_completion_eq(std::uint32_t wanted) {
  const std::size_t count = eqs.size() - 1;
  for (std::size_t tried = 0; tried < count; ++tried) {
    const auto vector = static_cast<std::uint32_t>(1 + (wanted + tried) % count);
    if (!eqs[vector]) open_eq(vector);
    if (eqs[vector]->cqs < EventQueue::kMaxCqs) return vector;
  }
  throw DriverError(std::errc::not_enough_memory,
                    "create_cq: every EQ has all the CQs it can take");
}

Device::Device(Platform& platform, const DriverParams& params, const PortAddress& address)
    : state_(std::make_unique<State>(platform, params, address)) {}

Device::~Device() = default;

const PortAddress& Device::address() const { return state_->address; }

DeviceLimits Device::limits(const DriverParams& params) const {
  const rnic_capabilities_out& most = state_->capabilities;
  return {.qps = std::min(params.max_qps, most.max_qps),
          .cqs = std::min(params.max_cqs, most.max_cqs),
          .keys = std::min(params.max_mrs, most.max_keys),
          .pds = most.max_pds,
          .srqs = most.max_srqs,
          .attachments = most.max_attachments,
          .cq_entries = 1U << most.max_log_cq_entries,
          .reads = most.max_reads,
          .vectors = static_cast<std::uint32_t>(state_->eqs.size() - 1),
          .core_khz = most.core_khz};
}

std::uint64_t Device::read_clock() {
  for (;;) {
    const std::uint64_t high = read_register(RNIC_TIMER_HIGH);
    const std::uint32_t low = read_register(RNIC_TIMER_LOW);
    if (read_register(RNIC_TIMER_HIGH) == high) return high << 32U | low;
  }
}

const std::string& Device::failure() const { return state_->commands.failure(); }

void Device::abandon(const std::string& why) { state_->commands.abandon(why); }

std::uint32_t Device::read_register(std::uint32_t offset) { return state_->function.read(offset); }

void Device::write_register(std::uint32_t offset, std::uint32_t value) {
  state_->function.write(offset, value);
}

Pd Device::alloc_pd() { return {state_->commands.run("alloc_pd", RNIC_OP_ALLOC_PD)}; }

void Device::dealloc_pd(Pd pd) { state_->commands.run("dealloc_pd", RNIC_OP_FREE_PD, pd.number); }

Cq& Device::create_cq(const CqConfig& config) {
  State& state = *state_;
  const std::uint32_t most = 1U << state.capabilities.max_log_cq_entries;
  if (config.entries == 0 || config.entries > most) {
    throw DriverError(std::errc::invalid_argument,
                      fmt::format("create_cq: {} entries, not 1 to {}", config.entries, most));
  }
  const std::lock_guard<Platform> guard(state.platform);
  auto cq = std::make_unique<Cq>(state.context, std::bit_ceil(std::max(config.entries, 2U)));
  cq->eq_ = state.choose_completion_eq(config.vector);
  const std::uint32_t number =
      state.commands.run("create_cq", rnic_create_cq_in{.opcode = RNIC_OP_CREATE_CQ,
                                                        .uar = state.uar,
                                                        .address = cq->ring_.address,
                                                        .doorbell_record = cq->record_.address,
                                                        .eq = state.eqs[cq->eq_]->number(),
                                                        .log_entries = log2_of(cq->entries())});
  cq->number_ = number;
  ++state.eqs[cq->eq_]->cqs;
  if (number >= state.cqs.size()) state.cqs.resize(std::size_t{number} + 1);
  state.cqs[number] = std::move(cq);
  return *state.cqs[number];
}

void Device::moderate_cq(Cq& cq, std::uint32_t count, std::uint32_t period_us) {
  require(count <= UINT16_MAX && period_us <= UINT16_MAX, "moderate_cq: a value is above 65,535");
  const rnic_moderation moderation{static_cast<std::uint16_t>(count),
                                   static_cast<std::uint16_t>(period_us)};
  state_->commands.run("moderate_cq",
                       rnic_modify_cq_in{RNIC_OP_MODIFY_CQ, cq.number(), moderation});
}

void Device::resize_cq(Cq& cq, std::uint32_t entries) {
  require(entries != 0 && entries <= 1U << state_->capabilities.max_log_cq_entries,
          "resize_cq: no CQ can have that many entries");
  const std::lock_guard<Platform> guard(state_->platform);
  Cq resized(state_->context, std::bit_ceil(std::max(entries, 2U)));
  state_->commands.run("resize_cq",
                       rnic_resize_cq_in{RNIC_OP_RESIZE_CQ, cq.number(), resized.ring_.address,
                                         cq.consumer_, log2_of(resized.entries())});
  cq.take_ring(resized);
}

void Device::destroy_cq(Cq& cq) {
  state_->commands.run("destroy_cq", RNIC_OP_DESTROY_CQ, cq.number());
  --state_->eqs[cq.eq_]->cqs;
  state_->cqs[cq.number()].reset();
}

void Device::State::serve_completion_eq(std::uint32_t vector) {
  eqs[vector]->serve([this](const protocol::Eqe& event) {
    // The CQ may have been destroyed since.
    if (event.number >= cqs.size() || !cqs[event.number]) return;
    ++cqs[event.number]->events_pending_;
    ++cqs[event.number]->arm_sequence_;
  });
}

bool Device::poll_cq_event(Cq& cq) {
  state_->serve_completion_eq(cq.eq_);
  if (cq.events_pending_ == 0) return false;
  --cq.events_pending_;
  return true;
}

void Device::wait_cq_event(Cq& cq) {
  while (!poll_cq_event(cq)) state_->eqs[cq.eq_]->await_interrupt("a completion event");
}

void Device::wait_interrupt(std::uint32_t vector) {
  state_->eqs.at(vector)->await_interrupt("a completion event");
  state_->serve_completion_eq(vector);
}

Cq* Device::wait_any_once(std::span<Cq* const> cqs, std::uint64_t timeout_ns, const char* what) {
  Platform& platform = state_->platform;
  const auto first_ready = [cqs]() -> Cq* {
    const auto found = std::ranges::find_if(cqs, [](Cq* cq) { return cq->ready(cq->consumer_); });
    return found == cqs.end() ? nullptr : *found;
  };
  if (Cq* cq = first_ready(); cq != nullptr || timeout_ns == 0) return cq;
  std::vector<const std::uint8_t*> owners;
  owners.reserve(cqs.size());
  for (const Cq* cq : cqs) owners.push_back(cq->entry(cq->consumer_) + protocol::kOwnerOffset);
  platform.wait_for_any_write(owners, deadline_after(platform, timeout_ns), what);
  return first_ready();
}

Cq* Device::wait_any(std::span<Cq* const> cqs, std::uint64_t timeout_ns, const char* what) {
  const Platform& platform = state_->platform;
  const std::uint64_t deadline = deadline_after(platform, timeout_ns);
  for (;;) {
    const std::uint64_t left = deadline - std::min(deadline, platform.now_ns());
    Cq* cq = wait_any_once(cqs, left, what);
    if (cq != nullptr || left == 0) return cq;
  }
}

std::optional<AsyncEvent> Device::poll_async_event() {
  std::deque<AsyncEvent>& events = state_->async_events;
  state_->eqs[kAsyncVector]->serve([&events](const AsyncEvent& event) { events.push_back(event); });
  if (events.empty()) return std::nullopt;
  const AsyncEvent event = events.front();
  events.pop_front();
  // The event may be from an earlier life of the QP, so the NIC is asked.
  if (reports_failed_qp(event.type)) Qp::refresh_state(state_->context, event.number);
  return event;
}

AsyncEvent Device::wait_async_event() {
  for (;;) {
    if (const std::optional<AsyncEvent> event = poll_async_event()) return *event;
    state_->eqs[kAsyncVector]->await_interrupt("an asynchronous event");
  }
}

}  // namespace rnicsim::testbench
