#include <fmt/core.h>

#include <algorithm>

#include "rtl-bridge/pins/lockstep.h"

namespace rnicsim::rtl {
namespace {

// Boost's own copy and comparison go byte by byte.
void copy_bytes(const std::uint8_t* bytes, std::size_t count, Record& into) {
  into.resize(count, boost::container::default_init);
  std::memcpy(into.data(), bytes, count);
}

bool same_bytes(const Record& left, const Record& right) {
  return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size()) == 0;
}

/// Drives ready from the stream's room.
class Output : public Lockstep {
 public:
  Output(const LockstepSetting& setting, sim::StreamBase& stream)
      : Lockstep(setting, "valid"),
        view_(setting.wiring.view),
        allowance_(setting.allowance),
        tally_(setting.tally),
        stream_(stream),
        hold_(setting.wiring.hold_check(0)) {
    stream.connect_writer(setting.adapter);
  }

  void drive(sim::Cycle cycle) final {
    if (!channel().ready) return;
    ready_ = reached(next_room(cycle), cycle);
    channel().ready.drive(ready_);
  }
  [[nodiscard]] bool holds_up() const final {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): the stream's event, without the model's
    return !ready_ && Transactor::next_event() == sim::kNever;
  }

 protected:
  bool handshake(sim::Cycle cycle, bool valid) {
    hold_.sample(place(), cycle, valid, ready_);
    if (valid && place().transaction >= allowance_.packets) {
      fail(place(), cycle, "valid", "0, since every input has had its output", "1");
    }
    const bool transfers = valid && ready_;
    check_timing(cycle, transfers);
    note_waiting(valid && !transfers, cycle);
    if (transfers && !channel().ready && next_room(cycle) != cycle) {
      fail(place(), cycle, "valid", "0, since the reader has no room", "1");
    }
    return transfers;
  }

  void compare_whole(Transaction& expected, const Seen& actual) {
    if (const std::optional<Mismatch> found = view_.compare(expected, actual, tally_.waived)) {
      const Difference& difference = found->difference;
      fail(place(), found->cycle, difference.field, difference.expected, difference.actual);
    }
  }

  const View& view_;
  const Allowance& allowance_;
  Tally& tally_;

 private:
  sim::Cycle next_room(sim::Cycle cycle) {
    const sim::Run room = stream_.room(cycle, 1);
    return room ? room.first : sim::kNever;
  }

  sim::StreamBase& stream_;
  HoldCheck hold_;
  bool ready_ = true;
};

/// Gathers each packet in a fresh buffer with headroom, and passes it on a beat at a time.
class PacketOutput final : public Output {
 public:
  PacketOutput(const LockstepSetting& setting, const BeatPins& pins)
      : Output(setting, setting.streams.packets(setting.index)),
        pins_(pins),
        stream_(setting.streams.packets(setting.index)),
        buffers_(setting.adapter.buffers()),
        namer_(setting.namer),
        waives_(view_.waives()),
        has_bad_(!setting.wiring.binding.bad.text.empty()) {
    if (!timed()) return;
    sim::ByteStream& shadow = setting.shadows->packets(setting.index);
    shadow.connect_reader(setting.adapter);
    // The RTL writes single beats, so that is how they are taken.
    stream_.on_take.listen([&shadow](sim::Run run) { shadow.take(run); });
    shadow.on_write.listen([this](const sim::Burst& burst) {
      expected_.push(burst);
      expect(burst.run);
    });
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    if (!handshake(cycle, channel().offers())) return 0;
    const bool last = pins_.last();
    const std::uint32_t begin = length_;
    const std::uint32_t bytes = pins_.checked_bytes(place(), cycle, begin == 0);
    // The length is not known yet. Pages of the buffer that stay untouched cost nothing.
    if (begin == 0) packet_ = buffers_.get(sim::BufferPool::kCapacities.back());
    if (begin + bytes > allowance_.packet_bytes) too_long(cycle, begin + bytes);
    std::uint8_t* beat = packet_.data() + sim::kHeadroom + begin;
    pins_.read(beat, bytes);
    const bool bad = timed() ? compare(cycle, {beat, bytes}, last) : last && pins_.bad();

    length_ = last ? 0 : begin + bytes;
    stream_.write({last ? std::move(packet_) : packet_, sim::kHeadroom, begin, begin + bytes,
                   sim::Run{cycle, 1}, last, bad});
    if (last) end_transaction();
    return 1;
  }

 private:
  [[noreturn]] void too_long(sim::Cycle cycle, std::uint32_t bytes) const {
    fail(place(), cycle, "last",
         fmt::format("within {} bytes, the most that its inputs can make", allowance_.packet_bytes),
         fmt::format("a packet of {} bytes or more", bytes));
  }

  /// Returns whether the beat ends a bad packet.
  bool compare(sim::Cycle cycle, protocol::Bytes beat, bool is_last) {
    sim::Burst& burst = expected_.front();
    const std::uint32_t bytes = std::min(pins_.lanes(), burst.end - burst.begin);
    const bool last = burst.last && burst.begin + bytes == burst.end;
    const bool bad = last && burst.error;
    if (last != is_last) fail(place(), cycle, "last", hex(last ? 1 : 0), hex(is_last ? 1 : 0));
    if (bytes != beat.size()) {
      fail(place(), cycle, "keep", fmt::format("{} bytes", bytes),
           fmt::format("{} bytes", beat.size()));
    }
    const protocol::Bytes wanted(burst.packet() + burst.begin, bytes);
    if (waives_) {
      compare_later(cycle, wanted, beat, last, bad);
    } else if (std::memcmp(wanted.data(), beat.data(), bytes) != 0) {
      const auto [expected, actual] = std::ranges::mismatch(wanted, beat);
      fail(place(), cycle, name_of(static_cast<std::uint32_t>(&*expected - burst.packet())),
           hex(*expected), hex(*actual));
    }
    if (has_bad_ && bad != pins_.bad())
      fail(place(), cycle, "user", hex(bad ? 1 : 0), hex(bad ? 0 : 1));

    burst.begin += bytes;
    if (burst.begin == burst.end) expected_.pop();
    if (last) ++tally_.compared;
    return bad;
  }

  /// A waiver changes checksums further on, so it takes the whole packet.
  void compare_later(sim::Cycle cycle, protocol::Bytes wanted, protocol::Bytes beat, bool last,
                     bool bad) {
    whole_.bytes.insert(whole_.bytes.end(), wanted.begin(), wanted.end());
    seen_.bytes.insert(seen_.bytes.end(), beat.begin(), beat.end());
    seen_.beats.push_back(seen_.last = cycle);
    if (!last) return;
    whole_.bad = seen_.bad = bad;
    compare_whole(whole_, seen_);
    whole_ = {};
    seen_ = {};
  }

  [[nodiscard]] std::string name_of(std::uint32_t offset) const {
    std::size_t newest = 0;
    while (!expected_[newest].last && newest + 1 < expected_.size()) ++newest;
    return namer_({expected_[newest].packet(), expected_[newest].end}, offset);
  }

  BeatPins pins_;
  sim::ByteStream& stream_;
  sim::BufferPool& buffers_;
  ByteNamer namer_;
  bool waives_;
  bool has_bad_;
  sim::BufferRef packet_;
  std::uint32_t length_ = 0;
  sim::Ring<sim::Burst> expected_;
  Transaction whole_;
  Seen seen_;
};

/// Records, pulses and levels.
class RecordOutput final : public Output {
 public:
  explicit RecordOutput(const LockstepSetting& setting)
      : Output(setting, setting.streams.records(setting.index)),
        stream_(setting.streams.records(setting.index)),
        seen_(setting.wiring.zero()),
        level_(seen_) {
    if (!timed()) return;
    RecordStream& shadow = setting.shadows->records(setting.index);
    shadow.connect_reader(setting.adapter);
    stream_.on_take.listen([&shadow](sim::Run run) { shadow.take(run.first); });
    shadow.on_write.listen([this](sim::Cycle cycle, const Record& record) {
      copy_bytes(record.data(), record.size(), expected_.append());
      expect({cycle, 1});
    });
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    if (!handshake(cycle, channel().valid ? channel().offers() : changed())) return 0;
    const Pin& packed = channel().packed;
    if (packed && channel().fields.empty()) {
      copy_bytes(packed.data, (packed.bits + 7) / 8, record_);
      if (timed() && !same_bytes(expected_.front(), record_)) translate(cycle);
    } else {
      translate(cycle);
    }
    if (timed()) {
      expected_.pop();
      ++tally_.compared;
    }
    stream_.write(cycle, record_);
    if (!channel().valid) channel().read(level_);
    end_transaction();
    return 1;
  }

 private:
  /// Sets record_ from the pins, through the view.
  void translate(sim::Cycle cycle) {
    channel().read(seen_);
    seen_.last = seen_.values_at = cycle;
    if (timed()) {
      const Record& wanted = expected_.front();
      golden_.bytes.assign(wanted.data(), wanted.data() + wanted.size());
      compare_whole(golden_, seen_);
    } else {
      view_.restore(seen_, golden_);
    }
    copy_bytes(golden_.bytes.data(), golden_.bytes.size(), record_);
  }

  bool changed() {
    if (channel().fields.empty()) {
      return !std::equal(level_.bytes.begin(), level_.bytes.end(), channel().packed.data);
    }
    channel().read(seen_);
    return seen_.bytes != level_.bytes || seen_.values != level_.values;
  }

  RecordStream& stream_;
  sim::Ring<Record> expected_;
  Seen seen_;
  Seen level_;
  Transaction golden_;
  Record record_;
};

}  // namespace

std::unique_ptr<Transactor> make_lockstep_output(const LockstepSetting& setting) {
  if (setting.wiring.beats) return std::make_unique<PacketOutput>(setting, *setting.wiring.beats);
  return std::make_unique<RecordOutput>(setting);
}

}  // namespace rnicsim::rtl
