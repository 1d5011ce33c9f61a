// A module's pins for a golden model that is stepped cycle by cycle.
#pragma once

#include <optional>

#include "rtl-bridge/kits/edge_streams.h"
#include "rtl-bridge/predictors/flat_record.h"

namespace rnicsim::rtl::ports {

enum class Side : std::uint8_t { kModule, kSurroundings };

inline void connect(const EdgeStreams& streams, sim::Process& process, Side side) {
  const std::vector<Interface>& interfaces = streams.edge().interfaces;
  for (std::uint32_t index = 0; index < interfaces.size(); ++index) {
    sim::StreamBase* stream = nullptr;
    if (interfaces[index].kind == Interface::Kind::kPackets) {
      stream = &streams.packets(index);
    } else {
      stream = &streams.records(index);
    }
    if ((interfaces[index].direction == Interface::Direction::kInput) == (side == Side::kModule)) {
      stream->connect_reader(process);
    } else {
      stream->connect_writer(process);
    }
  }
}

/// The record that is on offer in the present cycle. If one will be, `reader` is woken then.
inline const RecordStream::Item* offered(RecordStream& stream, sim::Process& reader) {
  const RecordStream::Item* item = stream.peek();
  if (item == nullptr || item->cycle <= reader.now()) return item;
  reader.wake_at(item->cycle);
  return nullptr;
}

/// Takes the record on offer, if any.
template <class R>
std::optional<R> take(RecordStream& stream, sim::Process& reader) {
  const RecordStream::Item* item = offered(stream, reader);
  if (item == nullptr) return {};
  const R record = flat::unpack<R>(item->value.data());
  stream.take(reader.now());
  offered(stream, reader);
  return record;
}

/// Writes to a stream that never refuses, in the first free cycle from `cycle` on.
inline void put(RecordStream& stream, sim::Cycle cycle, const Record& record) {
  stream.write(stream.room(cycle, 1).first, record);
}

/// Whether a writer sees ready in the present cycle.
inline bool ready(sim::StreamBase& stream, sim::Cycle now) {
  const sim::Run run = stream.room(now, 1);
  return run && run.first == now;
}

struct Beat {
  sim::Slice packet;  ///< from its first byte to the end of this beat
  bool last = false;
};

inline bool offered(sim::ByteStream& stream, sim::Process& reader) {
  const sim::Burst* burst = stream.peek();
  if (burst == nullptr) return false;
  if (burst->run.first > reader.now()) reader.wake_at(burst->run.first);
  return burst->run.first <= reader.now();
}

/// Takes the beat on offer.
inline Beat take_beat(sim::ByteStream& stream, sim::Process& reader) {
  const sim::Burst& burst = *stream.peek();
  Beat beat{{burst.buffer, burst.offset, std::min(burst.end, burst.begin + stream.width())},
            burst.last && burst.run.beats == 1};
  stream.take({reader.now(), 1});
  offered(stream, reader);
  return beat;
}

/// An output register: what is loaded in one cycle is on offer from the next.
class BeatRegister {
 public:
  explicit BeatRegister(sim::ByteStream& stream) : stream_(stream) {}

  void load(Beat&& beat) { beat_ = std::move(beat); }
  [[nodiscard]] bool full() const { return beat_.has_value(); }
  /// Call it first in each cycle. True if it can be loaded.
  bool drain(sim::Cycle now) {
    if (beat_ && ready(stream_, now)) {
      const sim::Slice& packet = beat_->packet;
      const std::uint32_t begin = (packet.length - 1) / stream_.width() * stream_.width();
      stream_.write({packet.buffer, packet.offset, begin, packet.length, {now, 1}, beat_->last});
      beat_.reset();
    }
    return !beat_;
  }

 private:
  sim::ByteStream& stream_;
  std::optional<Beat> beat_;
};

/// A FIFO of records whose first is on offer.
class RecordQueue {
 public:
  explicit RecordQueue(RecordStream& stream) : stream_(stream) {}

  void load(Record&& record) { records_.push(std::move(record)); }
  [[nodiscard]] std::size_t size() const { return records_.size(); }
  /// Call it first in each cycle. True if that leaves it empty.
  bool drain(sim::Cycle now) {
    if (!records_.empty() && ready(stream_, now)) stream_.write(now, records_.pop());
    return records_.empty();
  }

 private:
  RecordStream& stream_;
  sim::Ring<Record> records_;
};

}  // namespace rnicsim::rtl::ports
