#include "testbench/scenario/traffic_keys.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <sstream>

#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

/// What is before and after the first `mark`, if there is one.
std::pair<std::string, std::optional<std::string>> cut_at(const std::string& text,
                                                          std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string::npos) return {text, std::nullopt};
  return {text.substr(0, at), plain(text.substr(at + mark.size()))};
}

double to_real(std::string_view text, double least, double most) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !(value >= least && value <= most)) {
    throw InputError(fmt::format("'{}' is not a number from {} to {}", text, least, most));
  }
  return value;
}

QpPattern to_pattern(const std::string& text) {
  using enum QpPattern::Kind;
  const auto [word, detail] = cut_at(text, ":");
  QpPattern pattern{static_cast<QpPattern::Kind>(
      choose(word, {"round_robin", "uniform", "zipf", "bursty"}, "QP pattern"))};
  if (!detail) return pattern;
  if (pattern.kind == kZipf) {
    pattern.zipf_exponent = to_real(*detail, 0, 8);
  } else if (pattern.kind == kBursty) {
    pattern.burst = static_cast<std::uint32_t>(parse_count(*detail, {1, 1U << 20U}));
  } else {
    throw InputError("only zipf and bursty take a number");
  }
  return pattern;
}

SizeShare to_share(const std::string& text) {
  const auto [sizes, weight] = cut_at(text, ":");
  const auto [least, most] = cut_at(sizes, "..");
  const SizeShare share{
      to_bytes(least), to_bytes(most.value_or(least)),
      static_cast<std::uint32_t>(parse_count(weight.value_or("1"), {1, 1'000'000}))};
  if (share.most < share.least) throw InputError(fmt::format("'{}' runs backwards", text));
  return share;
}

void set_size_mix(FlowSpec& flow, const Entry& entry) {
  constexpr std::size_t kMostShares = 1024;
  for (const std::string& value : entry.values()) {
    std::istringstream parts(value);
    for (std::string part; std::getline(parts, part, ',');) {
      flow.traffic.size_mix.push_back(entry.read(to_share, part));
    }
  }
  if (flow.traffic.size_mix.empty() || flow.traffic.size_mix.size() > kMostShares) {
    entry.refuse(fmt::format("must have from 1 to {} sizes", kMostShares));
  }
}

bool to_even(const std::string& text) {
  return choose(text, {"poisson", "even"}, "kind of arrivals") == 1;
}

template <class Field, class Parse>
Keys<FlowSpec>::Setter traffic(Field TrafficSpec::*member, Parse parse) {
  return [member, parse](FlowSpec& flow, const Entry& entry) {
    flow.traffic.*member = entry.read(parse, entry.single());
  };
}

}  // namespace

std::uint64_t to_rate(const std::string& text) {
  const std::string word = plain(text);
  const double unit = word.ends_with('k') ? 1e3 : word.ends_with('m') ? 1e6 : 1;
  const std::string number = plain(word.substr(0, word.size() - (unit == 1 ? 0 : 1)));
  return static_cast<std::uint64_t>(std::llround(to_real(number, 0, 1e10) * unit));
}

std::vector<std::pair<std::string, Keys<FlowSpec>::Setter>> traffic_keys() {
  return {{"qp_pattern", traffic(&TrafficSpec::pattern, to_pattern)},
          {"size_mix", set_size_mix},
          {"messages", traffic(&TrafficSpec::messages, to_count)},
          {"outstanding", traffic(&TrafficSpec::outstanding, to_count)},
          {"rate", traffic(&TrafficSpec::rate, to_rate)},
          {"arrivals", traffic(&TrafficSpec::even_arrivals, to_even)},
          {"mrs", traffic(&TrafficSpec::mrs, to_count)},
          {"cqs", traffic(&TrafficSpec::cqs, to_count)},
          {"footprint", traffic(&TrafficSpec::footprint, parse_size)},
          {"response_size", traffic(&TrafficSpec::response_bytes, to_bytes)},
          {"service_time", traffic(&TrafficSpec::service_time, parse_duration)}};
}

}  // namespace rnicsim::testbench
