#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <sstream>

#include "model/sim/error.h"
#include "rtl-bridge/bench/transaction_file.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using sim::InputError;

constexpr std::uint64_t kLatestCycle = 1ULL << 40U;

/// Words, of which those with "=" are settings. Each is used once, and none may be left over.
class Words {
 public:
  explicit Words(std::string_view text) {
    std::istringstream stream{std::string(text)};
    for (std::string word; stream >> word;) {
      if (!words_.empty() && (word.front() == '=' || words_.back().back() == '=')) {
        words_.back() += word;
      } else {
        words_.push_back(std::move(word));
      }
    }
  }

  std::string next() {
    if (words_.empty()) return "";
    std::string word = std::move(words_.front());
    words_.erase(words_.begin());
    return word;
  }

  std::optional<std::string> text(const std::string& key) {
    known_.push_back(key);
    const std::string start = key + "=";
    const auto found = std::ranges::find_if(
        words_, [&](const std::string& word) { return word.starts_with(start); });
    if (found == words_.end()) return {};
    std::string value = found->substr(start.size());
    words_.erase(found);
    return value;
  }

  std::uint64_t number(const std::string& key, sim::ParamSet::Range range, std::uint64_t absent) {
    const std::optional<std::string> value = text(key);
    try {
      return value ? parse_count(*value, range) : absent;
    } catch (const InputError& error) {
      throw InputError(key + ": " + error.what());
    }
  }

  void finish() const {
    if (words_.empty()) return;
    throw InputError(fmt::format("'{:.40}' is unknown or repeated{}{}", words_.front(),
                                 known_.empty() ? "" : "; here there are ",
                                 fmt::join(known_, ", ")));
  }

 private:
  std::vector<std::string> words_;
  std::vector<std::string> known_;
};

std::vector<std::uint8_t> packet_of(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char letter) { return letter == ' ' || letter == '\t'; });
  if (digits.empty() || digits.size() % 2 != 0 || digits.size() / 2 > kLongestPacket) {
    throw InputError(fmt::format("a packet is 1 to {} bytes of two hex digits", kLongestPacket));
  }
  std::vector<std::uint8_t> bytes(digits.size() / 2);
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const char* pair = &digits[2 * index];
    if (std::from_chars(pair, pair + 2, bytes[index], 16).ptr != pair + 2) {
      throw InputError(fmt::format("byte {} is not two hex digits", index));
    }
  }
  return bytes;
}

std::vector<std::uint8_t> record_of(std::string_view text, const ItemLayout& layout) {
  Words words(text);
  std::vector<std::uint8_t> bytes(layout.bytes());
  for (const BitField& field : layout.fields) {
    field.set(bytes.data(),
              words.number(sim::lower_case(field.name), {0, ~0ULL >> (64 - field.bits)}, 0));
  }
  words.finish();
  return bytes;
}

class Reader {
 public:
  Reader(std::string_view module, const Edge& edge) : module_(module), edge_(edge) {}

  /// `line` is in lower case and not empty.
  void read(std::string_view line) {
    const std::size_t colon = line.find(':');
    Words words(line.substr(0, colon));
    if (ended_) throw InputError("nothing may follow 'end'");
    if (++lines_ <= 2) return read_opening(words);
    const std::string keyword = words.next();
    if (keyword == "in" || keyword == "out") {
      if (colon == std::string_view::npos) throw InputError("':' and the contents must follow");
      read_transaction(keyword == "in", words, line.substr(colon + 1));
    } else if (colon != std::string_view::npos) {
      throw InputError("only 'in' and 'out' have a ':'");
    } else {
      read_structure(keyword, words);
    }
    words.finish();
  }

  [[nodiscard]] bool ended() const { return ended_; }

  TransactionFile file;

 private:
  void read_opening(Words& words) const {
    if (lines_ == 1) {
      const std::optional<std::string> format = words.text("format");
      if (!format)
        throw InputError("this is neither a capture nor a file that starts with 'format = 1'");
      if (*format != "1") throw InputError("this version reads format 1, not " + *format);
    } else {
      const std::optional<std::string> module = words.text("module");
      if (!module) throw InputError("'module = NAME' must follow the format");
      if (*module != module_) {
        throw InputError(fmt::format("these are transactions of {}, not of {}", *module, module_));
      }
    }
    words.finish();
  }

  void read_structure(const std::string& keyword, Words& words) {
    if (keyword == "episode") {
      if (!file.logged.empty()) throw InputError("a log has no episodes");
      file.saved.episodes.push_back(
          {.seed = words.number("seed", {0, UINT64_MAX}, 0),
           .paces = std::vector<Pace>(edge_.interfaces.size()),
           .reset_at = words.number("reset_at", {1, kLatestCycle}, sim::kNever)});
    } else if (keyword == "pace") {
      Pace& pace = episode().paces[interface_named(words.next())];
      pace.stall = words.number("stall", {0, Pace::kMostPercent}, pace.stall);
      pace.hold = words.number("hold", {0, Pace::kMostPercent}, pace.hold);
      pace.depth = words.number("depth", {1, 256}, pace.depth);
    } else if (keyword == "action") {
      episode().actions.push_back({.wait = words.number("wait", {0, kLatestCycle}, 0)});
    } else if (keyword == "end") {
      ended_ = true;
    } else {
      throw InputError(
          fmt::format("'{:.40}' is not one of episode, pace, action, in, out, end", keyword));
    }
  }

  void read_transaction(bool input, Words& words, std::string_view contents) {
    Transaction transaction{.interface = interface_named(words.next())};
    const Interface& interface = edge_.interfaces[transaction.interface];
    if (input != (interface.direction == Interface::Direction::kInput)) {
      throw InputError(fmt::format("{} is an {}", interface.name, input ? "output" : "input"));
    }
    const bool packet = interface.kind == Interface::Kind::kPackets;
    transaction.bytes = packet ? packet_of(contents) : record_of(contents, interface.layout);
    transaction.bad = packet && words.number("tuser", {0, 1}, 0) != 0;
    transaction.first = words.number("first", {0, kLatestCycle}, 0);
    if (file.saved.episodes.empty()) {
      transaction.last = words.number("last", {transaction.first, kLatestCycle}, transaction.first);
      file.logged[words.text("at").value_or("")].push_back(std::move(transaction));
      return;
    }
    if (!input) throw InputError("an episode has only inputs");
    (episode().actions.empty() ? episode().set_up : episode().actions.back().inputs)
        .push_back(std::move(transaction));
  }

  Episode& episode() {
    if (file.saved.episodes.empty()) throw InputError("an 'episode' line must come first");
    return file.saved.episodes.back();
  }

  [[nodiscard]] std::uint32_t interface_named(const std::string& name) const {
    std::vector<std::string> names;
    for (const Interface& interface : edge_.interfaces) {
      if (sim::lower_case(interface.name) == name) return names.size();
      names.push_back(interface.name);
    }
    throw InputError(fmt::format("{} has no interface '{:.40}', only {}", module_, name,
                                 fmt::join(names, ", ")));
  }

  std::string_view module_;
  const Edge& edge_;
  std::uint64_t lines_ = 0;
  bool ended_ = false;
};

}  // namespace

TransactionFile read_transactions(const std::string& path, std::string_view module,
                                  const Edge& edge) {
  std::ifstream stream(path, std::ios::binary);
  Reader reader(module, edge);
  std::uint64_t number = 0;
  for (std::string line; std::getline(stream, line);) {
    if (++number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line = plain(line.substr(0, line.find_first_of("#\r")));
    try {
      if (!line.empty()) reader.read(line);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  if (!stream.eof()) throw InputError("cannot read '" + path + "': " + std::strerror(errno));
  if (!reader.ended()) throw InputError(path + ": it has no 'end' line, so it may be cut short");
  return std::move(reader.file);
}

}  // namespace rnicsim::rtl
