#include "testbench/scenario/flow_table.h"

#include <fmt/format.h>

#include <limits>

#include "testbench/scenario/table_reader.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

constexpr std::uint32_t kMostCount = std::numeric_limits<std::uint32_t>::max();

Test to_test(const std::string& text) {
  const std::string word = as_word(text);
  return static_cast<Test>(
      choose(word.starts_with("ib_") ? word.substr(3) : text, test_names(), "test"));
}

Transport to_transport(const std::string& text) {
  const std::string word = plain(text);
  if (word == "xrc" || word == "dc" || word == "srd") {
    throw InputError(
        fmt::format("{} is not supported; {} are", text, fmt::join(transport_names(), ", ")));
  }
  return static_cast<Transport>(choose(text, transport_names(), "connection type"));
}

Atomic to_atomic(const std::string& text) {
  return static_cast<Atomic>(choose(text, atomic_names(), "atomic type"));
}

std::uint32_t to_bytes(const std::string& text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes > kMostCount) throw InputError(fmt::format("'{}' is too large", text));
  return static_cast<std::uint32_t>(bytes);
}

bool to_switch(const std::string& text) {
  bool on = false;
  sim::ParamSet params;
  params.flag("switch", on, "");
  params.all().front().set(plain(text));
  return on;
}

void set_sizes(FlowSpec& flow, const Entry& entry) {
  if (plain(entry.text) == "all") {
    flow.sizes = all_sizes();
    return;
  }
  for (const std::string& size : entry.values()) flow.sizes.push_back(entry.read(to_bytes, size));
  if (flow.sizes.empty()) entry.refuse("the list is empty");
}

const Keys<FlowSpec>& keys() {
  static const Keys<FlowSpec> table{
      {"test", field(&FlowSpec::test, to_test)},
      {"name", [](FlowSpec& flow, const Entry& entry) { flow.name = entry.quoted(); }},
      {"client", field(&FlowSpec::client, to_host)},
      {"server", field(&FlowSpec::server, to_host)},
      {"size", set_sizes},
      {"iterations", field(&FlowSpec::iterations, to_count)},
      {"qps", field(&FlowSpec::qps, to_count)},
      {"mtu", field(&FlowSpec::mtu, to_bytes)},
      {"inline_size", field(&FlowSpec::inline_limit, to_bytes)},
      {"tx_depth", field(&FlowSpec::tx_depth, to_count)},
      {"rx_depth", field(&FlowSpec::rx_depth, to_count)},
      {"post_list", field(&FlowSpec::post_list, to_count)},
      {"cq_mod", field(&FlowSpec::cq_moderation, to_count)},
      {"bidirectional", field(&FlowSpec::bidirectional, to_switch)},
      {"outstanding_reads", field(&FlowSpec::outstanding_reads, to_count)},
      {"events", field(&FlowSpec::events, to_switch)},
      {"priority", field(&FlowSpec::priority, to_count)},
      {"ack_timeout", field(&FlowSpec::ack_timeout, to_count)},
      {"retry_count", field(&FlowSpec::retry_count, to_count)},
      {"immediates", field(&FlowSpec::immediates, to_switch)},
      {"gather", field(&FlowSpec::gather, to_count)},
      {"unaligned", field(&FlowSpec::unaligned, to_switch)},
      {"connection", field(&FlowSpec::transport, to_transport)},
      {"atomic_type", field(&FlowSpec::atomic, to_atomic)},
      {"use_srq", field(&FlowSpec::use_srq, to_switch)},
      {"first_psn", field(&FlowSpec::first_psn, to_count)},
      {"start", field(&FlowSpec::start, parse_duration)},
      {"after", [](FlowSpec& flow, const Entry& entry) { flow.after = entry.quoted(); }},
  };
  return table;
}

FlowSpec assemble(const Table& table, const Entry* left_out = nullptr) {
  FlowSpec flow = keys().assemble(table, left_out);
  if (table.find("server") == nullptr) flow.server = flow.client == 0 ? 1 : 0;
  if (table.find("client") == nullptr) flow.client = flow.server == 0 ? 1 : 0;
  return flow;
}

void settle_name(FlowSpec& flow, const Entry* given, const std::vector<FlowSpec>& earlier) {
  if (given != nullptr) {
    if (plain(flow.name).empty()) given->refuse("must not be empty");
    if (find_flow(earlier, flow.name) != nullptr) {
      given->refuse(fmt::format("an earlier flow is called '{}' too", flow.name));
    }
    return;
  }
  flow.name = name(flow.test);
  for (unsigned number = 2; find_flow(earlier, flow.name) != nullptr; ++number) {
    flow.name = fmt::format("{}_{}", name(flow.test), number);
  }
}

std::string predecessor(const Entry& after, const std::vector<FlowSpec>& earlier) {
  if (earlier.empty()) after.refuse("the first flow has no earlier flow to wait for");
  return named_flow(after, earlier, "earlier flow").name;
}

}  // namespace

FlowSpec read_flow(const Table& table, const std::vector<FlowSpec>& earlier) {
  FlowSpec flow = assemble(table);
  if (table.find("test") == nullptr) {
    throw InputError(fmt::format("{}: the flow needs a test (one of {})", table.place,
                                 fmt::join(test_names(), ", ")));
  }
  check_table(table, "test", [&](const Entry* left_out) { assemble(table, left_out).validate(); });
  settle_name(flow, table.find("name"), earlier);
  if (const Entry* after = table.find("after")) flow.after = predecessor(*after, earlier);
  return flow;
}

}  // namespace rnicsim::testbench
