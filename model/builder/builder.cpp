#include "model/builder/builder.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "model/protocol/frame.h"
#include "model/sim/error.h"

namespace rnicsim {

Builder::Builder(const sc_core::sc_module_name& name, sim::Clock& clock, const Ports& ports)
    : Block(name, clock),
      ports_(ports),
      width_(sim::common_width(*this, ports.payload, ports.frames)),
      out_(*this, ports.frames) {
  ports.headers.connect_follower(*this);
  ports.payload.connect_follower(*this);
}

void Builder::step() {
  for (bool moved = true; moved && out_.drain();) {
    if (out_.is_open()) {
      moved = load_beats();
    } else {
      moved = frame_.payload_open ? drop_excess() : start_frame();
    }
  }
}

bool Builder::start_frame() {
  const auto* item = ports_.headers.peek();
  if (item == nullptr) return false;
  const protocol::PacketHeaders& headers = item->value;
  const std::uint32_t length = headers.payload_length;
  if (length > kMaxPayloadBytes || headers.encapsulation > protocol::Encapsulation::V1) {
    throw sim::CheckFailure(std::string(name()) + " cannot build a frame with " +
                            std::to_string(length) + " bytes of payload and encapsulation " +
                            std::to_string(static_cast<unsigned>(headers.encapsulation)));
  }
  const std::uint32_t header_bytes = protocol::header_bytes(headers);
  const std::uint32_t bytes = header_bytes + length + protocol::pad_count(length);
  const std::uint32_t payload_from = header_bytes / width_;
  frame_ = {.header_bytes = header_bytes,
            .payload_bytes = length,
            .bytes = bytes,
            .beats = sim::ceil_div(bytes, width_),
            .payload_from = payload_from,
            .payload_to = payload_from + sim::ceil_div(length, width_),
            .described = item->cycle,
            .payload_open = length != 0};
  open_frame(headers);
  ++frames_;
  return true;
}

/// Writes all of the frame but its payload: around the payload if that is here and has room.
void Builder::open_frame(const protocol::PacketHeaders& headers) {
  const std::uint32_t pad = protocol::pad_count(frame_.payload_bytes);
  const sim::Burst* payload = frame_.payload_open ? ports_.payload.peek() : nullptr;
  if (payload != nullptr && payload->end == frame_.payload_bytes &&
      sim::can_grow(*payload, frame_.header_bytes, pad)) {
    out_.open(payload->buffer, payload->offset - frame_.header_bytes);
  } else {
    out_.open(buffers().get(frame_.bytes + sim::kTailroom), 0);
  }
  protocol::write_headers(headers, out_.packet());
  std::fill_n(out_.packet() + frame_.bytes - pad, pad, 0);
  out_.end_at(frame_.bytes, false);
}

bool Builder::load_beats() {
  sim::Cycle from = sim::latest(next_step_, frame_.described, out_.free_from());
  std::uint32_t wanted = frame_.beats - frame_.step;
  // The steps ahead: `lead` of headers alone, `takes` that take payload, and perhaps a rest.
  const std::uint32_t lead = frame_.payload_from - std::min(frame_.step, frame_.payload_from);
  std::uint32_t takes = 0;
  bool takes_last = false;

  if (frame_.payload_open && frame_.step < frame_.payload_to) {
    const sim::Burst* burst = ports_.payload.peek();
    if (lead != 0 && (burst == nullptr || burst->run.first > from + lead)) {
      wanted = lead;
    } else if (burst == nullptr) {
      return false;
    } else {
      absorb(*burst);
      if (lead == 0) from = std::max(from, burst->run.first);
      const std::uint32_t due = frame_.payload_to - frame_.step - lead;
      takes = std::min(due, burst->run.beats);
      takes_last = burst->last && takes == burst->run.beats;
      if (!takes_last && takes < due) wanted = lead + takes;
    }
  }

  const sim::Steps steps = out_.load(from, wanted);
  if (frame_.step == 0) ports_.headers.take(steps.first);
  const std::uint32_t taken = std::min(takes, steps.count - std::min(steps.count, lead));
  steps.take(ports_.payload, lead, taken);
  if (takes_last && taken == takes) frame_.payload_open = false;
  frame_.step += steps.count;
  return true;
}

/// Puts a burst's bytes into the frame, and judges the payload's length.
void Builder::absorb(const sim::Burst& burst) {
  if (burst.end == frame_.seen) return;
  frame_.seen = burst.end;
  const std::uint32_t length = frame_.payload_bytes;
  const std::uint32_t end = std::min(burst.end, length);
  std::uint8_t* payload = out_.packet() + frame_.header_bytes;
  if (payload != burst.packet()) {
    std::memcpy(payload + burst.begin, burst.packet() + burst.begin, end - burst.begin);
  }
  if (burst.last ? burst.error || burst.end != length : burst.end >= length) {
    std::fill(payload + end, payload + length, 0);
    out_.end_at(frame_.bytes, true);
    ++bad_payloads_;
  }
}

bool Builder::drop_excess() {
  const sim::Burst* burst = ports_.payload.peek();
  if (burst == nullptr) return false;
  const sim::Run run{sim::latest(next_step_, out_.free_from(), burst->run.first), burst->run.beats};
  frame_.payload_open = !burst->last;
  ports_.payload.take(run);
  next_step_ = run.end();
  return true;
}

void Builder::report(sim::Report& report) const {
  out_.report(report);
  if (frame_.payload_open) report.waits_for("payload from stream " + ports_.payload.name());
}

}  // namespace rnicsim
