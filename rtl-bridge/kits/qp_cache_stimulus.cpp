// Requests that crowd a few sets of a cache, and the memory behind it.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "model/sim/error.h"
#include "rtl-bridge/kits/qp_cache_parts.h"
#include "traces/text/units.h"

namespace rnicsim::rtl::cache {
namespace {

RequestLimits::Range range_in(const std::vector<std::string>& words, RequestLimits::Range all) {
  if (words.size() != 1) throw sim::InputError("give one number or one range");
  const std::string& text = words.front();
  const std::size_t dots = text.find("..");
  const std::uint64_t least = parse_count(text.substr(0, dots), {all.least, all.most});
  const std::uint64_t most =
      dots == std::string::npos ? least : parse_count(text.substr(dots + 2), {least, all.most});
  return {static_cast<std::uint32_t>(least), static_cast<std::uint32_t>(most)};
}

unsigned kinds_in(const std::vector<std::string>& words) {
  unsigned kinds = 0;
  for (const std::string& word : words) {
    const std::string kind = plain(word);
    // A hold is of no use without its release.
    const unsigned bits = kind == "access"     ? 0b1
                          : kind == "prefetch" ? 0b10
                          : kind == "hold"     ? 0b1100
                                               : 0;
    if (bits == 0) throw sim::InputError("'" + word + "' is not one of access, prefetch, hold");
    kinds |= bits;
  }
  if ((kinds & 1U) == 0) throw sim::InputError("\"access\" must be among them");
  return kinds;
}

class Requests final : public Generator {
 public:
  Requests(const CacheParams& params, const Limits& limits)
      : params_(params), limits_(limits), codec_(line_bytes(params)) {}

  Action next(sim::Random& random) override {
    if (crowded_.empty() || random.below(60) == 0) {
      crowded_ = {random.below(1U << 24U), random.below(1U << 24U), random.below(4)};
    }
    base_ = crowded_[random.below(3)];
    Action action;
    const std::uint32_t choice = random.below(40);
    if (choice == 0) {
      flood(random, action);
    } else if (choice < 8 && limits_.allows(Kind::kHold)) {
      hold_and_evict(random, action);
    } else if (choice < 16) {
      const Fields line = any_line(random);
      for (std::uint32_t left = 2 + random.below(5); left > 0; --left)
        any_request(random, line, action);
    } else {
      for (std::uint32_t left = 1 + random.below(8); left > 0; --left)
        any_request(random, any_line(random), action);
    }
    if (random.below(8) == 0) action.wait = random.below(100);
    return action;
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    std::vector<Action> forms;
    for (std::size_t i = 0; action.inputs.size() > 1 && i < action.inputs.size(); ++i) {
      // A hold must keep its release, or held lines would pile up.
      const bool holds = std::ranges::any_of(action.inputs, [&](const Transaction& input) {
        return codec_.unpack(input).kind == Kind::kHold;
      });
      if (holds && codec_.unpack(action.inputs[i]).kind == Kind::kRelease) continue;
      forms.push_back(action);
      forms.back().inputs.erase(forms.back().inputs.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return forms;
  }

 private:
  /// The `nth` line of the crowded set.
  [[nodiscard]] Fields line_of_set(std::uint32_t nth, std::uint16_t function = 0) const {
    return {.function = function, .index = (base_ + nth * params_.sets() - function) & 0xFFFFFFU};
  }

  Fields any_line(sim::Random& random) const {
    const std::uint32_t choice = random.below(16);
    if (choice == 0) return line_of_set(random.below(2), kUnreliableFunction);
    if (choice > 2) return line_of_set(random.below(params_.ways_in_set() * 3 / 2 + 2));
    // A near twin of a line in use: every bit of a tag must count.
    Fields twin = line_of_set(0, choice == 1 ? 1U << random.below(16) : 0);
    twin.index =
        choice == 1 && random.below(2) == 0 ? twin.index : base_ ^ (choice - 1) << random.below(24);
    return twin;
  }

  void add(sim::Random& random, Kind kind, bool write, Fields fields, Action& action) {
    std::vector<std::uint8_t> data(std::min(codec_.line_bytes(), limits_.data_bits / 8));
    for (std::size_t at = 0; at < data.size(); at += 8) {
      const std::uint64_t word = random.next();
      std::memcpy(&data[at], &word, std::min<std::size_t>(8, data.size() - at));
    }
    if (random.below(24) != 0) tag_ = (tag_ + 1) % kTags;
    fields.kind = kind;
    fields.write = write;
    fields.tag = static_cast<std::uint16_t>(limits_.tag.fit(tag_));
    fields.function = static_cast<std::uint16_t>(limits_.function.fit(fields.function));
    fields.index = limits_.index.fit(fields.index);
    fields.data = data;
    action.inputs.push_back(codec_.pack(kRequest, fields));
  }

  void any_request(sim::Random& random, const Fields& line, Action& action) {
    const std::uint32_t choice = random.below(16);
    const Kind kind = choice < 2 ? Kind::kPrefetch : choice == 2 ? Kind::kRelease : Kind::kAccess;
    add(random, limits_.allows(kind) ? kind : Kind::kAccess, random.below(3) == 0, line, action);
  }

  void hold_and_evict(sim::Random& random, Action& action) {
    constexpr std::uint32_t kFewestHolders = 10;
    std::vector<Fields> held;
    for (std::uint32_t left = 1 + random.below(kFewestHolders); left > 0; --left) {
      held.push_back(!held.empty() && random.below(3) == 0 ? held.back() : any_line(random));
      add(random, Kind::kHold, random.below(8) == 0, held.back(), action);
    }
    for (std::uint32_t left = random.below(3 * params_.ways_in_set()); left > 0; --left) {
      any_request(random, any_line(random), action);
    }
    for (const Fields& line : held) {
      add(random, Kind::kRelease, random.below(2) == 0, line, action);
      if (random.below(3) == 0) any_request(random, line, action);
    }
  }

  /// More misses than the queue of transfers holds.
  void flood(sim::Random& random, Action& action) {
    const std::uint32_t writes_in_four = random.below(5);
    for (std::uint32_t nth = 0; nth < params_.transfers() * 3 / 2; ++nth) {
      const bool prefetch = limits_.allows(Kind::kPrefetch) && random.below(4) == 0;
      add(random, prefetch ? Kind::kPrefetch : Kind::kAccess, random.below(4) < writes_in_four,
          line_of_set(nth), action);
    }
  }

  CacheParams params_;
  RequestLimits limits_;
  Codec codec_;
  std::vector<std::uint32_t> crowded_;
  std::uint32_t base_ = 0;
  std::uint32_t tag_ = 0;
};

/// Acts on each transfer at once. Answers come in any order, but for those of one tag.
class Memory final : public Environment {
 public:
  Memory(const CacheParams& params, sim::Random random)
      : codec_(line_bytes(params)), random_(random) {}

  void see(const Transaction& transaction, std::vector<Reply>& replies) override {
    if (transaction.interface != kMemory) return;
    const Fields asked = codec_.unpack(transaction);
    std::vector<std::uint8_t>& line = lines_[asked.key()];
    if (asked.write) line.assign(asked.data.begin(), asked.data.end());
    // One byte, so that it fits a cache of any width.
    if (line.empty()) line = {static_cast<std::uint8_t>(sim::mix(asked.key()) | 1U)};
    Fields answer{.tag = asked.tag};
    if (!asked.write) {
      answer.data = line;
      answer.error = asked.function == kUnreliableFunction && random_.below(2) == 0;
    }
    replies.push_back(
        {codec_.pack(asked.write ? kWritten : kFill, answer), delay(asked.tag, transaction.last)});
  }

 private:
  sim::Cycle delay(std::uint16_t tag, sim::Cycle now) {
    constexpr std::array<std::uint32_t, 4> kLatencies{1, 8, 40, 300};
    if (random_.below(64) == 0) latency_ = kLatencies[random_.below(4)];
    sim::Cycle& due = due_[tag];
    due = std::max(due + 1, now + latency_ / 2 + random_.below(latency_));
    return due - now;
  }

  Codec codec_;
  sim::Random random_;
  std::uint32_t latency_ = 40;
  std::unordered_map<std::uint64_t, std::vector<std::uint8_t>> lines_;
  std::unordered_map<std::uint16_t, sim::Cycle> due_;
};

}  // namespace

RequestLimits::RequestLimits(const Limits& limits) {
  for (const auto& [key, words] : limits.allowed) {
    try {
      read(key, words);
    } catch (const sim::InputError& error) {
      throw sim::InputError(fmt::format("limit '{}': {}", key, error.what()));
    }
  }
}

void RequestLimits::read(const std::string& key, const std::vector<std::string>& words) {
  const std::string field = key.starts_with("request.") ? key.substr(key.find('.') + 1) : key;
  if (field == "kind") {
    kinds_ = kinds_in(words);
  } else if (field == "data_bits") {
    data_bits = range_in(words, {8, UINT32_MAX}).most;
  } else if (field == "tag" || field == "function" || field == "index") {
    Range& range = field == "tag" ? tag : field == "index" ? index : function;
    range = range_in(words, range);
  } else {
    throw sim::InputError("a cache has the limits kind, tag, function, index and data_bits");
  }
}

std::unique_ptr<Generator> make_generator(const CacheParams& params, const Limits& limits) {
  return std::make_unique<Requests>(params, limits);
}

std::unique_ptr<Environment> make_memory(const CacheParams& params, sim::Random random) {
  return std::make_unique<Memory>(params, random);
}

}  // namespace rnicsim::rtl::cache
