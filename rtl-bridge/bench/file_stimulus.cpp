#include "rtl-bridge/bench/file_stimulus.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <set>

#include "model/sim/error.h"
#include "rtl-bridge/bench/transaction_file.h"
#include "rtl-bridge/kits/frame_limits.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/predictors/packet_stages.h"
#include "rtl-bridge/predictors/with_icrc.h"
#include "traces/capture_reader.h"

namespace rnicsim::rtl {
namespace {

using Content = Interface::Content;
using sim::InputError;

/// Captures have a zero or a gzip mark among their first bytes, and text has neither.
bool is_capture(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 64> start{};
  file.read(start.data(), start.size());
  if (!file && !file.eof()) throw InputError("cannot read '" + path + "': " + std::strerror(errno));
  const std::string_view text(start.data(), file.gcount());
  return text.starts_with("\x1F\x8B") || text.find('\0') != std::string_view::npos;
}

bool is_builder(const Design& design) { return design.kit().rules().name == "builder"; }

/// The input on which frames arrive: from the wire, if the module has such a one.
std::uint32_t frame_input(const Design& design) {
  std::optional<std::uint32_t> best;
  const std::vector<Interface>& interfaces = design.edge().interfaces;
  for (std::uint32_t index = 0; index < interfaces.size(); ++index) {
    if (interfaces[index].direction == Interface::Direction::kInput && design.maps(index) &&
        interfaces[index].content > (best ? interfaces[*best].content : Content::kBytes)) {
      best = index;
    }
  }
  if (best) return *best;
  throw InputError(fmt::format("{} takes no frames, so a capture cannot be its stimulus",
                               design.kit().rules().name));
}

/// What makes the builder build this frame.
std::optional<Action> builder_action(protocol::Bytes frame) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  if (!parsed.ok() || parsed.headers.payload_length > protocol::kMaxPathMtu) return {};
  Action action{{{.interface = builder_port::kHeaders, .bytes = packed(parsed.headers)}}};
  if (const protocol::Bytes payload = parsed.payload(frame); !payload.empty()) {
    action.inputs.push_back(
        {.interface = builder_port::kPayload, .bytes = {payload.begin(), payload.end()}});
  }
  return action;
}

Action frame_action(const Edge& edge, std::uint32_t input, std::vector<std::uint8_t> frame) {
  const Content content = edge.interfaces[input].content;
  if (content == Content::kFrame) frame = without_icrc(std::move(frame));
  if (content == Content::kFrameWithFcs) {
    const std::size_t size = std::max<std::size_t>(frame.size(), protocol::kMinFrameBytes);
    frame.resize(size + protocol::kFcsBytes);
    protocol::store_le32(&frame[size], protocol::compute_fcs({frame.data(), size}));
  }
  return {{{.interface = input, .bytes = std::move(frame)}}};
}

void note_left_out(FileStimulus& stimulus, std::uint64_t count, std::string_view what) {
  if (count != 0) stimulus.notes.push_back(fmt::format("left out {} {}", count, what));
}

FileStimulus from_capture(const std::string& path, const Design& design, const NicParams& params) {
  const std::uint32_t input = is_builder(design) ? 0 : frame_input(design);
  const FrameLimits limits(design.limits());
  // Padding is the wire's doing: a block that sends, or that accepts none, gets the packet alone.
  const bool unpadded = !limits.allows(FrameKind::kPadded) || is_builder(design) ||
                        design.edge().interfaces[input].content == Content::kFrame;
  FileStimulus stimulus;
  Episode& episode = stimulus.test.episodes.emplace_back();
  sim::Random random(1);
  episode.set_up = design.kit().make_generator(params, design.limits())->set_up(random);

  traces::CaptureReader reader(path);
  std::uint64_t cut = 0;
  std::uint64_t refused = 0;
  while (const std::optional<traces::CapturedFrame> captured = reader.next()) {
    protocol::Bytes frame = captured->bytes;
    if (frame.empty() || frame.size() < captured->original_length) {
      ++cut;
      continue;
    }
    if (const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
        parsed.ok() && unpadded) {
      frame = frame.first(parsed.end_offset());
    }
    std::optional<Action> action;
    if (frame.size() <= kLongestPacket - protocol::kFcsBytes && limits.allows_frame(frame)) {
      action = is_builder(design)
                   ? builder_action(frame)
                   : frame_action(design.edge(), input, {frame.begin(), frame.end()});
    }
    if (action) episode.actions.push_back(std::move(*action));
    refused += action ? 0 : 1;
  }
  if (!reader.damage().empty()) throw InputError(path + ": " + reader.damage());
  note_left_out(stimulus, cut, "frames that were not captured whole");
  note_left_out(stimulus, refused, "frames that the block does not accept");
  return stimulus;
}

/// The inputs on which the environment answers and the generator is silent. A logged answer fits
/// only the request that it answered, and a design may ask in another order.
std::set<std::uint32_t> answered_inputs(const Design& design, const NicParams& params) {
  std::set<std::uint32_t> answered;
  sim::Random random(1);
  if (!design.kit().make_environment(params, random)) return answered;
  for (std::uint32_t index = 0; index < design.edge().interfaces.size(); ++index) {
    if (design.edge().interfaces[index].name != "registers") answered.insert(index);
  }
  const std::unique_ptr<Generator> generator = design.kit().make_generator(params, {});
  for (const Transaction& input : generator->set_up(random)) answered.erase(input.interface);
  for (int sample = 0; sample < 2000; ++sample) {
    for (const Transaction& input : generator->next(random).inputs) answered.erase(input.interface);
  }
  return answered;
}

/// Moves each payload into the action of its descriptor, so that either can be left out whole.
void pair_payloads(std::vector<Action>& actions) {
  std::vector<Action> payloads;
  std::vector<Action> paired;
  for (Action& action : actions) {
    (action.inputs.front().interface == builder_port::kPayload ? payloads : paired)
        .push_back(std::move(action));
  }
  const BitField& length = layout_of<protocol::PacketHeaders>().field("payload_length");
  auto payload = payloads.begin();
  actions.clear();
  for (Action& action : paired) {
    if (length.get(action.inputs.front().bytes.data()) != 0) {
      if (payload == payloads.end()) break;
      action.inputs.push_back(std::move(payload++->inputs.front()));
    }
    actions.push_back(std::move(action));
  }
}

/// The frame that the block sees or makes in an action of a packet stage.
std::vector<std::uint8_t> frame_of(const Action& action, const Design& design) {
  std::vector<std::uint8_t> frame = action.inputs.back().bytes;
  if (is_builder(design)) {
    protocol::PacketHeaders headers;
    unpack(action.inputs.front().bytes.data(), headers);
    if (static_cast<unsigned>(headers.encapsulation) > 2) return {};
    return protocol::build_frame(headers, action.inputs.size() == 1 ? protocol::Bytes() : frame);
  }
  return design.edge().interfaces.front().content == Content::kFrame ? with_icrc(frame) : frame;
}

FileStimulus from_log(TransactionFile& file, const Design& design, const NicParams& params) {
  const std::string_view block = design.kit().rules().block;
  const bool stage = block == "builder" || block == "parser" || block == "icrc";
  const std::set<std::uint32_t> answered = answered_inputs(design, params);
  FileStimulus stimulus{.test = {.independent = stage}};
  std::uint64_t answers = 0;
  std::uint64_t refused = 0;
  for (auto& [subject, log] : file.logged) {
    std::ranges::stable_sort(log, {}, &Transaction::first);
    std::vector<Action> actions;
    sim::Cycle end = 0;
    for (Transaction& input : log) {
      if (design.edge().interfaces[input.interface].direction != Interface::Direction::kInput)
        continue;
      if (answered.contains(input.interface)) {
        ++answers;
        continue;
      }
      const sim::Cycle wait = input.first - std::min(input.first, end);
      end = std::max(end, input.last + 1);
      input.first = input.last = 0;
      actions.push_back({{std::move(input)}, wait});
    }
    if (is_builder(design)) pair_payloads(actions);
    if (stage) {
      const FrameLimits limits(design.limits());
      refused += std::erase_if(actions, [&](const Action& action) {
        return !limits.allows_frame(frame_of(action, design));
      });
    }
    if (!actions.empty()) stimulus.test.episodes.push_back({.actions = std::move(actions)});
  }
  note_left_out(stimulus, answers, "logged answers, which the bench gives itself");
  note_left_out(stimulus, refused, "frames that the block does not accept");
  return stimulus;
}

}  // namespace

TestCase FileStimulus::paced(const Edge& edge, std::uint64_t seed) const {
  TestCase copy = test;
  if (saved) return copy;
  sim::Random random(seed);
  for (Episode& episode : copy.episodes) set_pace(episode, edge, seed - 1, random.next());
  return copy;
}

FileStimulus load_stimulus(const std::string& path, const Design& design, const NicParams& params) {
  FileStimulus stimulus;
  if (is_capture(path)) {
    stimulus = from_capture(path, design, params);
  } else {
    TransactionFile file = read_transactions(path, design.kit().rules().name, design.edge());
    if (!file.saved.episodes.empty()) return {.test = std::move(file.saved), .saved = true};
    stimulus = from_log(file, design, params);
  }
  if (stimulus.test.actions() != 0) return stimulus;
  std::string message = fmt::format("{}: it has no input for {}", path, design.top());
  for (const std::string& note : stimulus.notes) message += "; " + note;
  throw InputError(message);
}

}  // namespace rnicsim::rtl
