#include "rtl-bridge/bench/test_case.h"

#include <algorithm>
#include <array>

namespace rnicsim::rtl {
namespace {

constexpr std::uint32_t kPaces = 4;
constexpr std::uint32_t kActionsBeforeReset = 12;

template <std::size_t kCount>
std::uint32_t one_of(const std::array<std::uint32_t, kCount>& values, sim::Random& random) {
  return values[random.below(kCount)];
}

/// Somewhere within the time that the inputs take at full speed, or a little after it.
sim::Cycle reset_cycle(const Episode& episode, const Design& design, sim::Random& random) {
  sim::Cycle busy = 16;
  for (const Action& action : episode.actions) {
    busy += action.wait;
    for (const Transaction& input : action.inputs) {
      busy += 1 + input.bytes.size() / design.limits().beat_bytes;
    }
  }
  return episode.set_up.size() + 2 + random.next() % busy;
}

}  // namespace

std::size_t TestCase::actions() const {
  std::size_t count = 0;
  for (const Episode& episode : episodes) count += episode.actions.size();
  return count;
}

std::uint32_t beat_bytes_of(const Design& design) {
  const auto width = design.geometry().find("Width");
  return width == design.geometry().end() ? Limits().beat_bytes : width->second / 8;
}

void set_pace(Episode& episode, const Edge& edge, std::uint64_t number, std::uint64_t seed) {
  constexpr std::array kStalls{5U, 25U, 50U, 75U};
  sim::Random random(sim::seed_for(seed, "pace"));
  const bool gaps = (number & 1U) != 0;
  const bool stalls = (number & 2U) != 0;
  episode.seed = seed;
  episode.paces.assign(edge.interfaces.size(), {});
  for (std::size_t index = 0; index < edge.interfaces.size(); ++index) {
    const Interface& interface = edge.interfaces[index];
    const bool input = interface.direction == Interface::Direction::kInput;
    const bool refusable =
        interface.kind == Interface::Kind::kPackets || interface.kind == Interface::Kind::kRecords;
    if (!refusable || !(input ? gaps : stalls)) continue;
    episode.paces[index] = {.stall = one_of(kStalls, random),
                            .hold = input ? 0 : one_of(std::array{0U, 10U, 40U}, random),
                            .depth = one_of(std::array{2U, 4U, 16U}, random)};
  }
  if (!gaps) return;
  for (Action& action : episode.actions) {
    if (random.below(4) == 0) action.wait += 1 + random.below(random.below(8) == 0 ? 200 : 8);
  }
}

TestCase random_case(const Design& design, const NicParams& params, const CaseOptions& options,
                     std::uint64_t seed) {
  sim::Random random(sim::seed_for(seed, design.kit().rules().name));
  const std::unique_ptr<Generator> generator = design.kit().make_generator(params, design.limits());
  TestCase test;
  const auto add = [&](std::uint32_t actions, std::uint64_t pace) -> Episode& {
    Episode& episode = test.episodes.emplace_back();
    episode.set_up = generator->set_up(random);
    episode.actions.resize(actions);
    for (Action& action : episode.actions) action = generator->next(random);
    set_pace(episode, design.edge(), options.stalls ? pace : 0, random.next());
    return episode;
  };

  // Too few actions are not worth dividing.
  const std::uint32_t parts = options.resets && options.actions >= 100 ? kPaces : 1;
  std::uint32_t left = options.actions - 2 * (parts - 1) * kActionsBeforeReset;
  for (std::uint32_t part = 0; part < parts; ++part) {
    for (int resets = part == 0 ? 0 : 2; resets > 0; --resets) {
      Episode& episode = add(kActionsBeforeReset, random.next());
      episode.reset_at = reset_cycle(episode, design, random);
    }
    left -= add(left / (parts - part), seed - 1 + part).actions.size();
  }
  return test;
}

}  // namespace rnicsim::rtl
