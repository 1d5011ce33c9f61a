// What the MAC's predictors know about frames.
#include <fmt/format.h>

#include "rtl-bridge/predictors/mac_predictors.h"

namespace rnicsim::rtl::mac {
namespace {

using protocol::kFcsBytes;

Difference difference_in(std::string field, protocol::Bytes expected, protocol::Bytes actual) {
  return {std::move(field), fmt::format("{:02x}", fmt::join(expected, " ")),
          fmt::format("{:02x}", fmt::join(actual, " "))};
}

}  // namespace

std::vector<std::uint8_t> on_the_wire(protocol::Bytes frame) {
  std::vector<std::uint8_t> bytes(frame.begin(), frame.end());
  bytes.resize(std::max<std::size_t>(frame.size(), protocol::kMinFrameBytes));
  const std::uint32_t fcs = protocol::compute_fcs(bytes);
  bytes.resize(bytes.size() + kFcsBytes);
  protocol::store_le32(&bytes[bytes.size() - kFcsBytes], fcs);
  return bytes;
}

bool ends_in_good_fcs(protocol::Bytes frame) {
  if (frame.size() <= kFcsBytes) return false;
  const protocol::Bytes covered = frame.first(frame.size() - kFcsBytes);
  return protocol::load_le32(&frame[covered.size()]) == protocol::compute_fcs(covered);
}

std::optional<Difference> compare_frames(protocol::Bytes expected, protocol::Bytes actual,
                                         std::uint32_t fcs_bytes) {
  if (expected.size() != actual.size()) {
    return Difference{"length", std::to_string(expected.size()), std::to_string(actual.size())};
  }
  const std::size_t at = std::ranges::mismatch(expected, actual).in1 - expected.begin();
  if (at == expected.size()) return {};
  const auto in = [&](std::string field, std::size_t from, std::size_t count) {
    return difference_in(std::move(field), expected.subspan(from, count),
                         actual.subspan(from, count));
  };
  if (at >= expected.size() - fcs_bytes) return in("fcs", expected.size() - fcs_bytes, fcs_bytes);
  if (at < 6) return in("eth.destination", 0, 6);
  if (at < 12) return in("eth.source", 6, 6);
  if (at < 14) return in("eth.type", 12, 2);
  return in(fmt::format("byte {}", at), at, 1);
}

void PauseFrameJudge::write(const RegisterWrite& write) {
  if (write.address == MacWrite::kQuanta) quanta_ = static_cast<std::uint16_t>(write.data);
  if (write.address == MacWrite::kGlobal) global_ = (write.data & 1U) != 0;
  if (write.address != kSource) return;
  for (unsigned i = 0; i < 6; ++i) source_[5 - i] = static_cast<std::uint8_t>(write.data >> 8 * i);
}

void PauseFrameJudge::request(unsigned priorities) {
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    const bool requested = (index == kLink ? priorities : priorities >> index & 1U) != 0;
    if (requested != lane.requested) ++lane.changes;
    lane.requested = requested;
    lane.ever_requested = lane.ever_requested || requested;
  }
}

std::optional<Difference> PauseFrameJudge::announce(Lane& lane, std::uint16_t quanta,
                                                    const std::string& field) const {
  const bool pauses = quanta != 0;
  const bool may_change = lane.changes != 0 || (excused_ && lane.ever_requested);
  if (pauses != lane.announced && !may_change) {
    return Difference{field, pauses ? "0" : std::to_string(quanta_), std::to_string(quanta)};
  }
  if (pauses && quanta != quanta_) {
    return Difference{field, std::to_string(quanta_), std::to_string(quanta)};
  }
  if (pauses != lane.announced && lane.changes != 0) --lane.changes;
  lane.announced = pauses;
  lane.ever_announced = lane.ever_announced || pauses;
  return {};
}

std::optional<Difference> PauseFrameJudge::judge(protocol::Bytes frame) {
  const auto said = protocol::parse_pause_frame(frame);
  if (!said) return Difference{"pause.opcode", "that of a PFC or PAUSE frame", "another"};
  if (said->link_level != global_.value_or(said->link_level)) {
    return Difference{"pause.opcode", said->link_level ? "0x0101" : "0x0001",
                      said->link_level ? "0x0001" : "0x0101"};
  }
  std::array<std::uint8_t, protocol::kPauseFrameBytes> proper{};
  if (said->link_level) {
    protocol::build_pause_frame(source_, said->quanta[0], proper.data());
  } else {
    protocol::build_pfc_frame(source_, *said, proper.data());
  }
  if (auto wrong = compare_frames(on_the_wire(proper), frame, kFcsBytes)) return wrong;

  auto lanes = lanes_;
  if (said->link_level) {
    if (auto wrong = announce(lanes[kLink], said->quanta[0], "pause.quanta")) return wrong;
  }
  for (unsigned priority = 0; priority < kLink && !said->link_level; ++priority) {
    if ((said->priorities >> priority & 1U) == 0) continue;
    const std::string field = fmt::format("pause.quanta{}", priority);
    if (auto wrong = announce(lanes[priority], said->quanta[priority], field)) return wrong;
  }
  lanes_ = lanes;
  global_ = said->link_level;
  return {};
}

std::string PauseFrameJudge::owed() const {
  const bool global = global_.value_or(false);
  for (std::size_t index = global ? kLink : 0; index < (global ? kLink + 1 : kLink); ++index) {
    const Lane& lane = lanes_[index];
    const bool ignored = !lane.ever_announced && lane.changes >= kManyChanges;
    if (excused_ || (lane.announced == lane.requested && !ignored)) continue;
    return fmt::format("a frame that {} {}",
                       lane.requested || !lane.announced ? "pauses" : "resumes",
                       global ? "the link" : fmt::format("priority {}", index));
  }
  return {};
}

}  // namespace rnicsim::rtl::mac
