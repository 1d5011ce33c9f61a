#include "traces/text/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>

#include "model/sim/error.h"

namespace rnicsim {
namespace {

using sim::InputError;

struct Unit {
  std::string_view name;
  std::uint64_t scale;
};

constexpr std::uint64_t kKiB = 1024;
constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"bytes", 1},
                                                 {"k", kKiB},
                                                 {"kib", kKiB},
                                                 {"m", kKiB << 10U},
                                                 {"mib", kKiB << 10U},
                                                 {"g", kKiB << 20U},
                                                 {"gib", kKiB << 20U}});

// Both the micro sign and the Greek letter are in use.
constexpr auto kTimeUnits = std::to_array<Unit>({{"ps", 1},
                                                 {"ns", sim::kNanosecond},
                                                 {"us", sim::kMicrosecond},
                                                 {"\u00b5s", sim::kMicrosecond},
                                                 {"\u03bcs", sim::kMicrosecond},
                                                 {"ms", sim::kMillisecond},
                                                 {"s", sim::kSecond}});

std::optional<std::uint64_t> scale_of(std::span<const Unit> units, std::string_view name) {
  const auto found = std::ranges::find(units, name, &Unit::name);
  return found == units.end() ? std::nullopt : std::optional(found->scale);
}

/// A decimal number, kept exact, and the word after it.
struct Quantity {
  std::string digits;
  std::size_t decimals = 0;
  std::string unit;

  explicit Quantity(std::string_view text) {
    const std::string word = plain(text);
    const std::size_t end = std::min(word.find_first_not_of("0123456789._"), word.size());
    digits = word.substr(0, end);
    unit = plain(word.substr(end));
    std::erase(digits, '_');
    if (const std::size_t point = digits.find('.'); point != std::string::npos) {
      digits.erase(point, 1);
      decimals = digits.size() - point;
    }
  }

  [[nodiscard]] bool is_number() const {
    return !digits.empty() && digits.find('.') == std::string::npos;
  }

  [[nodiscard]] std::uint64_t times(std::uint64_t scale, std::string_view text,
                                    std::string_view smallest) const {
    constexpr std::size_t kMostDigits = 24;  // with any scale, well within 128 bits
    if (digits.size() > kMostDigits) throw InputError(fmt::format("'{}' is too long", text));
    __uint128_t value = 0;
    for (const char digit : digits) value = value * 10 + static_cast<unsigned>(digit - '0');
    value *= scale;
    for (std::size_t i = 0; i < decimals; ++i, value /= 10) {
      if (value % 10 != 0) {
        throw InputError(fmt::format("'{}' is not a whole number of {}", text, smallest));
      }
    }
    if (value >> 63U != 0) throw InputError(fmt::format("'{}' is too large", text));
    return static_cast<std::uint64_t>(value);
  }
};

std::optional<std::uint64_t> parse_hex(std::string_view text) {
  const std::string word = plain(text);
  if (!word.starts_with("0x")) return std::nullopt;
  std::uint64_t value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data() + 2, end, value, 16);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

/// `text` as a bare number in the parameter's own unit.
std::string in_unit_of(const sim::Param& param, std::string_view text) {
  const Quantity quantity(text);
  const bool exponent = quantity.unit.starts_with('e');
  if (!quantity.is_number() || quantity.unit.empty() || exponent || parse_hex(text)) {
    return std::string(text);
  }
  if (param.unit == "bytes") return std::to_string(parse_size(text));
  if (const auto scale = scale_of(kTimeUnits, param.unit)) {
    const sim::Time time = parse_duration(text);
    if (time % *scale == 0) return std::to_string(time / *scale);
    return fmt::format("{}", static_cast<double>(time) / static_cast<double>(*scale));
  }
  return std::string(text);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string plain(std::string_view text) { return sim::lower_case(trimmed(text)); }

std::uint64_t parse_size(std::string_view text) {
  if (const auto value = parse_hex(text)) return *value;
  const Quantity quantity(text);
  const auto scale = scale_of(kSizeUnits, quantity.unit);
  if (quantity.is_number() && scale) return quantity.times(*scale, text, "bytes");
  if (quantity.unit == "kb" || quantity.unit == "mb" || quantity.unit == "gb") {
    throw InputError(fmt::format(
        "'{}' could count in 1000s or in 1024s; write KiB, MiB or GiB, or a number of bytes",
        text));
  }
  throw InputError(fmt::format("'{}' is not a size, such as 4096, 4KiB or 64K", text));
}

std::uint64_t parse_count(std::string_view text, sim::ParamSet::Range range) {
  std::uint64_t count = 0;
  sim::ParamSet params;
  params.integer("count", count, range, "", "");
  params.all().front().set(plain(text));
  return count;
}

sim::Time parse_duration(std::string_view text) {
  const Quantity quantity(text);
  const auto scale = scale_of(kTimeUnits, quantity.unit);
  if (quantity.is_number() && scale) return quantity.times(*scale, text, "picoseconds");
  if (quantity.is_number() && quantity.unit.empty()) {
    throw InputError(
        fmt::format("{0} needs a unit (ps, ns, us, ms or s), as in \"{0}us\"", plain(text)));
  }
  throw InputError(fmt::format("'{}' is not a duration, such as 500ns, 1.5us or 2ms", text));
}

void set_parameter(sim::ParamSet& params, std::string_view key, std::string_view text) {
  const sim::Param& param = params.find(key);
  std::string converted;
  try {
    converted = in_unit_of(param, text);
  } catch (const InputError& error) {
    throw InputError(param.key + ": " + error.what());
  }
  params.set(key, converted);
}

}  // namespace rnicsim
