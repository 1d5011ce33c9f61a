#include "testbench/scenario/table_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "testbench/fabric/fabric_params.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {

using sim::InputError;

void check_table(const Table& table, const char* subject,
                 const std::function<void(const Entry*)>& check) {
  const auto complaint = [&check](const Entry* left_out) -> std::string {
    try {
      check(left_out);
    } catch (const InputError& error) {
      return error.what();
    }
    return {};
  };
  const std::string cause = complaint(nullptr);
  if (cause.empty()) return;
  const auto culprit = std::find_if(
      table.entries.rbegin(), table.entries.rend(),
      [&](const Entry& entry) { return entry.key != subject && complaint(&entry) != cause; });
  if (culprit != table.entries.rend()) culprit->refuse(cause);
  throw InputError(table.place + ": " + cause);
}

std::string as_word(const std::string& text) {
  std::string word = plain(text);
  std::ranges::replace_if(
      word, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return word;
}

std::size_t choose(const std::string& text, const std::vector<std::string>& names,
                   const char* noun) {
  const auto found = std::ranges::find(names, as_word(text), as_word);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  constexpr std::size_t kMostListed = 20;
  const std::string all = names.size() > kMostListed
                              ? ""
                              : fmt::format(" (the {}s are {})", noun, fmt::join(names, ", "));
  throw InputError(fmt::format("unknown {} '{}'; the nearest is '{}'{}", noun, text,
                               sim::nearest(as_word(text), names), all));
}

std::uint32_t to_bytes(const std::string& text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes > UINT32_MAX) throw sim::InputError(fmt::format("'{}' is too large", text));
  return static_cast<std::uint32_t>(bytes);
}

std::uint32_t to_count(const std::string& text) {
  if (plain(text).starts_with('-')) throw InputError(fmt::format("'{}' is negative", text));
  return static_cast<std::uint32_t>(
      parse_count(text, {0, std::numeric_limits<std::uint32_t>::max()}));
}

std::uint32_t to_host(const std::string& text) {
  return static_cast<std::uint32_t>(parse_count(text, {0, FabricParams::kMostHosts - 1}));
}

std::uint32_t to_percent(const std::string& text) {
  const std::string word = plain(text);
  if (word == "0") return 0;
  if (!word.ends_with('%'))
    throw InputError(fmt::format("'{}' is not a percentage, such as \"25%\"", text));
  return to_count(word.substr(0, word.size() - 1));
}

const FlowSpec* find_flow(const std::vector<FlowSpec>& flows, const std::string& name) {
  const auto found =
      std::ranges::find(flows, plain(name), [](const FlowSpec& flow) { return plain(flow.name); });
  return found == flows.end() ? nullptr : &*found;
}

const FlowSpec& named_flow(const Entry& entry, const std::vector<FlowSpec>& flows,
                           const char* which) {
  if (const FlowSpec* flow = find_flow(flows, entry.quoted())) return *flow;
  std::vector<std::string> names(flows.size());
  std::ranges::transform(flows, names.begin(), &FlowSpec::name);
  entry.refuse(fmt::format("no {} is called '{}'; the nearest is '{}'", which, entry.text,
                           sim::nearest(entry.text, names)));
}

}  // namespace rnicsim::testbench
