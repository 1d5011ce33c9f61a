#include "testbench/scenario/flow_table.h"

#include <fmt/format.h>

#include <filesystem>

#include "testbench/collectives/group_spec.h"
#include "testbench/scenario/group_table.h"
#include "testbench/scenario/table_reader.h"
#include "testbench/scenario/trace_file.h"
#include "testbench/scenario/traffic_keys.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

std::vector<std::string> all_test_names() {
  std::vector<std::string> names = test_names();
  names.insert(names.end(), group_test_names().begin(), group_test_names().end());
  return names;
}

Test to_test(const std::string& text) {
  const std::string word = as_word(text);
  const std::size_t index =
      choose(word.starts_with("ib_") ? word.substr(3) : text, all_test_names(), "test");
  if (index < test_names().size()) return static_cast<Test>(index);
  throw InputError(fmt::format("{} is a test of many hosts, which a scenario runs", text));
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

Keys<FlowSpec> make_keys() {
  Keys<FlowSpec> table{
      {"test", field(&FlowSpec::test, to_test)},
      {"name", [](FlowSpec& flow, const Entry& entry) { flow.name = entry.quoted(); }},
      {"client", field(&FlowSpec::client, to_host)},
      {"server", field(&FlowSpec::server, to_host)},
      {"function",
       [](FlowSpec& flow, const Entry& entry) {
         flow.client_function = flow.server_function = entry.read(to_count, entry.single());
       }},
      {"client_function", field(&FlowSpec::client_function, to_count)},
      {"server_function", field(&FlowSpec::server_function, to_count)},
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
      {"warmup", field(&FlowSpec::warmup_percent, to_percent)},
      {"trace", [](FlowSpec&, const Entry&) {}},  // read once, by load_trace()
  };
  for (auto& [key, setter] : traffic_keys()) table.add(key, std::move(setter));
  return table;
}

const Keys<FlowSpec>& keys() {
  static const Keys<FlowSpec> table = make_keys();
  return table;
}

/// A name in a file is relative to that file.
std::shared_ptr<const Trace> load_trace(const Entry* entry) {
  if (entry == nullptr) return nullptr;
  const std::filesystem::path file =
      entry->kind == Entry::Kind::kFlag ? "" : entry->place.substr(0, entry->place.rfind(':'));
  const std::filesystem::path path = file.parent_path() / entry->quoted();
  // A sweep builds the same flow for each of its points.
  static std::shared_ptr<const Trace> latest;
  static std::filesystem::file_time_type written;
  std::error_code missing;
  const auto now_written = std::filesystem::last_write_time(path, missing);
  if (!latest || latest->path != path || now_written != written) {
    latest = std::make_shared<Trace>(read_trace(path));
    written = now_written;
  }
  return latest;
}

FlowSpec assemble(const Table& table, const std::shared_ptr<const Trace>& trace,
                  const Entry* left_out = nullptr) {
  FlowSpec flow = keys().assemble(table, left_out);
  flow.traffic.trace = trace;
  if (trace && table.find("qps") == nullptr) flow.qps = trace->qps;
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
  const std::string kind = flow.traffic.trace ? "trace" : flow.test_name();
  flow.name = kind;
  for (unsigned number = 2; find_flow(earlier, flow.name) != nullptr; ++number) {
    flow.name = fmt::format("{}_{}", kind, number);
  }
}

std::string predecessor(const Entry& after, const std::vector<FlowSpec>& earlier) {
  if (earlier.empty()) after.refuse("the first flow has no earlier flow to wait for");
  return named_flow(after, earlier, "earlier flow").name;
}

}  // namespace

std::vector<std::string> flow_keys() {
  std::vector<std::string> names = keys().names();
  for (std::string& key : group_keys()) names.push_back(std::move(key));
  return names;
}

FlowSpec read_flow(const Table& table, const std::vector<FlowSpec>& earlier, std::uint32_t hosts) {
  const bool group = hosts != 0 && is_group(table);
  if (!group) {
    // A misspelt test is the likelier mistake.
    if (const Entry* test = table.find("test")) test->read(to_test, test->single());
    refuse_group_keys(table);
  }
  const std::shared_ptr<const Trace> trace = group ? nullptr : load_trace(table.find("trace"));
  const auto without = [&](const Entry* left_out) {
    if (!group) return assemble(table, trace, left_out);
    return assemble_group(table, left_out, hosts,
                          [](const Table& common) { return keys().assemble(common); });
  };
  for (const char* key : {"client_function", "server_function"}) {
    const Entry* end = table.find(key);
    if (end == nullptr) continue;
    if (group) end->refuse("the hosts of this test all use one `function`");
    if (table.find("function") != nullptr) end->refuse("`function` is given too, for both ends");
  }
  FlowSpec flow = without(nullptr);
  if (table.find("test") == nullptr && !trace) {
    throw InputError(fmt::format("{}: the flow needs a test (one of {})", table.place,
                                 fmt::join(all_test_names(), ", ")));
  }
  check_table(table, "test", [&](const Entry* left_out) { without(left_out).validate(); });
  settle_name(flow, table.find("name"), earlier);
  if (const Entry* after = table.find("after")) flow.after = predecessor(*after, earlier);
  return flow;
}

}  // namespace rnicsim::testbench
