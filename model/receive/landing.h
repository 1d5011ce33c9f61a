#pragma once

#include <algorithm>
#include <utility>

#include "model/sim/stream.h"

namespace rnicsim {

/// A buffer for one packet of a stream, which takes beats as they come until the packet is whole.
class Landing {
 public:
  Landing(sim::Process& reader, sim::ByteStream& stream) : reader_(reader), stream_(stream) {
    stream.connect_reader(reader);
  }

  /// Takes what it can, and returns the cycle from which a packet is whole, if that is known yet.
  sim::Cycle whole_from() {
    fill();
    return packet_.buffer ? free_from_ : sim::kNever;
  }
  /// Takes what it can. True if a packet is whole by now; otherwise the reader will be woken.
  bool whole() {
    const sim::Cycle cycle = whole_from();
    if (cycle > reader_.now()) reader_.wake_at(cycle);
    return cycle <= reader_.now();
  }
  void fill() {
    while (!packet_.buffer) {
      const sim::Burst* burst = stream_.peek();
      if (burst == nullptr) return;
      const sim::Run run{std::max(burst->run.first, free_from_), burst->run.beats};
      if (burst->last) packet_ = {burst->buffer, burst->offset, burst->end};
      free_from_ = run.end();
      stream_.take(run);
    }
  }
  /// Only once whole() is true.
  sim::Slice take() {
    free_from_ = reader_.now();
    return std::exchange(packet_, {});
  }
  [[nodiscard]] bool occupied() const { return static_cast<bool>(packet_.buffer); }

 private:
  sim::Process& reader_;
  sim::ByteStream& stream_;
  sim::Slice packet_;
  sim::Cycle free_from_ = 0;  // the cycle after the last beat taken
};

}  // namespace rnicsim
