// What the bench feeds the MAC's modules.
#include <fmt/format.h>

#include "model/sim/error.h"
#include "rtl-bridge/kits/mac_parts.h"
#include "rtl-bridge/kits/random_frames.h"

namespace rnicsim::rtl::mac {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Words = std::vector<std::string>;

Transaction number_on(std::uint32_t interface, std::uint64_t number, std::uint32_t bytes = 1) {
  return {.interface = interface, .bytes = record_of(number, bytes)};
}

/// Every value if the key is absent.
Words words_of(const Limits& limits, const std::string& key, const Words& known) {
  const auto found = limits.allowed.find(key);
  if (found == limits.allowed.end()) return known;
  Words words;
  for (const std::string& word : found->second) {
    words.push_back(sim::lower_case(word));
    if (std::ranges::count(known, words.back()) != 0) continue;
    throw sim::InputError(fmt::format("the limit {} of the MAC takes {}, not '{}'", key,
                                      fmt::join(known, ", "), word));
  }
  return words;
}

bool has(const Words& words, const char* word) { return std::ranges::count(words, word) != 0; }

class MacGenerator : public Generator {
 public:
  MacGenerator(const MacParams& params, const Allowed& allowed)
      : params_(params), allowed_(allowed) {}

  /// The registers as they are after a reset, at the NIC's settings, or at random.
  std::vector<Transaction> set_up(sim::Random& random) final {
    const std::uint32_t style = allowed_.random_settings ? random.below(8) : 1;
    std::vector<RegisterWrite> writes;
    if (style != 0) writes = style == 1 ? register_writes(params_) : random_writes(random);
    xoff_ = kResetXoff;
    xon_ = kResetXon;
    std::vector<Transaction> inputs;
    for (const RegisterWrite& write : writes) {
      if (write.address == MacWrite::kXoff) xoff_ = static_cast<std::uint32_t>(write.data);
      if (write.address == MacWrite::kXon) xon_ = static_cast<std::uint32_t>(write.data);
      inputs.push_back(number_on(kRegisters, write.bits(), RegisterWrite::kBytes));
    }
    return inputs;
  }

 protected:
  [[nodiscard]] const Allowed& allowed() const { return allowed_; }

  /// Near the shortest frame, or where the frame or its FCS ends near the end of a beat.
  std::uint32_t length(sim::Random& random) const {
    const std::uint32_t style = random.below(16);
    if (style < 3) return allowed_.length(1 + random.below(70));
    if (style < 6) return allowed_.length(56 + random.below(12));
    if (style == 6) return allowed_.length(one_in(random, 8) ? 9216 : random.below(4300));
    const std::uint32_t beats = sim::ceil_div(64U, allowed_.beat_bytes) + random.below(4);
    if (style < 12) return allowed_.length(beats * allowed_.beat_bytes + random.below(8) - 5);
    return allowed_.length(60 + random.below(260));
  }

  /// Not a MAC control frame, though often nearly one.
  static Bytes data_frame(sim::Random& random, std::uint32_t length) {
    Bytes frame = random_bytes(random, length);
    if (length >= 16 && (one_in(random, 8) || protocol::is_mac_control(frame))) {
      protocol::store_be16(&frame[12], protocol::kEtherTypeMacControl ^ 1U << random.below(16));
      protocol::store_be16(&frame[14], 0x0101);
    }
    if (length < 16 && protocol::is_mac_control(frame)) frame[13] = 0;

    return frame;
  }

  std::uint32_t priorities(sim::Random& random) const {
    if (!allowed_.pfc) return 1;
    return one_in(random, 2) ? 1U << random.below(8) : random.below(256);
  }

  /// Of a receive buffer: mostly at one of the thresholds, or just beside it.
  std::uint32_t level(sim::Random& random) const {
    const std::array levels{0U, xon_, xon_ + 1, xoff_ - 1, xoff_, random.below(2 * xoff_)};
    return levels.at(random.below(levels.size()));
  }

 private:
  std::vector<RegisterWrite> random_writes(sim::Random& random) const {
    const auto mask = [&] { return one_in(random, 2) ? 0xFF : random.below(256); };
    const std::uint32_t xon = random.below(1U << (4 + random.below(25)));
    const bool global = allowed_.global && (!allowed_.pfc || one_in(random, 4));
    std::vector<RegisterWrite> writes{
        {kSource, random.next() >> 16U},
        {MacWrite::kQuanta, 1 + random.below(0xFFFF)},
        {MacWrite::kRefresh, 40 + random.below(400)},
        {MacWrite::kGlobal, global ? 1U : 0},
        {MacWrite::kObey, mask() | (one_in(random, 4) ? 0 : MacWrite::kObeyGlobal)},
        {MacWrite::kLossless, mask()},
        {MacWrite::kXon, xon},
        {MacWrite::kXoff, xon + 2 + random.below(xon + 1)},
        {MacWrite::kStorm, one_in(random, 2) ? 0 : 1 + random.below(200)}};
    const bool equal = one_in(random, 3);
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      const std::uint32_t weight = equal ? 10 : 1 + random.below(EtsArbiter::kMostWeight);
      writes.push_back({static_cast<std::uint8_t>(MacWrite::kCost0 + priority),
                        one_in(random, 4) ? 0 : EtsArbiter::cost_of(weight)});
    }
    // In any order, and now and then with one left as the reset made it.
    for (std::size_t i = writes.size(); i > 1; --i) {
      std::swap(writes[i - 1], writes[random.below(static_cast<std::uint32_t>(i))]);
    }
    if (writes.back().address != MacWrite::kXoff && writes.back().address != MacWrite::kXon)
      writes.pop_back();
    return writes;
  }

  MacParams params_;
  Allowed allowed_;
  std::uint32_t xoff_ = kResetXoff;
  std::uint32_t xon_ = kResetXon;
};

class TxGenerator final : public MacGenerator {
 public:
  using MacGenerator::MacGenerator;

  Action next(sim::Random& random) override {
    if ((allowed().pfc || allowed().global) && one_in(random, 8)) {
      return {.inputs = {number_on(tx::kPauseRequest, priorities(random))},
              .wait = one_in(random, 4) ? random.below(300) : 0};
    }
    return {.inputs = {{tx::kIn, data_frame(random, length(random)),
                        allowed().marked && one_in(random, 10)}}};
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    const Transaction& input = action.inputs.front();
    if (input.interface != tx::kIn) return {};
    const auto size = static_cast<std::uint32_t>(input.bytes.size());
    std::vector<Action> forms;
    for (const std::uint32_t wanted : {1U, size / 2, size - std::min(size, 64U), size - 1, size}) {
      const Bytes zeros(allowed().length(wanted));
      if (zeros.size() < size || (zeros.size() == size && zeros != input.bytes)) {
        forms.push_back({.inputs = {{tx::kIn, zeros, input.bad}}});
      }
    }
    return forms;
  }
};

class RxGenerator final : public MacGenerator {
 public:
  using MacGenerator::MacGenerator;

  Action next(sim::Random& random) override {
    if (one_in(random, 40)) return {.inputs = {number_on(rx::kLinkDown, 1)}};
    const bool control = (allowed().pfc || allowed().global) && one_in(random, 3);
    Bytes frame = control ? control_frame(random) : data_frame(random, length(random));
    const std::size_t size = frame.size();
    frame.resize(size + protocol::kFcsBytes);
    protocol::store_le32(&frame[size], protocol::compute_fcs({frame.data(), size}));
    if (allowed().bad_fcs && one_in(random, 10)) {
      frame[random.below(static_cast<std::uint32_t>(frame.size()))] ^= 1U << random.below(8);
    }
    if (allowed().shortest == 1 && one_in(random, 60)) frame.resize(1 + random.below(5));
    return {.inputs = {{rx::kIn, std::move(frame), allowed().marked && one_in(random, 14)}},
            .wait = control && one_in(random, 4) ? random.below(300) : 0};
  }

 private:
  static std::uint16_t quanta(sim::Random& random) {
    const std::uint32_t style = random.below(16);
    if (style < 4) return 0;
    if (style == 4) return 1U << random.below(10);
    return static_cast<std::uint16_t>(random.below(style < 10 ? 8 : 300));
  }

  Bytes control_frame(sim::Random& random) const {
    protocol::PauseRequest request{.priorities = static_cast<std::uint8_t>(priorities(random))};
    for (std::uint16_t& time : request.quanta) time = quanta(random);
    const protocol::MacAddress source{2, 0, 0, 0, 0, static_cast<std::uint8_t>(random.next())};
    Bytes frame(protocol::kPauseFrameBytes);
    if (allowed().global && (!allowed().pfc || one_in(random, 4))) {
      protocol::build_pause_frame(source, quanta(random), frame.data());
    } else {
      protocol::build_pfc_frame(source, request, frame.data());
    }
    if (allowed().other_control && one_in(random, 8)) frame[15] ^= 1U << random.below(8);
    if (one_in(random, 5)) frame.resize(length(random));
    return frame;
  }
};

class ArbiterGenerator final : public MacGenerator {
 public:
  using MacGenerator::MacGenerator;

  Action next(sim::Random& random) override {
    const std::uint32_t style = random.below(32);
    if (style == 0) return {.inputs = {number_on(arbiter::kLinkDown, 1)}};
    if (style < 4) return {.inputs = {number_on(arbiter::kPaused, random.below(256))}};
    if (style < 14) return change_level(random);
    Action action;
    for (std::uint32_t count = 1 + random.below(6); count > 0; --count) {
      const std::uint32_t size = one_in(random, 2) ? 60 : std::max(60U, length(random));
      const Descriptor descriptor{one_in(random, 5), size + protocol::kFcsBytes};
      action.inputs.push_back(
          number_on(arbiter::kQueue0 + random.below(8), descriptor.bits(), Descriptor::kBytes));
    }
    return action;
  }

 private:
  Action change_level(sim::Random& random) {
    if (one_in(random, 8)) levels_ = {};
    levels_.at(random.below(8)) = level(random);
    for (std::uint32_t& bytes : levels_) {
      if (bytes != 0 && one_in(random, 4)) bytes = level(random);
    }
    return {.inputs = {{arbiter::kLevels, record_of(levels_)}},
            .wait = one_in(random, 3) ? random.below(100) : 0};
  }

  Levels levels_{};
};

/// Lets every level fall back to zero in the end, so that a test can finish.
class Releaser final : public Environment {
 public:
  Releaser(Module module, sim::Random random) : module_(module), random_(random) {}

  void see(const Transaction& seen, std::vector<Reply>& replies) override {
    const std::uint32_t last_level = module_ == Module::kArbiter ? arbiter::kLevels : 1U;
    if (seen.interface == kRegisters || seen.interface > last_level) return;
    const Bytes zeros(seen.bytes.size());
    bool& falling = falling_.at(seen.interface);
    if (std::exchange(falling, seen.bytes != zeros) || !falling) return;
    replies.push_back({{seen.interface, zeros}, delay(seen.interface)});
  }

 private:
  sim::Cycle delay(std::uint32_t interface) {
    const bool pauses = module_ == Module::kTx || interface == arbiter::kLevels;

    return random_.below(pauses && one_in(random_, 2) ? 800 : 40);
  }

  Module module_;
  sim::Random random_;
  std::array<bool, arbiter::kLevels + 1> falling_{};
};

}  // namespace

Allowed::Allowed(const Limits& limits)
    : beat_bytes(limits.beat_bytes),
      multiple(std::max(limits.length_multiple, 1U)),
      shortest(sim::ceil_div(std::max(limits.min_length, 1U), multiple) * multiple),
      longest(std::min(limits.max_length, MacParams::kJumboBytes) / multiple * multiple) {
  if (shortest > longest) throw sim::InputError("the limits leave no length for a frame");
  for (const auto& [key, values] : limits.allowed) {
    if (key == "frames" || key == "pause" || key == "settings") continue;
    throw sim::InputError("the MAC has the limits frames, pause and settings, but not " + key);
  }
  const Words frames = words_of(limits, "frames", {"good", "marked", "bad-fcs", "other-control"});
  const Words pause = words_of(limits, "pause", {"pfc", "global", "none"});
  marked = has(frames, "marked");
  bad_fcs = has(frames, "bad-fcs");
  other_control = has(frames, "other-control");
  pfc = has(pause, "pfc");
  global = has(pause, "global");
  random_settings = has(words_of(limits, "settings", {"random", "fixed"}), "random");
}

std::uint32_t Allowed::length(std::uint32_t wanted) const {
  return std::clamp(wanted / multiple * multiple, shortest, longest);
}

std::unique_ptr<Generator> make_generator(Module module, const MacParams& params,
                                          const Allowed& allowed) {
  if (module == Module::kTx) return std::make_unique<TxGenerator>(params, allowed);
  if (module == Module::kRx) return std::make_unique<RxGenerator>(params, allowed);
  return std::make_unique<ArbiterGenerator>(params, allowed);
}

std::unique_ptr<Environment> make_environment(Module module, sim::Random random) {
  return std::make_unique<Releaser>(module, random);
}

}  // namespace rnicsim::rtl::mac
