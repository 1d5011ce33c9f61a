// For models that are stepped cycle by cycle on streams of records, and for splices.
#pragma once

#include <optional>

#include "rtl-bridge/kits/edge_streams.h"

namespace rnicsim::rtl {

class RecordInput {
 public:
  RecordInput(sim::Process& reader, RecordStream& stream) : reader_(reader), stream_(stream) {
    stream.connect_reader(reader);
  }

  /// The record on offer in this cycle, or null. The reader is woken when there is one.
  const std::uint8_t* offered() {
    const RecordStream::Item* item = stream_.peek();
    if (item == nullptr) return nullptr;
    if (item->cycle <= reader_.now()) return item->value.data();
    reader_.wake_at(item->cycle);
    return nullptr;
  }
  void take() { stream_.take(reader_.now()); }

 private:
  sim::Process& reader_;
  RecordStream& stream_;
};

/// The model of stream_valid.sv and its data: what is loaded in one cycle is on offer in the next.
class RecordOutput {
 public:
  RecordOutput(sim::Process& writer, RecordStream& stream) : writer_(writer), stream_(stream) {
    stream.connect_writer(writer);
  }

  /// To be called first in every step. True if the register may be loaded; if not, the writer is
  /// woken when it may.
  bool drain() {
    if (!held_) return true;
    const sim::Run room = stream_.room(writer_.now(), 1);
    if (!room) return false;
    if (room.first != writer_.now()) {
      writer_.wake_at(room.first);
      return false;
    }
    stream_.write(room.first, *held_);
    held_.reset();
    return true;
  }
  void load(const Transaction& record) {
    held_.emplace(record.bytes.begin(), record.bytes.end());
    writer_.wake_next();
  }

 private:
  sim::Process& writer_;
  RecordStream& stream_;
  std::optional<Record> held_;
};

/// The streams of a splice whose queues are as long as they need to be.
inline sim::StreamConfig bottomless(const Interface& /*interface*/) { return {.depth = 1U << 24U}; }

/// Queues a record on a bottomless stream, in the first cycle that is free.
inline void enqueue(EdgeStreams& streams, const Transaction& record) {
  RecordStream& stream = streams.records(record.interface);
  stream.write(stream.room(0, 1).first, Record(record.bytes.begin(), record.bytes.end()));
}

}  // namespace rnicsim::rtl
