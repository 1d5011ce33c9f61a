#include "rtl-bridge/scoreboard/block_scoreboard.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/protocol/icrc.h"

namespace rnicsim::scoreboard {
namespace {

using protocol::Bytes;
using rtl::Interface;
using Packet = std::vector<std::uint8_t>;

/// `frame` with other headers of the same size. Checksums that were right stay right.
Packet with_headers(Packet frame, const protocol::PacketHeaders& headers, bool has_fcs) {
  const bool had_icrc = protocol::icrc_matches(frame);
  const std::uint32_t icrc_at = protocol::find_icrc(frame);
  const std::size_t fcs_at = frame.size() - protocol::kFcsBytes;
  const auto fcs = [&] { return protocol::compute_fcs(Bytes(frame).first(fcs_at)); };
  const bool had_fcs = has_fcs && protocol::load_le32(&frame[fcs_at]) == fcs();
  protocol::write_headers(headers, frame.data());
  if (had_icrc) protocol::store_icrc({frame.data(), icrc_at + protocol::kIcrcBytes});
  if (had_fcs) protocol::store_le32(&frame[fcs_at], fcs());
  return frame;
}

/// Compares header fields by name, and returns `expected` with the design's choice of waived ones.
Packet compare_headers(const Packet& expected, const Packet& actual, bool has_fcs,
                       Verdict& verdict) {
  const protocol::ParsedFrame ours = protocol::parse_headers(expected);
  const protocol::ParsedFrame theirs = protocol::parse_headers(actual);
  if (!ours.ok() || !theirs.ok() || ours.headers == theirs.headers) return expected;
  protocol::PacketHeaders chosen = ours.headers;
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    verdict.compare(field.name, field.get(ours.headers), field.get(theirs.headers));
    if (verdict.waives(field.name)) field.set(chosen, field.get(theirs.headers));
  }
  const bool same_size = protocol::header_bytes(chosen) == protocol::header_bytes(ours.headers);
  return same_size ? with_headers(expected, chosen, has_fcs) : expected;
}

void compare_packets(Interface::Content content, Packet expected, const Packet& actual,
                     Verdict& verdict) {
  const bool frame = content != Interface::Content::kBytes;
  const bool has_fcs = content == Interface::Content::kFrameWithFcs;
  if (expected == actual) return;
  if (frame) expected = compare_headers(expected, actual, has_fcs, verdict);
  verdict.compare("length", expected.size(), actual.size());
  for (std::size_t at = 0; at < std::min(expected.size(), actual.size()); ++at) {
    if (expected[at] == actual[at]) continue;
    std::string field = frame ? protocol::field_at(expected, at) : fmt::format("byte[{}]", at);
    if (has_fcs && at + protocol::kFcsBytes >= expected.size()) field = "fcs";
    verdict.compare(field, expected[at], actual[at]);
  }
}

}  // namespace

BlockScoreboard::BlockScoreboard(const rtl::ModuleRules& rules, const rtl::Geometry& geometry,
                                 bool per_qp, Verdict& verdict)
    : rules_(rules),
      geometry_(geometry),
      per_qp_(per_qp),
      verdict_(verdict),
      edge_(rules.edge(geometry)),
      predictor_(rules.predictor(geometry)),
      lanes_(edge_.interfaces.size()) {}

std::uint32_t BlockScoreboard::interface(std::string_view name) const {
  std::string known;
  for (std::uint32_t index = 0; index < edge_.interfaces.size(); ++index) {
    if (edge_.interfaces[index].name == name) return index;
    known += " " + edge_.interfaces[index].name;
  }
  throw BadCall(fmt::format("{} has no interface '{}'; it has{}", rules_.name, name, known));
}

void BlockScoreboard::require(const rtl::Transaction& transaction,
                              Interface::Direction direction) const {
  const Interface& port = edge_.interfaces[transaction.interface];
  if (port.direction != direction) {
    const bool is_input = port.direction == Interface::Direction::kInput;
    throw BadCall(fmt::format("'{}' is an {}", port.name, is_input ? "input" : "output"));
  }
  if (port.kind == Interface::Kind::kPackets) {
    if (transaction.bytes.empty()) throw BadCall("a packet has at least one byte");
  } else if (transaction.bytes.size() != port.layout.bytes()) {
    throw BadCall(fmt::format("a record of '{}' has {} bytes, not {}", port.name,
                              port.layout.bytes(), transaction.bytes.size()));
  }
}

void BlockScoreboard::input(const rtl::Transaction& taken) {
  require(taken, Interface::Direction::kInput);
  rtl::Predictor::Expected expected;
  predictor_->input(taken, expected);
  expect(expected);
}

void BlockScoreboard::output(rtl::Transaction given) {
  require(given, Interface::Direction::kOutput);
  const std::uint32_t index = given.interface;
  Lane& lane = lanes_[index];
  if (!edge_.interfaces[index].judged) {
    lane.waiting.push_back({std::move(given), lane.outputs++});
    return match(index);
  }
  verdict_.begin(edge_.interfaces[index].name, lane.outputs++);
  rtl::Predictor::Expected expected;
  if (const auto wrong = predictor_->judge(given, expected)) {
    verdict_.fail(wrong->field, wrong->expected, wrong->actual);
  }
  expect(expected);
}

std::deque<rtl::Transaction>& BlockScoreboard::predicted(std::uint32_t interface) {
  const Interface& port = edge_.interfaces[interface];
  if (port.direction != Interface::Direction::kOutput || port.judged) {
    throw BadCall(fmt::format("'{}' is not an output with one right sequence", port.name));
  }
  return lanes_[interface].predicted;
}

void BlockScoreboard::expect(rtl::Predictor::Expected& expected) {
  for (rtl::Transaction& transaction : expected) {
    const std::uint32_t index = transaction.interface;
    lanes_[index].predicted.push_back(std::move(transaction));
    match(index);
  }
}

void BlockScoreboard::match(std::uint32_t interface) {
  const Interface& port = edge_.interfaces[interface];
  const bool keyed = per_qp_ && !port.qp_field.empty() && port.kind != Interface::Kind::kPackets;
  const auto qp_of = [&](const rtl::Transaction& record) {
    return keyed ? port.layout.field(port.qp_field).get(record.bytes.data()) : 0;
  };
  Lane& lane = lanes_[interface];
  for (auto output = lane.waiting.begin(); output != lane.waiting.end();) {
    if (lane.predicted.empty()) return;
    const auto found = std::ranges::find(lane.predicted, qp_of(output->transaction), qp_of);
    if (found == lane.predicted.end()) {
      ++output;
      continue;
    }
    compare(*found, *output);
    lane.predicted.erase(found);
    output = lane.waiting.erase(output);
  }
}

void BlockScoreboard::compare(const rtl::Transaction& expected, const Output& output) {
  const Interface& port = edge_.interfaces[expected.interface];
  const rtl::Transaction& actual = output.transaction;
  verdict_.begin(port.name, output.number);
  if (port.kind == Interface::Kind::kPackets) {
    compare_packets(port.content, expected.bytes, actual.bytes, verdict_);
    return verdict_.compare("tuser", expected.bad ? 1 : 0, actual.bad ? 1 : 0);
  }
  for (const rtl::BitField& field : port.layout.fields) {
    verdict_.compare(field.name, field.get(expected.bytes.data()), field.get(actual.bytes.data()));
  }
}

void BlockScoreboard::reset() {
  for (Lane& lane : lanes_) lane = {.outputs = lane.outputs};
  predictor_ = rules_.predictor(geometry_);
}

void BlockScoreboard::finish() {
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    const Lane& lane = lanes_[index];
    const std::string& name = edge_.interfaces[index].name;
    if (!lane.waiting.empty()) {
      verdict_.begin_owed(name, lane.waiting.front().number);
      verdict_.fail("extra", "no more outputs", fmt::format("{} more", lane.waiting.size()));
    }
    if (!lane.predicted.empty()) {
      verdict_.begin_owed(name, lane.outputs);
      verdict_.fail("owed", fmt::format("{} more", lane.predicted.size()), "nothing");
    }
  }
  if (std::string owed = predictor_->owed(); !owed.empty()) {
    verdict_.begin_owed("end", 0);
    verdict_.fail("owed", std::move(owed), "nothing");
  }
}

}  // namespace rnicsim::scoreboard
