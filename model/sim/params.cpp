#include "model/sim/params.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "model/sim/error.h"

namespace rnicsim::sim {
namespace {

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string normalise(std::string_view text) { return lower_case(trim(text)); }

template <class Number, class... Base>
std::optional<Number> parse(std::string_view text, Base... base) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

[[noreturn]] void refuse(std::string_view text, std::string_view problem, std::string_view range) {
  throw InputError(fmt::format("'{}' is {} (allowed: {})", text, problem, range));
}

std::uint64_t parse_integer(std::string_view text, const std::string& range,
                            const std::function<bool(std::uint64_t)>& allowed) {
  auto value = text.starts_with("0x") ? parse<std::uint64_t>(text.substr(2), 16)
                                      : parse<std::uint64_t>(text, 10);
  if (!value) {
    // "100.0" and "1e6" are whole numbers too.
    const auto real = parse<double>(text);
    if (real && !(*real >= 0 && *real < 0x1p53)) refuse(text, "out of range", range);
    if (real) value = static_cast<std::uint64_t>(*real);
    if (!real || static_cast<double>(*value) != *real) refuse(text, "not a whole number", range);
  }
  if (!allowed(*value)) refuse(text, "out of range", range);
  return *value;
}

std::string describe(ParamSet::Range range) {
  return fmt::format("{}..{}", range.least, range.most);
}

auto within(ParamSet::Range range) {
  return [range](std::uint64_t value) { return value >= range.least && value <= range.most; };
}

}  // namespace

std::string Param::text() const {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, get());
}

void ParamSet::add(Param param) {
  if (std::any_of(params_.begin(), params_.end(),
                  [&](const Param& other) { return other.key == param.key; })) {
    throw std::logic_error("parameter declared twice: " + param.key);
  }
  params_.push_back(std::move(param));
}

template <class Field>
void ParamSet::add_integer(Text key, Field& field, const std::string& range, Text unit,
                           Text meaning, const std::function<bool(std::uint64_t)>& allowed) {
  add({std::string(key), std::string(unit), range, std::string(meaning),
       [&field] { return Param::Value(std::uint64_t{field}); },
       [&field, range, allowed](Text text) {
         field = static_cast<Field>(parse_integer(text, range, allowed));
       }});
}

void ParamSet::integer(Text key, std::uint32_t& field, Range range, Text unit, Text meaning) {
  add_integer(key, field, describe(range), unit, meaning, within(range));
}

void ParamSet::integer(Text key, std::uint64_t& field, Range range, Text unit, Text meaning) {
  add_integer(key, field, describe(range), unit, meaning, within(range));
}

void ParamSet::optional_integer(Text key, std::uint32_t& field, Range range, std::uint32_t none,
                                Text unit, Text meaning) {
  add_integer(key, field, "none, " + describe(range), unit, meaning, within(range));
  Param& param = params_.back();
  param.get = [&field, none, get = param.get] {
    return field == none ? Param::Value(std::string("none")) : get();
  };
  param.set = [&field, none, set = param.set](Text text) {
    if (text == "none") {
      field = none;
    } else {
      set(text);
    }
  };
}

void ParamSet::power_of_two(Text key, std::uint32_t& field, Range range, Text unit, Text meaning) {
  add_integer(
      key, field, describe(range) + ", a power of two", unit, meaning,
      [range](std::uint64_t value) { return within(range)(value) && std::has_single_bit(value); });
}

void ParamSet::one_of(Text key, std::uint32_t& field, const std::vector<std::uint32_t>& values,
                      Text unit, Text meaning) {
  add_integer(key, field, fmt::format("{}", fmt::join(values, ", ")), unit, meaning,
              [values](std::uint64_t value) {
                return std::find(values.begin(), values.end(), value) != values.end();
              });
}

void ParamSet::real(Text key, double& field, double least, double most, Text unit, Text meaning) {
  const std::string range = fmt::format("{}..{}", least, most);
  add({std::string(key), std::string(unit), range, std::string(meaning),
       [&field] { return Param::Value(field); },
       [&field, least, most, range](Text text) {
         const auto value = parse<double>(text);
         if (!value) refuse(text, "not a number", range);
         if (!(*value >= least && *value <= most)) refuse(text, "out of range", range);
         field = *value;
       }});
}

void ParamSet::flag(Text key, bool& field, Text meaning) {
  add({std::string(key), "", "true, false", std::string(meaning),
       [&field] { return Param::Value(field); },
       [&field](Text text) {
         const bool yes = text == "true" || text == "on" || text == "yes" || text == "1";
         const bool no = text == "false" || text == "off" || text == "no" || text == "0";
         if (!yes && !no) refuse(text, "neither true nor false", "true, false");
         field = yes;
       }});
}

void ParamSet::add_choice(Text key, const std::vector<std::string>& names, Text meaning,
                          const std::function<std::size_t()>& get,
                          const std::function<void(std::size_t)>& put) {
  const std::string range = fmt::format("{}", fmt::join(names, ", "));
  add({std::string(key), "", range, std::string(meaning),
       [names, get] { return Param::Value(names.at(get())); },
       [names, put, range](Text text) {
         const auto found = std::find(names.begin(), names.end(), text);
         if (found == names.end()) refuse(text, "not one of the choices", range);
         put(static_cast<std::size_t>(found - names.begin()));
       }});
}

const Param& ParamSet::find(Text key) const {
  const std::string wanted = normalise(key);
  std::vector<std::string> keys;
  for (const Param& param : params_) {
    if (param.key == wanted) return param;
    keys.push_back(param.key);
  }
  throw InputError(
      fmt::format("unknown key '{}'; the nearest is '{}'", key, nearest(wanted, keys)));
}

void ParamSet::set(Text key, Text text) {
  const Param& param = find(key);
  try {
    param.set(param.keeps_case ? std::string(trim(text)) : normalise(text));
  } catch (const InputError& error) {
    throw InputError(param.key + ": " + error.what());
  }
}

}  // namespace rnicsim::sim
