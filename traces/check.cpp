#include "traces/check.h"

#include "model/protocol/frame.h"
#include "traces/capture_reader.h"
#include "traces/flow_table.h"
#include "traces/frame_check.h"
#include "traces/pause_meter.h"

namespace rnicsim::traces {
namespace {

using protocol::Bytes;

constexpr double kAssumedGbps = 100;
constexpr size_t kTypeOffset = 12;

bool is_tag(Bytes frame, size_t offset) {
  if (frame.size() < offset + protocol::kVlanTagBytes) return false;
  const uint16_t type = protocol::load_be16(&frame[offset]);
  return type == protocol::kEtherTypeVlan || type == 0x88A8 || type == 0x9100;
}

/// The parser knows one 802.1Q tag, as a NIC does. Of a provider's stack, the innermost is kept.
void drop_outer_tags(CapturedFrame& frame, std::vector<uint8_t>& room) {
  const Bytes bytes = frame.bytes;
  if (!is_tag(bytes, kTypeOffset)) return;
  size_t inner = kTypeOffset;
  while (is_tag(bytes, inner + protocol::kVlanTagBytes)) inner += protocol::kVlanTagBytes;
  if (inner == kTypeOffset && protocol::load_be16(&bytes[inner]) == protocol::kEtherTypeVlan)
    return;
  const Bytes rest = bytes.subspan(inner);
  room.assign(bytes.begin(), bytes.begin() + kTypeOffset);
  room.insert(room.end(), rest.begin(), rest.end());
  protocol::store_be16(&room[kTypeOffset], protocol::kEtherTypeVlan);
  frame.bytes = room;
}

}  // namespace

void Findings::add(Finding finding) {
  if (++count_by_rule[finding.rule] <= kKeptPerRule) {
    kept.push_back(std::move(finding));
  } else {
    ++omitted;
  }
}

struct Checker::State {
  explicit State(const CheckOptions& options)
      : report{.strict = options.strict,
               .link_gbps = options.link_gbps > 0 ? options.link_gbps : kAssumedGbps},
        pauses(report.link_gbps),
        flows(options, report) {}

  CheckReport report;
  PauseMeter pauses;
  FlowTable flows;
  std::vector<uint8_t> untagged;
};

Checker::Checker(const CheckOptions& options) : state_(std::make_unique<State>(options)) {}
Checker::Checker(Checker&&) noexcept = default;
Checker& Checker::operator=(Checker&&) noexcept = default;
Checker::~Checker() = default;

void Checker::add(uint64_t nanoseconds, Bytes frame, uint32_t original_length) {
  State& state = *state_;
  CapturedFrame captured{++state.report.frames, nanoseconds, frame, original_length};
  if (frame.empty()) return;
  if (protocol::is_mac_control(frame)) {
    if (state.pauses.add(nanoseconds, frame)) ++state.report.pause_frames;
    return;
  }
  drop_outer_tags(captured, state.untagged);
  protocol::ParsedFrame parsed = protocol::parse_headers(captured.bytes);
  protocol::PacketHeaders& headers = parsed.headers;
  if (!check_frame(captured, parsed, state.report)) {
    if (parsed.roce) state.flows.add_unreadable(headers);
    return;
  }
  if (protocol::selective::is_trimmed(headers)) {
    state.report.notes.add({captured.number, "trimmed",
                            describe_packet(headers) + ": a switch has cut its payload off"});
    return state.flows.add_unreadable(headers);
  }
  headers.opcode = protocol::selective::meaning_of(headers);
  Packet packet{.headers = headers,
                .opcode = traits(headers.opcode),
                .frame = captured.number,
                .nanoseconds = nanoseconds,
                .paused = state.pauses.paused(nanoseconds, headers)};
  const Bytes rest = captured.bytes.subspan(parsed.payload_offset);
  packet.payload = rest.first(std::min<size_t>(rest.size(), headers.payload_length));
  state.flows.add(packet);
}

void Checker::qp_was_reset(uint32_t qpn) { state_->flows.qp_was_reset(qpn); }

bool Checker::ok() const { return state_->report.ok() && !state_->flows.has_late_violations(); }

CheckReport Checker::report() const {
  CheckReport report = state_->report;
  state_->flows.conclude(report);
  return report;
}

CheckReport check_capture(const std::string& path, const CheckOptions& options) {
  CaptureReader reader(path);
  Checker checker(options);
  while (const std::optional<CapturedFrame> frame = reader.next()) {
    checker.add(frame->nanoseconds, frame->bytes, frame->original_length);
  }
  CheckReport report = checker.report();
  report.file = path;
  if (!reader.damage().empty()) {
    report.complete = false;
    report.notes.add({report.frames + 1, "file-cut-off",
                      "the file cannot be read from here on: " + reader.damage()});
  }
  if (report.roce_frames == 0) {
    report.notes.add({0, "no-roce", "the capture holds no RoCE frame, so nothing was checked"});
  }
  return report;
}

}  // namespace rnicsim::traces
