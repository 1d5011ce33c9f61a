#include "testbench/scenario/fault_table.h"

#include <fmt/format.h>

#include <cctype>

#include "model/firmware/health.h"
#include "model/protocol/opcode.h"
#include "testbench/scenario/fabric_tables.h"
#include "testbench/scenario/table_reader.h"
#include "testbench/system/fault_plan.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

FaultAction to_action(const std::string& text) {
  return static_cast<FaultAction>(choose(text, fault_action_names(), "action"));
}

PacketKind to_operation(const std::string& text) {
  return static_cast<PacketKind>(choose(text, packet_kind_names(), "operation"));
}

ReadKind to_read(const std::string& text) {
  return static_cast<ReadKind>(choose(text, read_kind_names(), "read"));
}

std::uint8_t to_cache(const std::string& text) {
  std::vector<std::string> names(RNIC_SOURCE_SEND_QUEUES);
  for (std::uint32_t source = 0; source < names.size(); ++source)
    names[source] = rnic_source_name(source);
  return static_cast<std::uint8_t>(choose(text, names, "cache"));
}

protocol::Opcode to_opcode(const std::string& text) {
  const std::string word = plain(text);
  if (!word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0) {
    return static_cast<protocol::Opcode>(parse_count(text, {0, 255}));
  }
  std::vector<protocol::Opcode> opcodes;
  std::vector<std::string> names;
  for (unsigned code = 0; code < protocol::kOpcodeTraits.size(); ++code) {
    if (!protocol::kOpcodeTraits.at(code).known()) continue;
    opcodes.push_back(static_cast<protocol::Opcode>(code));
    names.push_back(as_word(to_string(opcodes.back())));
  }
  return opcodes[choose(text, names, "opcode")];
}

std::uint64_t to_limit(const std::string& text) {
  return plain(text) == "all" ? FaultSpec::kUnlimited : to_count(text);
}

const Keys<FaultSpec>& keys() {
  static const Keys<FaultSpec> table{
      {"action", field(&FaultSpec::action, to_action)},
      {"name", [](FaultSpec& fault, const Entry& entry) { fault.name = entry.quoted(); }},
      {"from", field(&FaultSpec::from, to_host)},
      {"host", field(&FaultSpec::host, to_host)},
      {"link", [](FaultSpec& fault, const Entry& entry) { fault.link = read_ends(entry); }},
      {"operation", field(&FaultSpec::operation, to_operation)},
      {"opcode", field(&FaultSpec::opcode, to_opcode)},
      {"flow", [](FaultSpec& fault, const Entry& entry) { fault.flow = entry.quoted(); }},
      {"qp", field(&FaultSpec::qp, to_count)},
      {"qp_number", field(&FaultSpec::qp_number, to_count)},
      {"psn", field(&FaultSpec::psn, to_count)},
      {"nth", field(&FaultSpec::nth, to_count)},
      {"every", field(&FaultSpec::every, to_count)},
      {"count", field(&FaultSpec::count, to_limit)},
      {"read", field(&FaultSpec::read, to_read)},
      {"cache", field(&FaultSpec::cache, to_cache)},
      {"bits", field(&FaultSpec::bits, to_count)},
      {"start", field(&FaultSpec::start, parse_duration)},
      {"duration", field(&FaultSpec::duration, parse_duration)},
  };
  return table;
}

}  // namespace

FaultSpec read_fault(const Table& table, const std::vector<FlowSpec>& flows,
                     const Topology* topology) {
  FaultSpec fault = keys().assemble(table);
  if (table.find("action") == nullptr) {
    throw sim::InputError(fmt::format("{}: the fault needs an action (one of {})", table.place,
                                      fmt::join(fault_action_names(), ", ")));
  }
  const Entry* target = table.find("flow");
  const FlowSpec* flow = target == nullptr ? nullptr : &named_flow(*target, flows, "flow");
  check_table(table, "action", [&](const Entry* left_out) {
    const FaultSpec part = keys().assemble(table, left_out);
    part.validate();
    check_place(part, topology);
    for (const FlowSpec& any : flows) check_recovery(part, any);
    if (flow != nullptr && left_out != target) check_target(part, *flow);
  });
  if (flow != nullptr) fault.flow = flow->name;
  const Entry* name = table.find("name");
  if (name == nullptr) fault.name = table.place;
  if (name != nullptr && plain(fault.name).empty()) name->refuse("must not be empty");
  return fault;
}

}  // namespace rnicsim::testbench
