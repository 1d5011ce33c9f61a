#include "testbench/scenario/group_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "testbench/collectives/group_spec.h"
#include "testbench/scenario/fabric_tables.h"
#include "testbench/scenario/table_reader.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using Words = std::vector<std::string>;

bool has(const Words& words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

Test to_operation(const std::string& text) {
  constexpr std::array kTests{Test::kWriteBw, Test::kReadBw, Test::kSendBw};
  return kTests.at(choose(text, {"write", "read", "send"}, "operation"));
}

template <class Field, class Parse>
Keys<GroupSpec>::Setter drive(Field DriveSpec::*member, Parse parse) {
  return [member, parse](GroupSpec& group, const Entry& entry) {
    group.drive.*member = entry.read(parse, entry.single());
  };
}

const Keys<GroupSpec>& keys() {
  static const Keys<GroupSpec> table{
      {"hosts", [](GroupSpec& group, const Entry& entry) { group.hosts = read_hosts(entry); }},
      {"targets", [](GroupSpec& group, const Entry& entry) { group.targets = read_hosts(entry); }},
      {"stride", field(&GroupSpec::stride, to_count)},
      {"operation", [](GroupSpec&, const Entry&) {}},  // it is the test of each pair
      {"chunk_size", field(&GroupSpec::chunk_bytes, to_bytes)},
      {"reduce_gbps", field(&GroupSpec::reduce_gbps, to_count)},
      {"reads", field(&GroupSpec::read_percent, to_percent)},
      {"budget", field(&GroupSpec::budget, parse_duration)},
      {"drive_channels", drive(&DriveSpec::channels, to_count)},
      {"drive_queue_depth", drive(&DriveSpec::queue_depth, to_count)},
      {"drive_read_time", drive(&DriveSpec::read_time, parse_duration)},
      {"drive_write_time", drive(&DriveSpec::write_time, parse_duration)},
      {"drive_gbps", drive(&DriveSpec::gbps, to_count)},
  };
  return table;
}

Words own_keys(GroupTest test) {
  switch (test) {
    case GroupTest::kIncast:
      return {"targets", "operation"};
    case GroupTest::kPermutation:
      return {"stride", "operation"};
    case GroupTest::kNvmeOf:
      return {
          "targets",         "outstanding",     "rate",           "arrivals",   "service_time",
          "reads",           "budget",          "drive_channels", "drive_gbps", "drive_queue_depth",
          "drive_read_time", "drive_write_time"};
    default:
      return {"stride", "chunk_size", "reduce_gbps", "tx_depth", "rx_depth"};
  }
}

/// Incast and permutation also hand any key of a plain flow on to their pairs.
void check_key(const Entry& entry, GroupTest test) {
  Words known{"test",   "name",        "hosts",       "size",      "iterations",
              "qps",    "mtu",         "priority",    "start",     "after",
              "warmup", "ack_timeout", "retry_count", "first_psn", "function"};
  for (std::string& key : own_keys(test)) known.push_back(std::move(key));
  if (has(known, entry.key)) return;
  const bool pairs = test == GroupTest::kIncast || test == GroupTest::kPermutation;
  if (pairs && !has(group_keys(), entry.key) && !has({"client", "server", "trace"}, entry.key)) {
    return;
  }
  entry.refuse(fmt::format("{} has no such key; it has {}",
                           group_test_names()[static_cast<std::size_t>(test)],
                           fmt::join(known, ", ")));
}

std::optional<GroupTest> test_of(const Table& table) {
  const Entry* test = table.find("test");
  if (test == nullptr) return std::nullopt;
  const auto letters = [](const std::string& text) {
    std::string word = as_word(text);
    std::erase(word, '_');
    return word;
  };
  const Words& names = group_test_names();
  const auto found = std::ranges::find(names, letters(test->text), letters);
  if (found == names.end()) return std::nullopt;
  return static_cast<GroupTest>(found - names.begin());
}

void check_hosts_exist(const Entry* entry, const std::vector<std::uint32_t>& named,
                       std::uint32_t hosts) {
  if (entry == nullptr) return;
  const std::uint32_t highest = std::ranges::max(named);
  if (highest < hosts) return;
  entry->refuse(fmt::format("host{} is unreachable: the hosts are 0 to {}", highest, hosts - 1));
}

/// Without `targets`, it is the first of the hosts. Without `hosts`, they are all the others.
void choose_hosts(GroupSpec& group, std::uint32_t hosts) {
  if (group.hosts.empty()) {
    std::vector<bool> is_target(hosts);
    for (const std::uint32_t target : group.targets) is_target[target] = true;
    for (std::uint32_t host = 0; host < hosts; ++host) {
      if (!is_target[host]) group.hosts.push_back(host);
    }
  }
  if (group.targets.empty() && has(own_keys(group.test), "targets")) {
    group.targets = {group.hosts.front()};
    group.hosts.erase(group.hosts.begin());
  }
}

}  // namespace

std::vector<std::string> group_keys() { return keys().names(); }

bool is_group(const Table& table) { return test_of(table).has_value(); }

void refuse_group_keys(const Table& table) {
  for (const std::string& key : group_keys()) {
    if (const Entry* entry = table.find(key)) {
      entry->refuse(
          fmt::format("is for the tests of many hosts ({})", fmt::join(group_test_names(), ", ")));
    }
  }
}

FlowSpec assemble_group(const Table& table, const Entry* left_out, std::uint32_t hosts,
                        const std::function<FlowSpec(const Table&)>& plain_flow) {
  const GroupTest test = test_of(table).value_or(GroupTest::kIncast);
  Table own{table.place};
  Table common{table.place};
  for (const Entry& entry : table.entries) {
    if (&entry == left_out || entry.key == "test") continue;
    check_key(entry, test);
    (has(group_keys(), entry.key) ? own : common).entries.push_back(entry);
  }
  GroupSpec group = keys().assemble(own);
  group.test = test;
  check_hosts_exist(own.find("hosts"), group.hosts, hosts);
  check_hosts_exist(own.find("targets"), group.targets, hosts);
  choose_hosts(group, hosts);
  FlowSpec flow = plain_flow(common);
  if (const Entry* operation = own.find("operation")) {
    flow.test = operation->read(to_operation, operation->single());
  }
  return with_group(std::move(flow), std::move(group));
}

}  // namespace rnicsim::testbench
