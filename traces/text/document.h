// A TOML file as flat lists of keys, so that nothing else needs to know the parser.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/sim/error.h"

namespace rnicsim {

/// The newest `format` of TOML files that this version reads.
inline constexpr std::int64_t kFileFormat = 1;

struct Entry {
  enum class Kind : std::uint8_t { kText, kNumber, kBoolean, kList, kFlag };

  std::string key;  ///< dotted and in lower case, however the file nests or spells it
  std::string text;
  Kind kind = Kind::kText;
  std::string place;               ///< "file:line", or the flag on the command line
  std::vector<std::string> items;  ///< of a list
  std::string spelled;             ///< the key in the letter case of the file

  /// Throws the InputError that names the place, the key and `cause`.
  [[noreturn]] void refuse(std::string_view cause) const;
  /// Throws the InputError that names the nearest of `known`.
  [[noreturn]] void refuse_key(const std::vector<std::string>& known) const;
  /// The value, which must have been written in quotes.
  [[nodiscard]] const std::string& quoted() const;

  /// The value, which must not be a list.
  [[nodiscard]] const std::string& single() const;
  /// The items of a list, or the one value.
  [[nodiscard]] std::vector<std::string> values() const;

  /// What `parse` makes of `value`. An InputError from it gains the place and the key.
  template <class Parse>
  auto read(Parse parse, const std::string& value) const {
    try {
      return parse(value);
    } catch (const sim::InputError& error) {
      refuse(error.what());
    }
  }
};

struct Table {
  std::string place;
  std::vector<Entry> entries;  ///< in the order of the file

  /// Null if the key is absent.
  [[nodiscard]] const Entry* find(std::string_view key) const;
};

struct Document {
  std::string name;
  Table top;                                        ///< everything but `format` and the lists
  std::map<std::string, std::vector<Table>> lists;  ///< the [[name]] tables, for every known name
};

/// Throws InputError for broken TOML, a newer format, a key given twice, a [[table]] that is not in
/// `lists`, or a value that is not a string, number, boolean or list. `name` stands for the file in
/// messages.
Document parse_document(std::string_view text, const std::string& name,
                        const std::vector<std::string>& lists);

/// Throws InputError if `path` is missing, unreadable, a directory, or too large.
std::string read_file(const std::string& path, std::size_t most_bytes);
/// The same for a TOML file, which must be UTF-8 text.
std::string read_text_file(const std::string& path);

}  // namespace rnicsim
