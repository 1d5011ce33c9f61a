#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rnicsim::sim {

/// One setting, bound to the field of a block's parameter struct that holds it.
struct Param {
  using Value = std::variant<bool, std::uint64_t, double, std::string>;

  std::string key;
  std::string unit;
  std::string range;  // as people read it: "1..64", "256, 512, 1024", "lru, fifo"
  std::string meaning;
  std::function<Value()> get;
  /// Parses and stores `text`. Throws InputError with the cause.
  std::function<void(std::string_view text)> set;
  bool keeps_case = false;  // set() gets the text as it was written, as a file's name needs

  /// The present value, written so that set() reads it back.
  [[nodiscard]] std::string text() const;
};

/// The settings of a simulation. Each block has a plain struct of parameters whose initial values
/// are the defaults, and declares each field once, with its unit, range and meaning:
///
///     void MacParams::declare(sim::ParamSet& params) {
///       params.integer("nic.mac.rx_buffer_bytes", rx_buffer_bytes, {16384, 1 << 26}, "bytes",
///                      "receive buffer of each priority");
///     }
///
/// The structs must outlive the set. A key names its unit where it has one (`_ns`, `_bytes`).
class ParamSet {
 public:
  struct Range {
    std::uint64_t least;
    std::uint64_t most;
  };
  using Text = std::string_view;

  void integer(Text key, std::uint32_t& field, Range range, Text unit, Text meaning);
  void integer(Text key, std::uint64_t& field, Range range, Text unit, Text meaning);
  /// An integer in `range`, or "none", which is stored as `none`.
  void optional_integer(Text key, std::uint32_t& field, Range range, std::uint32_t none, Text unit,
                        Text meaning);
  void power_of_two(Text key, std::uint32_t& field, Range range, Text unit, Text meaning);
  void one_of(Text key, std::uint32_t& field, const std::vector<std::uint32_t>& values, Text unit,
              Text meaning);
  void real(Text key, double& field, double least, double most, Text unit, Text meaning);
  void flag(Text key, bool& field, Text meaning);

  /// `names` are in the order of the enumerators, which count from zero.
  template <class Enum>
  void choice(Text key, Enum& field, const std::vector<std::string>& names, Text meaning) {
    add_choice(
        key, names, meaning, [&field] { return static_cast<std::size_t>(field); },
        [&field](std::size_t index) { field = static_cast<Enum>(index); });
  }

  /// For a setting of none of these kinds.
  void add(Param param);

  /// Throws InputError for an unknown key (naming the nearest) or a bad value. The caller adds the
  /// place, such as a file and line. Letter case and surrounding spaces do not matter.
  void set(Text key, Text text);

  [[nodiscard]] const Param& find(Text key) const;
  [[nodiscard]] const std::vector<Param>& all() const { return params_; }

 private:
  void add_choice(Text key, const std::vector<std::string>& names, Text meaning,
                  const std::function<std::size_t()>& get,
                  const std::function<void(std::size_t)>& put);
  template <class Field>
  void add_integer(Text key, Field& field, const std::string& range, Text unit, Text meaning,
                   const std::function<bool(std::uint64_t)>& allowed);

  std::vector<Param> params_;
};

}  // namespace rnicsim::sim
