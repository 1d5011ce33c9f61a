// What a port carries, in terms of a transaction's fields. docs/bindings.md has the grammar.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rtl-bridge/binding/fields.h"

namespace rnicsim::rtl {

/// "name", "name[3]" or "name[7:0]", with "~" or "!" before it to invert it.
struct Selection {
  /// Throws InputError.
  static Selection parse(std::string_view text);

  std::string name;
  std::uint32_t lsb = 0;
  std::uint32_t bits = 0;  ///< 0 for all
  bool inverted = false;
};

/// A number in decimal, hex or Verilog's notation, as `bits` little-endian bits. "-1" is all ones.
/// Throws InputError if it is none, or does not fit.
std::vector<std::uint8_t> parse_constant(std::string_view text, std::uint32_t bits);

/// The same for 64 bits.
std::uint64_t parse_number(std::string_view text);

/// Whether a field has one of some values.
class Condition {
 public:
  /// "bad", "!bad", "status != 0", "bth.opcode == 6..11 | 17". Throws InputError.
  static Condition parse(std::string_view text, const std::vector<Field>& fields);

  /// Empty if the transaction lacks the field.
  [[nodiscard]] std::optional<bool> holds(const Transaction& transaction) const;
  [[nodiscard]] const Field& field() const { return field_; }

 private:
  Field field_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_;
  bool negated_ = false;
};

/// Up to 64 bits of a port.
class Term {
 public:
  /// The terms that fill a port of `bits`, lowest first. Throws InputError.
  static std::vector<Term> parse(std::string_view text, std::uint32_t bits,
                                 const std::vector<Field>& fields);

  [[nodiscard]] std::uint32_t bits() const { return bits_; }
  /// The field's name, or the text of a constant.
  [[nodiscard]] const std::string& name() const { return field_.name; }

  /// Empty if it does not apply to `transaction`.
  [[nodiscard]] std::optional<std::uint64_t> value(const Transaction& transaction) const;
  [[nodiscard]] bool agree(std::uint64_t left, std::uint64_t right) const {
    return kind_ == Kind::kNonzero ? (left != 0) == (right != 0) : left == right;
  }
  /// The reverse of value(), where there is one.
  void store(std::uint64_t value, Transaction& transaction) const;

 private:
  enum class Kind : std::uint8_t { kField, kConstant, kTest, kNonzero, kSwap, kMap };

  /// Leaves `bits_` 0 if the term takes any width.
  static Term parse_one(std::string_view text, const std::vector<Field>& fields);
  void select(std::string_view text, const std::vector<Field>& fields);
  void parse_call(std::string_view function, std::string_view arguments,
                  const std::vector<Field>& fields);
  [[nodiscard]] std::uint64_t swapped(std::uint64_t value) const;

  Kind kind_ = Kind::kField;
  std::uint32_t bits_ = 0;
  Field field_;
  Selection part_;
  std::uint64_t added_ = 0;  ///< or the constant
  std::vector<std::pair<std::uint64_t, std::uint64_t>> map_;
  std::optional<Condition> test_;
  std::optional<Condition> only_if_;
};

/// Throws InputError, listing them all, if there is none of that name.
const Field& find_field(const std::vector<Field>& fields, std::string_view name);

/// The parts of `text` between `separator`s that are outside brackets, trimmed.
std::vector<std::string_view> operands_of(std::string_view text, char separator);

}  // namespace rnicsim::rtl
