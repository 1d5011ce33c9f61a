// Requests and settings for module `dma`.
#include <algorithm>

#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/dma_parts.h"

namespace rnicsim::rtl::dma {
namespace {

constexpr std::uint32_t kPageBytes = pcie::kRequestBoundary;
constexpr std::uint32_t kLongest = 14 * kPageBytes;  // fits between two refused pages
constexpr std::uint32_t kPlenty = 1U << 22U;
/// Each request has a region of its own, 16 pages long.
constexpr unsigned kRegionBits = 16;
constexpr std::uint64_t kLeastAddressBits = 20;

class DmaGenerator final : public Generator {
 public:
  DmaGenerator(const NicParams& params, const Limits& limits)
      : limits_(limits),
        values_(read_limits(limits)),
        geometry_(module_kit().geometry(params)),
        fixed_(settings_record(pcie::DmaSettings(params.pcie), kPlenty)),
        address_bits_(values_.fit("address_bits", 64)),
        alignment_(values_.limited("address_multiple") ? values_.fit("address_multiple", 1) : 1) {
    fixed_.bus_master = 1;
    const std::uint32_t multiple = limits.length_multiple;
    shortest_ = sim::ceil_div(limits.min_length, multiple) * multiple;
    longest_ = std::min(limits.max_length, kLongest) / multiple * multiple;
    if (shortest_ > longest_) throw sim::InputError("the limits allow no length up to 57344");
    if (address_bits_ < kLeastAddressBits || !std::has_single_bit(alignment_)) {
      throw sim::InputError("address_bits must be 20 or more, and address_multiple a power of two");
    }
  }

  std::vector<Transaction> set_up(sim::Random& random) override { return {new_settings(random)}; }

  Action next(sim::Random& random) override {
    Action action;
    const std::uint32_t choice = random.below(100);
    const bool varies = values_.allows("vary_settings", 1);
    if (varies && (choice < 4 || (settings_.bus_master == 0 && choice < 30))) {
      action.inputs.push_back(new_settings(random));
    } else if (varies && choice < 6 && values_.allows("settings.bus_master", 0)) {
      settings_.bus_master = 0;
      action.inputs.push_back({kSettings, flat::pack(settings_)});
    } else if (choice == 6) {
      add_burst(action, random);
    } else {
      add(action, request(random), random);
      if (choice > 96) action.wait = random.below(200);
    }
    return action;
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    const auto is_request = [](const Transaction& input) { return input.interface == kRequest; };
    if (action.inputs.empty() || !is_request(action.inputs.front())) return {};
    if (std::ranges::count_if(action.inputs, is_request) > 1) {
      auto middle = action.inputs.begin() + std::ssize(action.inputs) / 2;
      while (!is_request(*middle)) --middle;
      return {{{action.inputs.begin(), middle}}, {{middle, action.inputs.end()}}};
    }
    auto shorter = flat::unpack<Request>(action.inputs.front().bytes.data());
    const std::uint32_t length = fit_length(static_cast<std::uint32_t>(shorter.length / 2));
    if (shorter.kind == kAnswer || length == 0 || length >= shorter.length) return {};
    shorter.length = length;
    Action halved = action;
    halved.inputs.front().bytes = flat::pack(shorter);
    if (halved.inputs.size() > 1) halved.inputs.back().bytes.resize(length);
    return {halved};
  }

 private:
  /// Each resource is scarce half of the time, but never too scarce for the largest TLP.
  Transaction new_settings(sim::Random& random) {
    const auto draw = [&](const char* name, std::uint64_t least, std::uint32_t spread,
                          std::uint64_t plenty) {
      const std::uint64_t wanted = random.below(2) == 0 ? plenty : least + random.below(spread);
      return values_.fit(std::string("settings.") + name, wanted);
    };
    Settings& next = settings_ = fixed_;
    if (!values_.allows("vary_settings", 1)) return {kSettings, flat::pack(next)};
    const std::uint64_t tags = geometry_.at("Tags");
    next.ten_bit_tags = tags > pcie::PcieParams::kEightBitTags ? 1 : draw("ten_bit_tags", 0, 2, 0);
    next.max_payload = draw("max_payload", 0, 6, fixed_.max_payload);
    next.max_read_request = draw("max_read_request", 0, 6, fixed_.max_read_request);
    next.tags = draw("tags", 1, 12, tags);
    next.reserved_tags = draw("reserved_tags", 1, 4, 0);
    next.completion_buffer =
        draw("completion_buffer", size_of_code(next.max_read_request) + 64, 1024, kPlenty);
    if (random.below(2) == 0) next.completion_buffer &= ~63ULL;
    next.completion_buffer = values_.fit("settings.completion_buffer", next.completion_buffer);
    next.reserved_bytes = values_.fit("settings.reserved_bytes", 32 * random.below(24));
    next.transmit_buffer = values_.fit(
        "settings.transmit_buffer", random.below(3) == 0 ? 4 * (1 + random.below(100)) : kPlenty);
    next.posted_headers = draw("posted_headers", 1, 6, 0);
    next.posted_data = draw("posted_data", size_of_code(next.max_payload) / 16, 8, 0);
    next.non_posted_headers = draw("non_posted_headers", 1, 6, 0);
    next.completion_headers = draw("completion_headers", 1, 3, 0);
    next.completion_data = draw("completion_data", 4, 3, 0);
    return {kSettings, flat::pack(next)};
  }

  [[nodiscard]] std::uint32_t fit_length(std::uint32_t wanted) const {
    const std::uint32_t multiple = limits_.length_multiple;
    return std::clamp(sim::ceil_div(wanted, multiple) * multiple, shortest_, longest_);
  }

  std::uint32_t length(sim::Random& random, Kind kind) const {
    const std::uint32_t largest =
        size_of_code(kind == kRead ? settings_.max_read_request : settings_.max_payload);
    const std::uint32_t around = random.below(9);
    const std::uint32_t choice = random.below(100);
    if (choice < 20) return random.below(10);
    if (choice < 45) return std::max(limits_.beat_bytes * (1 + random.below(3)) + around, 4U) - 4;
    if (choice < 55) return largest;
    if (choice < 70) return largest * (1 + random.below(2)) + around - 4;
    if (choice < 96) return 1 + random.below(700);
    return 1 + random.below(choice < 99 ? 3 * kPageBytes : kLongest);
  }

  std::uint64_t address(sim::Random& random, std::uint64_t bytes) {
    const std::uint32_t choice = random.below(8);
    std::uint64_t offset = random.below(kPageBytes);
    if (choice < 2) offset &= ~63U;
    if (choice == 2) offset = 0;
    if (choice == 3) offset = kPageBytes - 1 - random.below(70);
    if (choice == 4) offset = (kPageBytes - bytes + random.below(3) - 1) % kPageBytes;
    if (values_.allows("errors", 1) && random.below(8) == 0 && bytes <= kPageBytes) {
      offset += 14 * kPageBytes + (offset + bytes > kPageBytes ? 0 : kPageBytes);
    }
    // Half lie below 4 GiB, and some of those reach beyond it.
    const std::uint32_t shift = random.below(2) == 0 ? 32 : random.below(32);
    const std::uint64_t high = random.next() >> shift >> 28U << 28U | (regions_++ & 0xFFFU)
                                                                          << kRegionBits;
    std::uint64_t address = high | offset;
    if (address_bits_ > 32 && values_.allows("errors", 1) && random.below(200) == 0) {
      address = (1ULL << 32U) - 1 - random.below(200);
    }
    return address & (~0ULL >> (64 - address_bits_)) & ~(alignment_ - 1);
  }

  Request request(sim::Random& random) {
    static constexpr std::array<Kind, 10> kMix{kRead,  kRead,  kRead,  kRead,  kWrite,
                                               kWrite, kWrite, kWrite, kFence, kAnswer};
    const auto kind = static_cast<Kind>(values_.fit("request.kind", kMix.at(random.below(10))));
    Request next{.channel = values_.fit("request.channel",
                                        random.below(random.below(2) == 0 ? 4 : kChannels)),
                 .kind = kind,
                 .function = values_.fit("request.function", random.below(1U << 16U))};
    if (kind == kAnswer) {
      next.address = random.next();
      next.length = 4 * random.below(random.below(2) == 0 ? 3 : 17);
    } else {
      next.length = fit_length(length(random, kind));
      next.address = address(random, next.length);
    }
    return next;
  }

  /// Enough small requests of one kind to fill a channel's queue, or to use up every tag.
  void add_burst(Action& action, sim::Random& random) {
    Request next = request(random);
    const bool spread = next.kind == kRead && random.below(2) == 0;
    const std::uint64_t count = 8 + geometry_.at(spread ? "Tags" : "Depth") * 5 / 4;
    for (std::uint64_t i = 0; i < std::min<std::uint64_t>(count, 1000); ++i) {
      if (next.kind != kAnswer) next.length = fit_length(1 + random.below(spread ? 8 : 300));
      next.address = next.kind == kAnswer ? random.next() : address(random, next.length);
      if (spread) next.channel = values_.fit("request.channel", random.below(kChannels));
      add(action, next, random);
    }
  }

  void add(Action& action, Request next, sim::Random& random) {
    // Ids follow each other in the bits that the reference RTL looks at.
    const std::uint64_t ids =
        std::bit_ceil(geometry_.at("Depth") * kChannels + geometry_.at("Tags"));
    const std::uint32_t rest = values_.limited("request.id") ? 0 : random.below(1U << 16U);
    next.id = values_.fit("request.id", ((rest & ~(ids - 1)) | (ids_++ % ids)) & 0xFFFFU);
    action.inputs.push_back({kRequest, flat::pack(next)});
    if (values_.allows("fetch", 1) || next.length == 0) return;
    if (next.kind != kWrite && next.kind != kAnswer) return;
    Transaction& data = action.inputs.emplace_back(Transaction{kWriteData});
    data.bytes.resize(next.length);
    for (std::uint8_t& byte : data.bytes) byte = static_cast<std::uint8_t>(random.next());
  }

  Limits limits_;
  ValueLimits values_;
  Geometry geometry_;
  Settings fixed_;
  Settings settings_;
  std::uint64_t address_bits_;
  std::uint64_t alignment_;
  std::uint32_t shortest_ = 0;
  std::uint32_t longest_ = 0;
  std::uint64_t ids_ = 0;
  std::uint32_t regions_ = 0;
};

}  // namespace

ValueLimits read_limits(const Limits& limits) {
  std::map<std::string, std::uint64_t> most{{"request.channel", kChannels - 1},
                                            {"request.kind", kAnswer},
                                            {"request.function", 0xFFFF},
                                            {"request.id", 0xFFFF},
                                            {"address_bits", 64},
                                            {"address_multiple", kPageBytes},
                                            {"errors", 1},
                                            {"fetch", 1},
                                            {"vary_settings", 1}};
  for (const flat::Field& field : Settings::kFields) {
    most[std::string("settings.") + field.name] = (1ULL << field.bits) - 1;
  }
  most["settings.max_payload"] = most["settings.max_read_request"] = 5;
  return {limits, most};
}

std::unique_ptr<Generator> make_generator(const NicParams& params, const Limits& limits) {
  return std::make_unique<DmaGenerator>(params, limits);
}

}  // namespace rnicsim::rtl::dma
