// Valid/ready streams within one clock domain, moved in bursts.
//
// A stream is a FIFO of `depth` beats. Beat by beat its contract is:
//   - one beat at most is written in a cycle, and one at most is taken;
//   - a beat written in cycle c can be taken from c + 1;
//   - a slot emptied in cycle c can be written from c + 1;
//   - in a stalled cycle (see StreamConfig) nothing can be written: the writer sees ready low.
// A block commits a whole run of consecutive cycles at once, even one that lies in the future, as
// soon as the beats and slots that it needs are committed. Commitments are final, so the result is
// that of stepping every cycle.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "model/sim/buffer.h"
#include "model/sim/probe.h"
#include "model/sim/process.h"
#include "model/sim/random.h"
#include "model/sim/report.h"
#include "model/sim/ring.h"

namespace rnicsim::sim {

/// `beats` beats in consecutive cycles from `first`.
struct Run {
  Cycle first = 0;
  std::uint32_t beats = 0;

  [[nodiscard]] Cycle end() const { return first + beats; }
  explicit operator bool() const { return beats != 0; }
};

struct StreamConfig {
  std::uint32_t depth = 2;
  /// Stalled cycles are a pure function of this probability, the seed and the cycle.
  Probability stall;
  std::uint64_t stall_seed = 0;
  /// Grant one beat at a time and never more than a cycle ahead. This must change no result.
  bool beat_by_beat = false;
};

/// Slots, stalls and wake-ups: the part of a stream that does not depend on what it carries.
class StreamBase : public Part {
 public:
  /// Each end connects itself once, before cycle 0.
  void connect_writer(Process& writer) { writer_ = &writer; }
  void connect_reader(Process& reader) { reader_ = &reader; }
  /// For a reader that can act on a write as soon as it is committed: see Process::follow().
  void connect_follower(Process& reader) {
    reader_ = &reader;
    followed_ = !config_.beat_by_beat;
  }
  [[nodiscard]] const StreamConfig& config() const { return config_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// The earliest run of at most `wanted` beats, not before `from` or now, that can be written. If
  /// it is not known yet the run is empty, and the writer is woken no later than that run starts.
  Run room(Cycle from, std::uint32_t wanted) {
    from = latest(from, next_write_, writer_->now());
    // The usual case: slots freed in the past, which no longer need dates.
    if (plain_ && (free_ >= wanted || collect(wanted))) return {from, wanted};
    return room_by_dates(from, wanted);
  }

  /// Fires for every run that the reader commits.
  Probe<Run> on_take;

  void report(Report& report) const override;

 protected:
  /// `owner` is the block under whose name a stream that is stuck is reported.
  StreamBase(Block& owner, std::string name, const StreamConfig& config);

  void commit_write(Run run, bool was_empty) {
    next_write_ = run.end();
    queued_ += run.beats;
    if (free_ >= run.beats) {
      free_ -= run.beats;
    } else {
      use_dated_slots(run.beats);
    }
    if (!was_empty) return;
    followed_ ? reader_->follow(run.first + 1) : reader_->wake_at(run.first + 1);
  }
  void commit_take(Run run) {
    next_take_ = run.end();
    queued_ -= run.beats;
    // Slots that the writer cannot reach before they are empty need no dates.
    if (freed_.empty() && run.first < next_write_ + free_) {
      free_ += run.beats;
    } else {
      freed_.push({run.first + 1, run.beats});
    }
    if (writer_waits_) {
      writer_waits_ = false;
      writer_->wake_at(run.first + 1);
    }
    on_take(run);
  }
  [[nodiscard]] Cycle next_take() const { return next_take_; }

 private:
  bool collect(std::uint32_t wanted);
  Run room_by_dates(Cycle from, std::uint32_t wanted);
  void use_dated_slots(std::uint32_t beats);
  [[nodiscard]] bool stalled(Cycle cycle) const {
    return config_.stall.hit_by(mix(config_.stall_seed + cycle));
  }

  Process* writer_ = nullptr;
  Process* reader_ = nullptr;
  Cycle next_write_ = 0;
  Cycle next_take_ = 0;
  std::uint32_t free_;  // slots that the next writes can use whenever they happen
  std::uint32_t queued_ = 0;
  bool plain_;  // no stalls, whole bursts
  bool followed_ = false;
  bool writer_waits_ = false;
  Ring<Run> freed_;  // further slots, by the cycle from which each can be written
  StreamConfig config_;
  std::string name_;
};

/// Consecutive beats of one packet. The packet's bytes start at `offset` in `buffer`; only those
/// before `end` have arrived, and its length is unknown until `last`. Every beat but the last is
/// full, and a packet has at least one byte. The reader may change the bytes it has taken.
struct Burst {
  BufferRef buffer;
  std::uint32_t offset = 0;
  std::uint32_t begin = 0;  // position in the packet of this burst's first byte
  std::uint32_t end = 0;    // one past its last
  Run run;
  bool last = false;
  bool error = false;  // with `last`: the packet is bad (tuser)

  [[nodiscard]] std::uint8_t* packet() const { return buffer.data() + offset; }
};

/// A stream of packets, like AXI4-Stream, `width` bytes a beat.
class ByteStream final : public StreamBase {
 public:
  ByteStream(Block& owner, std::string name, std::uint32_t width, const StreamConfig& config)
      : StreamBase(owner, std::move(name), config), width_(width) {}

  [[nodiscard]] std::uint32_t width() const { return width_; }
  [[nodiscard]] std::uint32_t beats_for(std::uint32_t bytes) const {
    return ceil_div(bytes, width_);
  }

  /// `burst.run` is a run that room() granted, or the start of one.
  void write(Burst burst) {
    const bool was_empty = bursts_.empty();
    const Run run = burst.run;
    // The probe sees it in place, so that `burst` can stay in registers.
    Burst& queued = bursts_.push(std::move(burst));
    on_write(queued);
    queued.run.first = run.first + 1;
    commit_write(run, was_empty);
  }

  /// What is left of the oldest burst, dated with the earliest cycles in which it can be taken,
  /// which may lie in the future. If there is none, the reader is woken when one is visible.
  Burst* peek() {
    if (bursts_.empty()) return nullptr;
    Burst& burst = bursts_.front();
    burst.run.first = std::max(burst.run.first, next_take());
    return &burst;
  }
  /// Takes the first `run.beats` beats of the burst from peek(), no earlier than it allows.
  void take(Run run) {
    Burst& burst = bursts_.front();
    if (run.beats == burst.run.beats) {
      bursts_.pop();
    } else {
      burst.begin += run.beats * width_;
      burst.run = {run.end(), burst.run.beats - run.beats};
    }
    commit_take(run);
  }

  /// Fires for every burst written, dated with the cycles of the write.
  Probe<const Burst&> on_write;

 private:
  std::uint32_t width_;
  Ring<Burst> bursts_;
};

/// A stream of records, one beat each, such as header fields on parallel wires.
template <class T>
class ItemStream final : public StreamBase {
 public:
  struct Item {  // NOLINT(bugprone-exception-escape): moving a small_vector never allocates
    Cycle cycle = 0;
    T value{};
  };

  ItemStream(Block& owner, std::string name, const StreamConfig& config)
      : StreamBase(owner, std::move(name), config) {}

  /// `cycle` is one that room() granted.
  void write(Cycle cycle, const T& value) {
    on_write(cycle, value);
    commit_write({cycle, 1}, items_.empty());
    Item& item = items_.append();
    item.cycle = cycle + 1;
    item.value = value;
  }

  /// The oldest item, dated like ByteStream::peek().
  Item* peek() {
    if (items_.empty()) return nullptr;
    Item& item = items_.front();
    item.cycle = std::max(item.cycle, next_take());
    return &item;
  }
  void take(Cycle cycle) {
    items_.pop();
    commit_take({cycle, 1});
  }

  Probe<Cycle, const T&> on_write;

 private:
  Ring<Item> items_;
};

/// Writes one whole packet into a stream, over as many bursts as the stream needs.
class PacketWriter {
 public:
  explicit PacketWriter(ByteStream& stream) : stream_(stream) {}

  /// `packet` is not empty, and its first beat is ready in cycle `from`.
  void start(Slice packet, Cycle from, bool error = false);
  /// Writes what it can. True once the packet is committed; until then the writer will be woken.
  bool advance();

  [[nodiscard]] bool busy() const { return static_cast<bool>(packet_.buffer); }
  /// The cycle after the last beat committed.
  [[nodiscard]] Cycle end() const { return next_; }

 private:
  ByteStream& stream_;
  Slice packet_;
  std::uint32_t written_ = 0;
  Cycle next_ = 0;
  bool error_ = false;
};

}  // namespace rnicsim::sim
