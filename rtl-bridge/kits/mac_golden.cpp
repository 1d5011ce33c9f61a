// The MAC's own parts, stepped in the cycles of its three RTL modules.
#include <optional>

#include "model/mac/framing.h"
#include "rtl-bridge/kits/mac_parts.h"

namespace rnicsim::rtl::mac {
namespace {

void configure(PauseAnnouncer::Settings& settings, const RegisterWrite& write) {
  if (write.address == MacWrite::kQuanta) settings.quanta = static_cast<std::uint16_t>(write.data);
  if (write.address == MacWrite::kRefresh) settings.refresh_cycles = write.data & 0xFF'FFFFU;
  if (write.address == MacWrite::kGlobal) settings.global = (write.data & 1U) != 0;
  if (write.address != kSource) return;
  for (unsigned i = 0; i < 6; ++i) {
    settings.source[5 - i] = static_cast<std::uint8_t>(write.data >> 8 * i);
  }
}

/// A module with one packet output, behind a register.
class Golden : public sim::Block {
 public:
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, EdgeStreams& streams,
         std::uint32_t output)
      : Block(name, clock), streams_(streams), output_(streams.packets(output)) {
    for (std::uint32_t index = 0; index < streams.edge().interfaces.size(); ++index) {
      const Interface& interface = streams.edge().interfaces[index];
      sim::StreamBase& stream = interface.kind == Interface::Kind::kPackets
                                    ? static_cast<sim::StreamBase&>(streams.packets(index))
                                    : streams.records(index);
      if (interface.direction == Interface::Direction::kInput) {
        stream.connect_reader(*this);
      } else {
        stream.connect_writer(*this);
      }
    }
  }

 protected:
  virtual void cycle() = 0;
  virtual void write(const RegisterWrite& write) = 0;

  /// Null unless a record is on offer. If one is on its way, this block is woken for it.
  const Record* offer(std::uint32_t interface) {
    const RecordStream::Item* item = streams_.records(interface).peek();
    if (item == nullptr) return nullptr;
    if (item->cycle <= now()) return &item->value;
    wake_at(item->cycle);
    return nullptr;
  }
  void take(std::uint32_t interface) {
    streams_.records(interface).take(now());
    offer(interface);
  }
  /// Brings `level` up to date.
  void follow(std::uint32_t interface, unsigned& level) {
    const Record* record = offer(interface);
    if (record == nullptr) return;
    level = record->front();
    take(interface);
  }
  /// Takes the beat that is on offer, if there is one.
  std::optional<sim::Burst> take_beat(std::uint32_t interface) {
    sim::ByteStream& stream = streams_.packets(interface);
    const sim::Burst* burst = stream.peek();
    if (burst == nullptr) return {};
    wake_at(burst->run.first);
    if (burst->run.first > now()) return {};
    sim::Burst beat = *burst;
    beat.last = beat.last && beat.run.beats == 1;
    if (beat.run.beats > 1) beat.end = beat.begin + stream.width();
    stream.take({now(), 1});
    return beat;
  }

  /// What a register puts out in the next cycle.
  void put(std::uint32_t interface, std::uint64_t number, std::uint32_t bytes) {
    streams_.records(interface).write(now() + 1, record_of<Record>(number, bytes));
  }
  void load(sim::Burst beat) {
    loaded_ = std::move(beat);
    wake_next();
  }
  [[nodiscard]] bool loaded() const { return loaded_.has_value(); }
  /// Puts out the loaded beat if it is accepted. True if the register is free after that.
  bool unload() {
    if (!loaded_) return true;
    const sim::Run room = output_.room(now(), 1);
    if (room) wake_at(room.first);
    if (!room || room.first > now()) return false;
    loaded_->run = room;
    loaded_->error = loaded_->error && loaded_->last;
    output_.write(std::move(*loaded_));
    loaded_.reset();
    return true;
  }
  [[nodiscard]] std::uint32_t width() const { return output_.width(); }

  sim::Slice pause_frame(PauseAnnouncer& announcer, unsigned wanted) {
    sim::Slice frame = buffers().packet(protocol::kPauseFrameBytes);
    announcer.announce(wanted, now(), frame.data());
    return seal(std::move(frame), false, buffers());
  }

 private:
  void step() final {
    cycle();
    if (const Record* record = offer(kRegisters)) {
      write(RegisterWrite::of(number_in({record->data(), record->size()})));
      take(kRegisters);
      wake_next();
    }
  }

  EdgeStreams& streams_;
  sim::ByteStream& output_;
  std::optional<sim::Burst> loaded_;
};

class Tx final : public Golden {
 public:
  Tx(const sc_core::sc_module_name& name, sim::Clock& clock, EdgeStreams& streams)
      : Golden(name, clock, streams, tx::kOut) {}

 private:
  void write(const RegisterWrite& write) override { configure(announcer_.settings, write); }

  void cycle() override {
    follow(tx::kPauseRequest, wanted_);
    if (!unload()) return;
    if (sealed_.length != 0) return load_sealed();
    if (next_byte_ == 0) wake_at(announcer_.due(wanted_));
    if (next_byte_ == 0 && announcer_.due(wanted_) <= now()) {
      sealed_ = pause_frame(announcer_, wanted_);
      bad_ = false;
      return;
    }
    std::optional<sim::Burst> beat = take_beat(tx::kIn);
    if (!beat) return;
    if (!beat->last) {
      next_byte_ = beat->end;
      return load(std::move(*beat));
    }
    bad_ = beat->error;
    sealed_ = seal(copy_of({beat->buffer, beat->offset, beat->end}, buffers()), bad_, buffers());
    load_sealed();
  }

  void load_sealed() {
    const std::uint32_t end = std::min(sealed_.length, next_byte_ + width());
    const bool last = end == sealed_.length;
    load({sealed_.buffer, sealed_.offset, next_byte_, end, {}, last, bad_});
    next_byte_ = last ? 0 : end;
    if (last) sealed_ = {};
  }

  PauseAnnouncer announcer_;
  unsigned wanted_ = 0;
  std::uint32_t next_byte_ = 0;
  sim::Slice sealed_;  // a frame that is whole, and not all loaded yet
  bool bad_ = false;
};

class Rx final : public Golden {
 public:
  Rx(const sc_core::sc_module_name& name, sim::Clock& clock, std::uint32_t word_bytes,
     EdgeStreams& streams)
      : Golden(name, clock, streams, rx::kOut) {
    timers_.settings.quantum_cycles = protocol::kPauseQuantumBits / 8 / word_bytes;
  }

 private:
  void write(const RegisterWrite& write) override {
    if (write.address != MacWrite::kObey) return;
    timers_.settings.pfc = write.data & kAllPriorities;
    timers_.settings.global = (write.data & MacWrite::kObeyGlobal) != 0;
  }

  void cycle() override {
    const unsigned before = timers_.paused();
    follow(rx::kLinkDown, down_);
    if (unload()) move_beats();
    if (down_ != 0) timers_.forget();
    wake_at(timers_.run(now()));
    if (timers_.paused() != before) put(rx::kPaused, timers_.paused(), 1);
  }

  void move_beats() {
    std::optional<sim::Burst> beat = take_beat(rx::kIn);
    if (beat && beat->last) check(*beat);
    if (held_ && beat && !held_->last && beat->end <= beat->begin) {
      // Nothing but FCS, so the beat before it is the last.
      beat->begin = held_->begin;
      load(std::move(*beat));
      held_.reset();
    } else if (beat || (held_ && held_->last)) {
      if (held_) load(std::move(*held_));
      held_ = std::move(beat);
    }
  }

  void check(sim::Burst& last) {
    const Frame frame{{last.buffer, last.offset, last.end}};
    FrameVerdict verdict = verdict_on(frame);
    if (last.error && verdict != FrameVerdict::kRunt) verdict = FrameVerdict::kBadFcs;
    put(rx::kVerdict, static_cast<std::uint64_t>(verdict), 1);
    const auto request = protocol::parse_pause_frame(frame.without_fcs());
    if (verdict == FrameVerdict::kPause && request) timers_.obey(*request, now());
    if (verdict != FrameVerdict::kRunt) last.end -= protocol::kFcsBytes;
    last.error = verdict != FrameVerdict::kData;
  }

  PauseTimers timers_;
  unsigned down_ = 0;
  std::optional<sim::Burst> held_;
};

class Arbiter final : public Golden {
 public:
  Arbiter(const sc_core::sc_module_name& name, sim::Clock& clock, std::uint32_t word_bytes,
          EdgeStreams& streams)
      : Golden(name, clock, streams, arbiter::kControl), word_bytes_(word_bytes) {}

 private:
  void write(const RegisterWrite& write) override {
    configure(announcer_.settings, write);
    if (write.address == MacWrite::kLossless)
      watch_.settings.lossless = write.data & kAllPriorities;
    if (write.address == MacWrite::kXoff) xoff_ = static_cast<std::uint32_t>(write.data);
    if (write.address == MacWrite::kXon) xon_ = static_cast<std::uint32_t>(write.data);
    if (write.address == MacWrite::kStorm) watch_.settings.storm_cycles = write.data;
    if (write.address >= MacWrite::kCost0 &&
        write.address < MacWrite::kCost0 + protocol::kPriorities) {
      arbiter_.set_cost(write.address - MacWrite::kCost0, static_cast<std::uint16_t>(write.data));
    }
  }

  void cycle() override {
    follow(arbiter::kLinkDown, down_);
    follow(arbiter::kPaused, paused_);
    watch_buffers();
    if (down_ != 0) announcer_.forget();
    if (loaded()) {
      unload();
      return;
    }
    const unsigned wanted = down_ != 0 ? 0 : watch_.pausing();
    const unsigned ready = ready_priorities();
    const sim::Cycle next = std::max(ready != 0 ? 0 : announcer_.due(wanted), free_ / word_bytes_);
    wake_at(next);
    if (next > now()) return;
    if (announcer_.due(wanted) <= now()) {
      const sim::Slice frame = pause_frame(announcer_, wanted);
      load({frame.buffer, frame.offset, 0, frame.length, {}, true, false});
      start({.pause = true}, frame.length);
    } else {
      const unsigned priority = arbiter_.pick(ready);
      arbiter_.charge(priority, start({.priority = priority}, first_of(priority).length));
      take(arbiter::kQueue0 + priority);
    }
  }

  void watch_buffers() {
    if (const Record* record = offer(arbiter::kLevels)) {
      levels_ = levels_in({record->data(), record->size()});
      take(arbiter::kLevels);
    }
    BufferMarks marks;
    for (unsigned priority = 0; priority < levels_.size(); ++priority) {
      if (levels_[priority] >= xoff_) marks.at_xoff |= 1U << priority;
      if (levels_[priority] > xon_) marks.above_xon |= 1U << priority;
    }
    watch_.sample(marks, now());
    wake_at(watch_.deadline());
  }

  /// One of length 0 if none is on offer.
  Descriptor first_of(unsigned priority) {
    const Record* record = offer(arbiter::kQueue0 + priority);
    return Descriptor::of(record == nullptr ? 0 : number_in({record->data(), record->size()}));
  }

  unsigned ready_priorities() {
    unsigned ready = 0;
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      const Descriptor first = first_of(priority);
      const bool waits = first.loops && (watch_.full() >> priority & 1U) != 0;
      if (first.length != 0 && !waits) ready |= 1U << priority;
    }
    return ready & ~paused_;
  }

  /// Returns the byte times that the frame takes.
  std::uint32_t start(Grant grant, std::uint32_t length) {
    const std::uint32_t bytes = protocol::kPreambleBytes + length + protocol::kInterFrameGapBytes;
    free_ = std::max(free_, now() * word_bytes_);
    grant.lane = free_ % word_bytes_;
    free_ += bytes;
    put(arbiter::kGrant, grant.bits(), Grant::kBytes);
    return bytes;
  }

  std::uint32_t word_bytes_;
  std::uint32_t xoff_ = kResetXoff;
  std::uint32_t xon_ = kResetXon;
  unsigned down_ = 0;
  unsigned paused_ = 0;
  Levels levels_{};
  std::uint64_t free_ = 0;  // a byte time
  BufferWatch watch_;
  PauseAnnouncer announcer_;
  EtsArbiter arbiter_;
};

}  // namespace

std::unique_ptr<sim::Block> make_golden(Module module, const char* name, sim::Clock& clock,
                                        std::uint32_t word_bytes, EdgeStreams& streams) {
  if (module == Module::kTx) return std::make_unique<Tx>(name, clock, streams);
  if (module == Module::kRx) return std::make_unique<Rx>(name, clock, word_bytes, streams);
  return std::make_unique<Arbiter>(name, clock, word_bytes, streams);
}

}  // namespace rnicsim::rtl::mac
