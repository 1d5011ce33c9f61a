#include "traces/text/csv.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "traces/text/units.h"
#include "traces/text/words.h"

namespace rnicsim {
namespace {

using sim::InputError;

constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
constexpr std::size_t kMostTitleRows = 32;
constexpr std::string_view kDigits = "0123456789";

std::string from_utf16(std::string bytes, const std::string& path) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) throw InputError(fmt::format("cannot read '{}': broken UTF-16", path));
  text.resize(text.size() - out_left);
  return text;
}

std::string read_table_text(const std::string& path) {
  std::string text = read_file(path, kMostBytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = from_utf16(std::move(text), path);
  }
  if (text.find('\0') != std::string::npos) {
    throw InputError(fmt::format("cannot read '{}': it is a binary file; save it as CSV", path));
  }
  replace_all(text, "\xef\xbb\xbf", "");
  replace_all(text, "\u00a0", " ");
  replace_all(text, "\u202f", " ");
  replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.ends_with('\x1a')) text.pop_back();  // the end mark of DOS
  return text;
}

std::string as_column(const std::string& cell) {
  std::string name = plain(cell);
  std::ranges::replace(name, ' ', '_');
  return name;
}

bool is_for_people(std::string_view column) {
  if (column.ends_with('s')) column.remove_suffix(1);
  return column == "note" || column == "remark" || column == "comment";
}

std::optional<double> to_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// Whether `text` is one to three digits, and then groups of three behind `mark`.
bool is_grouped(std::string_view text, char mark) {
  const std::size_t first = text.find_first_not_of(kDigits);
  if (first == 0 || first > 3 || text.front() == '0' || (text.size() - first) % 4 != 0)
    return false;
  for (std::size_t at = first; at < text.size(); ++at) {
    const bool fits = (at - first) % 4 == 0 ? text[at] == mark : std::isdigit(text[at]) != 0;
    if (!fits) return false;
  }
  return true;
}

}  // namespace

CsvReader::CsvReader(const std::string& path, const IsColumn& is_column, std::string_view example)
    : path_(path), text_(read_table_text(path)) {
  struct Guess {
    std::ptrdiff_t known = 0;
    char separator = ',';
    std::size_t at = 0;
    std::size_t line = 1;
  } best;
  for (const char separator : {',', ';', '\t', '|'}) {
    separator_ = separator;
    at_ = 0;
    line_ = 1;
    for (std::size_t row = 0; row < kMostTitleRows; ++row) {
      Guess guess{0, separator, at_, line_};
      try {
        if (!read_cells()) break;
      } catch (const InputError&) {
        break;  // it may be the wrong separator; if not, next() will say so
      }
      guess.known = std::ranges::count_if(cells_, is_column, as_column);
      if (guess.known > best.known) best = guess;
    }
  }
  if (best.known == 0) {
    throw InputError(fmt::format("{}:1: there is no heading, such as: {}", path, example));
  }
  separator_ = best.separator;
  at_ = best.at;
  line_ = best.line;
  read_cells();
  heading_.place = place();
  for (const std::string& cell : cells_) {
    const std::string& name = columns_.emplace_back(as_column(cell));
    if (name.empty() || is_for_people(name)) continue;
    if (const Entry* first = heading_.find(name)) first->refuse("the column is there twice");
    heading_.entries.push_back({name, cell, Entry::Kind::kText, place()});
  }
}

std::string CsvReader::place() const { return fmt::format("{}:{}", path_, row_line_); }

std::string CsvReader::read_cell() {
  const std::string stops{separator_, '\n'};
  std::string cell;
  at_ = std::min(text_.find_first_not_of(' ', at_), text_.size());
  while (at_ < text_.size() && text_[at_] == '"') {
    const std::size_t end = text_.find('"', at_ + 1);
    if (end == std::string::npos) throw InputError(place() + ": a quote is never closed");
    const std::string_view part = std::string_view(text_).substr(at_ + 1, end - at_ - 1);
    line_ += static_cast<std::size_t>(std::ranges::count(part, '\n'));
    cell += part;
    at_ = end + 1;
    if (at_ < text_.size() && text_[at_] == '"') cell += '"';
  }
  const std::size_t end = std::min(text_.find_first_of(stops, at_), text_.size());
  cell.append(text_, at_, end - at_);
  at_ = end;
  return std::string(trimmed(cell));
}

bool CsvReader::read_cells() {
  while (at_ < text_.size()) {
    row_line_ = line_;
    cells_.clear();
    // With the space, so that a spreadsheet's #DIV/0! is an error and not a comment.
    if (text_.compare(at_, 2, "# ") == 0) at_ = std::min(text_.find('\n', at_), text_.size());
    do {
      cells_.push_back(read_cell());
    } while (at_ < text_.size() && text_[at_++] == separator_);
    ++line_;
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (!cells_.empty()) return true;
  }
  return false;
}

std::string CsvReader::plain_number(const std::string& cell) const {
  if (cell.find_first_not_of(kDigits) == std::string::npos ||
      cell.find_first_not_of("0123456789.,' eE+-") != std::string::npos) {
    return cell;
  }
  std::string text = cell;
  const std::size_t last_mark = text.find_last_of(".,");
  const bool two_kinds = text.find('.') != std::string::npos && text.find(',') != std::string::npos;
  const std::string whole = two_kinds ? text.substr(0, last_mark) : text;
  // "1.024" is a thousand where commas are decimal, and only a comma-separated file rules that out.
  if (separator_ != ',' && !two_kinds && last_mark < 4 &&
      (is_grouped(text, '.') || is_grouped(text, ','))) {
    throw InputError(fmt::format(
        "{}: '{}' may have a decimal mark or a thousands separator; write it with another number "
        "of decimals, or without the separator",
        place(), cell));
  }
  for (const char mark : {',', '.', ' ', '\''}) {
    const bool decimal = mark == '.' && !two_kinds && last_mark < 4;
    const bool spaced =
        (mark == ' ' || mark == '\'') && is_grouped(text.substr(0, last_mark), mark);
    if (spaced || (!decimal && is_grouped(whole, mark))) std::erase(text, mark);
  }
  std::ranges::replace(text, ',', '.');
  const std::optional<double> value = to_number(text);
  if (!value) return cell;
  const bool integer = *value == std::floor(*value) && std::abs(*value) < 1e15;
  return integer ? fmt::format("{:.0f}", *value) : fmt::format("{}", *value);
}

bool CsvReader::next(Table& row) {
  if (!read_cells()) return false;
  row = {place(), {}};
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    if (cells_[column].empty()) continue;
    if (column >= columns_.size() || columns_[column].empty()) {
      throw InputError(fmt::format("{}: '{}' is in column {}, which has no heading", row.place,
                                   cells_[column], column + 1));
    }
    if (is_for_people(columns_[column])) continue;
    row.entries.push_back({columns_[column],
                           plain_number(cells_[column]),
                           Entry::Kind::kText,
                           row.place,
                           {},
                           cells_[column]});
  }
  return true;
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (std::string cell : cells) {
    if (!cell.empty() && std::string_view("=+-@\t\r").find(cell.front()) != std::string::npos &&
        !to_number(cell)) {
      cell.insert(cell.begin(), '\'');
    }
    if (cell.find_first_of(",;\"\t\r\n") != std::string::npos) {
      replace_all(cell, "\"", "\"\"");
      cell = fmt::format("\"{}\"", cell);
    }
    line.append(cell).push_back(',');
  }
  if (!line.empty()) line.pop_back();
  line.push_back('\n');
  return line;
}

}  // namespace rnicsim
