#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"
#include "rtl-bridge/binding/expression.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using sim::InputError;
constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kMostBytes = 16384;

std::uint64_t ones(std::uint32_t bits) { return ~std::uint64_t{0} >> (64 - bits); }

}  // namespace

std::vector<Term> Term::parse(std::string_view text, std::uint32_t bits,
                              const std::vector<Field>& fields) {
  if (text.size() > kMostBytes) {
    throw InputError(fmt::format("the expression is longer than {} bytes", kMostBytes));
  }
  const std::size_t guard = text.find(" if ");
  const std::string_view body = trimmed(text.substr(0, guard));
  const bool joined = body.starts_with('{') && body.ends_with('}');
  std::vector<Term> terms;
  std::uint32_t fixed = 0;
  for (const std::string_view part :
       operands_of(joined ? body.substr(1, body.size() - 2) : body, ',')) {
    Term term = parse_one(part, fields);
    if (guard != kNone) term.only_if_ = Condition::parse(text.substr(guard + 4), fields);
    fixed += term.bits_;
    terms.push_back(std::move(term));
  }
  std::ranges::reverse(terms);

  const auto elastic = std::ranges::count(terms, 0U, &Term::bits_);
  if (elastic > 1) throw InputError("give each number in braces a width, as in 4'd0");
  if (elastic == 0 ? fixed != bits : fixed >= bits) {
    throw InputError(fmt::format(
        "the port has {} bits, but '{}' has {}; take a slice as in NAME[7:0], or fill up as in "
        "{{0, NAME}}",
        bits, body, fixed + elastic));
  }
  if (elastic == 0) return terms;

  // Zeros above 64 bits become terms of their own.
  auto term = std::ranges::find(terms, 0U, &Term::bits_);
  const Term zeros = parse_one("0", fields);
  for (std::uint32_t left = bits - fixed;; term = terms.insert(term + 1, zeros)) {
    term->bits_ = std::min(left, 64U);
    if (term->kind_ == Kind::kConstant) (void)parse_constant(term->name(), term->bits_);
    if ((left -= term->bits_) == 0) return terms;
  }
}

Term Term::parse_one(std::string_view text, const std::vector<Field>& fields) {
  Term term;
  if (text.find_first_of("0123456789'-") == 0 || text == "true" || text == "false") {
    term.kind_ = Kind::kConstant;
    term.field_.name = text;
    term.added_ = parse_number(text);
    if (const std::size_t tick = text.find('\''); tick != kNone && tick != 0) {
      term.bits_ = static_cast<std::uint32_t>(parse_count(text.substr(0, tick), {1, 64}));
    }
  } else if (text.find("==") != kNone || text.find("!=") != kNone) {
    term.kind_ = Kind::kTest;
    term.test_ = Condition::parse(text, fields);
    term.field_ = term.test_->field();
    term.bits_ = 1;
  } else if (const std::size_t open = text.find('('); open != kNone && text.ends_with(')')) {
    term.parse_call(plain(text.substr(0, open)), text.substr(open + 1, text.size() - open - 2),
                    fields);
  } else if (const std::size_t sign = text.find_first_of("+-"); sign != kNone) {
    term.select(text.substr(0, sign), fields);
    const std::uint64_t amount = parse_number(text.substr(sign + 1));
    term.added_ = text[sign] == '+' ? amount : -amount;
  } else {
    term.select(text, fields);
    term.bits_ = term.part_.bits;
  }
  return term;
}

void Term::select(std::string_view text, const std::vector<Field>& fields) {
  part_ = Selection::parse(text);
  field_ = find_field(fields, part_.name);
  if (part_.bits == 0) part_.bits = field_.bits;
  if (part_.lsb + part_.bits > field_.bits) {
    throw InputError(fmt::format("field {} has only {} bits", field_.name, field_.bits));
  }
}

void Term::parse_call(std::string_view function, std::string_view arguments,
                      const std::vector<Field>& fields) {
  const std::vector<std::string_view> parts = operands_of(arguments, ',');
  select(parts[0], fields);
  if (function == "nonzero" && parts.size() == 1) {
    kind_ = Kind::kNonzero;
  } else if (function == "swap" && parts.size() == 1 && part_.bits % 8 == 0) {
    kind_ = Kind::kSwap;
    bits_ = part_.bits;
  } else if (function == "map" && parts.size() > 1) {
    kind_ = Kind::kMap;
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const std::vector<std::string_view> pair = operands_of(parts[i], '=');
      if (pair.size() != 2) throw InputError("write each pair of a map as GOLDEN = YOURS");
      map_.emplace_back(parse_number(pair[0]), parse_number(pair[1]));
    }
  } else {
    throw InputError(
        "the functions are swap(FIELD) for whole bytes, nonzero(FIELD) and "
        "map(FIELD, GOLDEN = YOURS, ...)");
  }
}

std::uint64_t Term::swapped(std::uint64_t value) const {
  return __builtin_bswap64(value) >> (64 - part_.bits);
}

std::optional<std::uint64_t> Term::value(const Transaction& transaction) const {
  if (only_if_ && !only_if_->holds(transaction).value_or(false)) return {};
  if (kind_ == Kind::kConstant) return added_ & ones(bits_);
  if (test_) return test_->holds(transaction);
  const std::optional<std::uint64_t> whole = field_.get(transaction);
  if (!whole) return {};

  const std::uint64_t part = ((part_.inverted ? ~*whole : *whole) >> part_.lsb) & ones(part_.bits);
  if (kind_ == Kind::kSwap) return swapped(part);
  for (const auto& [golden, mapped] : map_) {
    if (golden == part) return mapped & ones(bits_);
  }
  return (part + added_) & ones(bits_);
}

void Term::store(std::uint64_t value, Transaction& transaction) const {
  if (!field_.set || kind_ == Kind::kTest) return;
  const std::optional<std::uint64_t> whole = field_.get(transaction);
  const std::optional<std::uint64_t> present = this->value(transaction);
  if (!whole || !present || agree(*present, value)) return;

  std::uint64_t part = kind_ == Kind::kSwap ? swapped(value) : value - added_;
  if (kind_ == Kind::kNonzero) part = value != 0 ? 1 : 0;
  for (const auto& [golden, mapped] : map_) {
    if (mapped == value) part = golden;
  }
  const std::uint64_t mask = ones(part_.bits) << part_.lsb;
  field_.set(transaction,
             (*whole & ~mask) | (((part_.inverted ? ~part : part) << part_.lsb) & mask));
}

}  // namespace rnicsim::rtl
