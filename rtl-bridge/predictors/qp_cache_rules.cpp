// What any cache must do, whatever its geometry and policy: answer each read with a value that the
// line had while the read was open, and write back only values that were written, in their order.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>

#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/qp_cache_edge.h"

namespace rnicsim::rtl {
namespace cache {
namespace {

using Data = std::span<const std::uint8_t>;

std::size_t hash(Data data) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data.data()), data.size()});
}

std::string line_name(std::uint64_t key) {
  return fmt::format("line {:#x} of function {}", key & UINT32_MAX, key >> 32U);
}

/// The first word in which they differ.
Difference difference(Data expected, Data actual, const std::string& why) {
  const std::size_t word = (std::ranges::mismatch(expected, actual).in1 - expected.begin()) / 8;
  const auto value = [word](Data data) {
    std::uint64_t bits = 0;
    if (8 * word < data.size()) std::memcpy(&bits, &data[8 * word], sizeof bits);
    return bits;
  };
  return {fmt::format("data{}", word), fmt::format("{:#x} ({})", value(expected), why),
          fmt::format("{:#x}", value(actual))};
}

class CachePredictor final : public Predictor {
 public:
  explicit CachePredictor(std::uint32_t line_bytes) : codec_(line_bytes) {}

  void input(const Transaction& taken, Expected& /*expected*/) override {
    if (taken.interface == kRequest) request(codec_.unpack(taken));
    if (taken.interface == kFill) fill(codec_.unpack(taken));
  }

  std::optional<Difference> judge(const Transaction& output, Expected& /*expected*/) override {
    const Fields fields = codec_.unpack(output);
    if (output.interface == kResponse) return response(fields);
    if (fields.write) return write_back(fields);
    fills_[fields.tag].push_back(fields.key());
    return {};
  }

  [[nodiscard]] std::string owed() const override {
    for (std::size_t tag = 0; tag < kTags; ++tag) {
      if (reads_[tag].empty()) continue;
      return fmt::format("a response with tag {} to the read of {}", tag,
                         line_name(reads_[tag].front().key));
    }
    return {};
  }

 private:
  struct Line {
    /// A hash of each value that it has had. The first is memory's, known once that is read.
    std::vector<std::optional<std::size_t>> values{std::nullopt};
    std::vector<std::uint8_t> latest;
    std::size_t in_memory = 0;  // the value last written back
    std::uint32_t holds = 0;
    std::uint32_t refusals = 0;
  };
  struct Read {
    std::uint64_t key = 0;
    std::size_t value = 0;  // the line's, when the read was taken
    std::uint32_t refusals = 0;
  };

  static std::size_t find(const Line& line, std::size_t from, Data data) {
    const auto first = line.values.begin();
    return std::find(first + static_cast<std::ptrdiff_t>(from), line.values.end(), hash(data)) -
           first;
  }

  void request(const Fields& fields) {
    Line& line = lines_[fields.key()];
    const bool releases = fields.kind == Kind::kRelease && line.holds != 0;
    if (releases) --line.holds;
    if (fields.kind == Kind::kHold) ++line.holds;
    if (fields.write && (fields.accesses() || releases)) {
      line.values.emplace_back(hash(fields.data));
      line.latest.assign(fields.data.begin(), fields.data.end());
    } else if (fields.accesses()) {
      reads_[fields.tag].push_back({fields.key(), line.values.size() - 1, line.refusals});
    }
  }

  void fill(const Fields& fields) {
    std::deque<std::uint64_t>& asked = fills_[fields.tag];
    if (asked.empty()) return;
    Line& line = lines_[asked.front()];
    asked.pop_front();
    if (fields.error) {
      ++line.refusals;
    } else if (!line.values.front()) {
      line.values.front() = hash(fields.data);
      if (line.latest.empty()) line.latest.assign(fields.data.begin(), fields.data.end());
    }
  }

  std::optional<Difference> response(const Fields& fields) {
    std::deque<Read>& open = reads_[fields.tag];
    if (open.empty()) return Difference{"tag", "that of an open read", std::to_string(fields.tag)};
    const Read& read = open.front();
    const Line& line = lines_.at(read.key);
    if (fields.error) {
      if (line.refusals == read.refusals) return Difference{"error", "0", "1"};
    } else if (line.latest.empty()) {
      return Difference{"error", "no data before memory has given " + line_name(read.key), "0"};
    } else if (find(line, read.value, fields.data) == line.values.size()) {
      return difference(line.latest, fields.data, "the latest value of " + line_name(read.key));
    }
    open.pop_front();
    return {};
  }

  std::optional<Difference> write_back(const Fields& fields) {
    const auto found = lines_.find(fields.key());
    if (found == lines_.end() || found->second.latest.empty()) {
      return Difference{"index", "a line that the cache has had", line_name(fields.key())};
    }
    Line& line = found->second;
    const std::size_t value = find(line, line.in_memory, fields.data);
    if (value == line.values.size()) {
      return difference(line.latest, fields.data, "the latest value of " + line_name(fields.key()));
    }
    line.in_memory = value;
    return {};
  }

  Codec codec_;
  std::unordered_map<std::uint64_t, Line> lines_;
  std::array<std::deque<Read>, kTags> reads_;  // those of one tag are answered in order
  std::unordered_map<std::uint16_t, std::deque<std::uint64_t>> fills_;
};

}  // namespace
}  // namespace cache

std::vector<ModuleRules> qp_cache_rules() {
  return {{.name = "qp_cache",
           .block = "qp_cache",
           .geometry = {{"Entries", 1024},
                        {"Ways", 8},
                        {"LineBits", 2560},
                        {"Fifo", 0},
                        {"Blocking", 0},
                        {"Misses", 16},
                        {"Transfers", 64},
                        {"Holders", 41}},
           .edge = cache::edge,
           .predictor = [](const Geometry& geometry) -> std::unique_ptr<Predictor> {
             return std::make_unique<cache::CachePredictor>(geometry.at("LineBits") / 8);
           }}};
}

}  // namespace rnicsim::rtl
