#include "testbench/firmware/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>

#include "model/control/control.h"
#include "model/core/management_core.h"
#include "model/registers/completion_contexts.h"
#include "model/registers/contexts.h"
#include "model/registers/register_names.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

constexpr const char* kHelp =
    R"(monitor qp [NUMBER]       a QP's context; without a number, the first QPs
monitor cq [NUMBER]       the same for CQs
monitor caches            each cache's shape and counters
monitor registers [NAME]  the registers whose names start so, with their fields
monitor time              the cycle, the simulated time and the instructions retired
monitor backtrace         the calls and traps that the core has seen
)";

/// Numbers are given out from the lowest.
constexpr std::uint32_t kListed = 32;

constexpr std::array kStates{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERROR"};
constexpr std::array kTransports{"RC", "UC", "UD", "Ethernet"};
constexpr std::array kArmStates{"idle", "armed", "armed for solicited", "fired"};

std::string name_in(std::span<const char* const> names, unsigned value) {
  return value < names.size() ? names[value] : std::to_string(value);
}

std::string one_or_all(const std::string& what, const std::string& argument,
                       const std::function<std::string(std::uint32_t)>& show) {
  std::string text;
  if (argument.empty()) {
    for (std::uint32_t number = 0; number < kListed; ++number) text += show(number);
    return text.empty() ? fmt::format("there is no {} below number {}\n", what, kListed) : text;
  }
  text = show(static_cast<std::uint32_t>(parse_count(argument, {0, 0xFFFFFF})));
  return text.empty() ? fmt::format("there is no {} {}\n", what, argument) : text;
}

}  // namespace

Monitor::Monitor(core::ManagementCore& core, ReadHost read_host)
    : core_(core), read_host_(std::move(read_host)) {
  for (sim::Block* block : core.control().wheel().blocks()) {
    if (block->get_parent_object() != core.control().get_parent_object()) continue;
    if (auto* cache = dynamic_cast<ContextCache*>(block)) caches_.push_back(cache);
  }
}

std::string Monitor::answer(const std::string& command) const {
  std::string verb;
  std::string argument;
  std::istringstream(sim::lower_case(command)) >> verb >> argument;
  try {
    if (verb == "qp") return one_or_all("QP", argument, [this](auto number) { return qp(number); });
    if (verb == "cq") return one_or_all("CQ", argument, [this](auto number) { return cq(number); });
  } catch (const sim::InputError& error) {
    return fmt::format("{}\n", error.what());
  }
  if (verb == "caches" || verb == "cache") return caches();
  if (verb == "registers") return registers(argument);
  if (verb == "backtrace") return core_.whereabouts() + "\n";
  if (verb != "time") return kHelp;
  const core::Counts counts = core_.hart().counts();
  const sim::Clock& clock = core_.control().clock();
  const sim::Cycle cycle = std::max(counts.cycle, clock.now());
  return fmt::format("cycle {}, {:.3f} us, {} instructions\n", cycle,
                     static_cast<double>(clock.time_of(cycle)) / sim::kMicrosecond,
                     counts.instructions);
}

template <class Context>
std::string Monitor::fetch(const char* cache_name, std::uint32_t number, Context& context) const {
  ContextCache& cache = **std::ranges::find_if(caches_, [&](const ContextCache* one) {
    return std::string_view(one->basename()) == cache_name;
  });
  if (!cache.in_table(number)) return "";
  const std::uint32_t per_line = cache.params().per_line;
  const std::uint32_t offset = number % per_line * cache.entry_bytes();
  if (CacheLine* line = cache.core().find({0, number / per_line});
      line != nullptr && line->loaded) {
    std::memcpy(&context, line->data() + offset, sizeof context);
    return line->dirty ? "cached, dirty" : "cached, clean";
  }
  const std::span bytes(reinterpret_cast<std::uint8_t*>(&context), sizeof context);
  return read_host_(cache.source_of(number).address + offset, bytes) ? "in host memory" : "";
}

std::string Monitor::qp(std::uint32_t number) const {
  rnic_qp_context qp{};
  const std::string place = fetch("qp_cache", number, qp);
  const rnic_qp_config& config = qp.config;
  if (place.empty() || config.generation == 0) return "";
  return fmt::format(
      "QP {}: {} {}, {}\n"
      "  pd {}, send CQ {}, receive CQ {}, peer QP {}, MTU {}, access {:#x}\n"
      "  send queue at {:#x}: oldest WQE {}, next WQE {}; unacked PSN {:#x}, next PSN {:#x}, "
      "retries used {}\n"
      "  receive queue at {:#x}: {} consumed; expected PSN {:#x}, MSN {}\n",
      number, name_in(kTransports, config.transport), name_in(kStates, config.state), place,
      config.pd, config.send_cq, config.receive_cq, config.destination_qp,
      config.log_mtu == 0 ? 0 : 1U << (config.log_mtu % 32U), config.access, config.sq_address,
      qp.requester.oldest_wqe, qp.requester.next_wqe, qp.requester.unacked_psn,
      qp.requester.next_psn, qp.requester.retries_used, config.rq_address, qp.responder.rq_consumer,
      qp.responder.expected_psn, qp.responder.msn);
}

std::string Monitor::cq(std::uint32_t number) const {
  rnic_cq_context cq{};
  const std::string place = fetch("cq_cache", number, cq);
  if (place.empty() || cq.generation == 0) return "";
  return fmt::format(
      "CQ {}: {}, {}\n"
      "  {} entries at {:#x}: producer {}, consumer {}; EQ {}, users {}, failure {}\n",
      number, name_in(kArmStates, cq.arm_state), place, 1U << (cq.log_entries % 32U), cq.address,
      cq.producer, cq.consumer, cq.eq, cq.users, cq.failure);
}

std::string Monitor::caches() const {
  std::string text;
  for (const ContextCache* cache : caches_) {
    text += fmt::format("{}: {} entries of {} bytes\n ", cache->basename(), cache->params().entries,
                        cache->entry_bytes());
    for (const sim::Counter* counter : cache->counters()) {
      text += fmt::format(" {}={}", counter->name(), counter->value());
    }
    text += '\n';
  }
  return text;
}

std::string Monitor::registers(const std::string& prefix) const {
  std::string text;
  for (std::uint32_t offset = 0; offset < core::kRegisters.bytes; offset += 4) {
    const std::optional<std::uint32_t> value = core_.peek(offset);
    if (!value || !sim::lower_case(register_name(offset)).starts_with(prefix)) continue;
    text += fmt::format("{:#010x} {}\n", core::kRegisters.base + offset,
                        describe_register(offset, *value));
  }
  return text.empty() ? fmt::format("no register's name starts with '{}'\n", prefix) : text;
}

}  // namespace rnicsim::testbench
