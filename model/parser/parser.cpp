#include "model/parser/parser.h"

#include <algorithm>

namespace rnicsim {

using protocol::ParseStatus;

Parser::Parser(const sc_core::sc_module_name& name, sim::Clock& clock, const Ports& ports)
    : Block(name, clock),
      in_(ports.frames),
      width_(sim::common_width(*this, ports.frames, ports.payload)),
      payload_(*this, ports.payload),
      headers_(*this, ports.headers) {
  in_.connect_follower(*this);
}

void Parser::step() {
  for (bool moved = true; moved;) {
    // Each register empties whatever the other does.
    const bool payload_free = payload_.drain();
    const bool headers_free = headers_.drain();
    moved = payload_free && headers_free && advance();
  }
}

/// Makes a run of steps that all load payload, or of which none does.
bool Parser::advance() {
  sim::Cycle from = sim::latest(next_step_, payload_.free_from(), headers_.free_from());
  std::uint32_t beats = 0;
  if (frame_.beats == 0 || frame_.step < frame_.beats) {
    const sim::Burst* burst = in_.peek();
    if (burst == nullptr) return false;
    if (burst->begin == frame_.seen) absorb(*burst);
    from = std::max(from, burst->run.first);
    beats = burst->run.beats;
  }
  const bool end_seen = frame_.beats != 0;

  sim::Steps steps = sim::Steps::consecutive(from, beats);
  if (frame_.step < frame_.payload_from) {
    steps.count = std::min(beats, frame_.payload_from - frame_.step);
  } else if (frame_.step < frame_.payload_to) {
    const std::uint32_t due = frame_.payload_to - frame_.step;
    steps = payload_.load(from, end_seen ? due : std::min(due, beats));
  }
  steps.take(in_, 0, std::min(steps.count, beats));
  frame_.step += steps.count;
  next_step_ = steps.last() + 1;
  if (end_seen && frame_.step == std::max(frame_.beats, frame_.payload_to)) {
    finish_frame(steps.last());
  }
  return true;
}

void Parser::absorb(const sim::Burst& burst) {
  frame_.seen = burst.end;
  if (frame_.parse == ParseStatus::Truncated) read_headers(burst);
  if (frame_.parse == ParseStatus::Ok) size_payload(burst);
  if (!burst.last) return;
  frame_.beats = frame_.step + burst.run.beats;
  result_.status = verdict(burst);
}

/// Nothing of the frame has been passed on yet, so its bytes are as they came.
void Parser::read_headers(const sim::Burst& burst) {
  const protocol::ParsedFrame parsed = protocol::parse_headers({burst.packet(), burst.end});
  const bool too_long = parsed.ok() && parsed.headers.payload_length > kMaxPayloadBytes;
  frame_.parse = too_long ? ParseStatus::UnexpectedPayload : parsed.status;
  frame_.roce = parsed.roce;
  frame_.payload_offset = parsed.payload_offset;
  frame_.end_offset = parsed.end_offset();
  result_.headers = parsed.headers;
}

/// The payload is as long as the headers say, unless the frame turns out to end before it.
void Parser::size_payload(const sim::Burst& burst) {
  std::uint32_t length = result_.headers.payload_length;
  if (burst.last) length = std::min(length, burst.end - frame_.payload_offset);
  if (length == 0) return;
  if (!result_.has_payload) payload_.open(burst.buffer, burst.offset + frame_.payload_offset);
  result_.has_payload = true;
  payload_.end_at(length, false);
  frame_.payload_from = frame_.payload_offset / width_ + 1;
  frame_.payload_to = frame_.payload_from + sim::ceil_div(length, width_);
}

FrameStatus Parser::verdict(const sim::Burst& last) const {
  if (!frame_.roce) return FrameStatus::kNotRoce;
  if (last.error) return FrameStatus::kBadIcrc;
  const bool known = frame_.parse == ParseStatus::Ok;
  const bool sound = known || frame_.parse == ParseStatus::UnknownOpcode;
  if (!sound || last.end < frame_.end_offset) return FrameStatus::kMalformed;
  return known ? FrameStatus::kGood : FrameStatus::kUnknownOpcode;
}

void Parser::finish_frame(sim::Cycle cycle) {
  if (result_.status != FrameStatus::kGood) result_.headers = kZeroHeaders;
  headers_.load(cycle, result_);
  ++counter_for(result_.status);
  result_.has_payload = false;
  frame_ = {};
}

sim::Counter& Parser::counter_for(FrameStatus status) {
  switch (status) {
    case FrameStatus::kGood:
      return good_;
    case FrameStatus::kBadIcrc:
      return bad_icrc_;
    case FrameStatus::kNotRoce:
      return not_roce_;
    case FrameStatus::kMalformed:
      return malformed_;
    default:
      return unknown_opcode_;
  }
}

void Parser::report(sim::Report& report) const {
  payload_.report(report);
  headers_.report(report);
  if (frame_.seen != 0 && frame_.beats == 0) {
    report.waits_for("the rest of a frame from stream " + in_.name());
  }
}

}  // namespace rnicsim
