#include "model/icrc/icrc_check.h"

#include "model/protocol/icrc.h"

namespace rnicsim {

IcrcCheck::IcrcCheck(const sc_core::sc_module_name& name, sim::Clock& clock, const Ports& ports)
    : Block(name, clock), in_(ports.in), out_(*this, ports.out) {
  sim::common_width(*this, ports.in, ports.out);
  in_.connect_follower(*this);
}

void IcrcCheck::step() {
  while (out_.drain()) {
    const sim::Burst* burst = in_.peek();
    if (burst == nullptr) return;
    if (record_.is_new(*burst)) absorb(*burst);
    const sim::Steps steps = out_.load(burst->run.first, burst->run.beats);
    if (!out_.is_open()) record_.clear();
    steps.take(in_, 0, steps.count);
  }
}

void IcrcCheck::absorb(const sim::Burst& burst) {
  if (burst.begin == 0) out_.open(burst.buffer, burst.offset);
  const protocol::Bytes frame = record_.add(burst);
  if (!burst.last) return;
  const bool wrong = !protocol::icrc_matches(frame) && protocol::is_roce(frame);
  out_.end_at(burst.end, wrong || burst.error);
  ++frames_;
  if (wrong) ++errors_;
}

void IcrcCheck::report(sim::Report& report) const {
  out_.report(report);
  if (!record_.empty()) report.waits_for("the rest of a frame from stream " + in_.name());
}

}  // namespace rnicsim
