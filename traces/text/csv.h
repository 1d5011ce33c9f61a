// Tables as spreadsheets save them, and as we write them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "traces/text/document.h"

namespace rnicsim {

/// Reads UTF-8 or UTF-16 with any line ending, separated by commas, semicolons, tabs or bars, with
/// titles above the heading, empty rows, lines that start "# ", a column of notes, and numbers in
/// the local spelling. Every function throws sim::InputError with the file and the line.
class CsvReader {
 public:
  using IsColumn = std::function<bool(const std::string&)>;

  /// The heading is the first row with a name that `is_column` knows, in lower case and with
  /// underscores for spaces. `example` shows a heading, for the message if there is none.
  CsvReader(const std::string& path, const IsColumn& is_column, std::string_view example);

  /// An entry for each named column, whose key is the name.
  [[nodiscard]] const Table& heading() const { return heading_; }
  /// An entry for each cell of the next row that is not empty, with the cell as it was written in
  /// `spelled`. False at the end.
  bool next(Table& row);

 private:
  bool read_cells();
  std::string read_cell();
  [[nodiscard]] std::string place() const;
  [[nodiscard]] std::string plain_number(const std::string& cell) const;

  std::string path_;
  std::string text_;
  char separator_ = ',';
  std::size_t at_ = 0;
  std::size_t line_ = 1;
  std::size_t row_line_ = 1;
  std::vector<std::string> cells_;
  std::vector<std::string> columns_;
  Table heading_;
};

/// One line. A cell that a spreadsheet would run as a formula gets an apostrophe before it.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace rnicsim
