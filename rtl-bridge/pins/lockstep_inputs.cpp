#include <algorithm>

#include "rtl-bridge/pins/lockstep.h"

namespace rnicsim::rtl {
namespace {

class PacketInput final : public Lockstep {
 public:
  PacketInput(const LockstepSetting& setting, const BeatPins& pins)
      : Lockstep(setting, "ready"),
        pins_(pins),
        stream_(setting.streams.packets(setting.index)),
        buffers_(setting.adapter.buffers()),
        allowance_(setting.allowance) {
    stream_.connect_reader(setting.adapter);
    if (setting.shadows == nullptr) return;
    sim::ByteStream& shadow = setting.shadows->packets(setting.index);
    shadow.connect_writer(setting.adapter);
    stream_.on_write.listen([this, &shadow](const sim::Burst& burst) { copy(burst, shadow); });
    if (timed()) shadow.on_take.listen([this](sim::Run run) { expect(run); });
  }

  void drive(sim::Cycle cycle) override {
    if (waiting()) return;
    const sim::Burst* burst = stream_.peek();
    offered_ = reached(burst != nullptr ? burst->run.first : sim::kNever, cycle);
    channel().valid.drive(offered_);
    if (burst == nullptr || !offered_) return;
    last_ = burst->last && burst->run.beats == 1;
    pins_.show({burst->packet() + burst->begin, std::min(pins_.lanes(), burst->end - burst->begin)},
               burst->begin == 0, last_, burst->error);
    allowance_.admit(place().transaction, burst->end);
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    const bool transfers = offered_ && channel().accepts();
    check_timing(cycle, transfers);
    note_waiting(offered_ && !transfers, cycle);
    if (!transfers) return 0;
    stream_.take({cycle, 1});
    if (last_) end_transaction();
    return 1;
  }

 private:
  // The model changes packets in place, so it gets bytes of its own.
  void copy(const sim::Burst& burst, sim::ByteStream& shadow) {
    if (!copy_ || burst.packet() != original_) copy_ = buffers_.get(burst.buffer.capacity());
    original_ = burst.packet();
    sim::Burst twin = burst;
    twin.buffer = copy_;
    if (burst.last) copy_.reset();
    std::memcpy(twin.packet() + burst.begin, burst.packet() + burst.begin, burst.end - burst.begin);
    shadow.write(std::move(twin));
  }

  BeatPins pins_;
  sim::ByteStream& stream_;
  sim::BufferPool& buffers_;
  Allowance& allowance_;
  bool offered_ = false;
  bool last_ = false;
  sim::BufferRef copy_;
  const std::uint8_t* original_ = nullptr;
};

/// Records, pulses and levels.
class RecordInput final : public Lockstep {
 public:
  explicit RecordInput(const LockstepSetting& setting)
      : Lockstep(setting, "ready"),
        view_(setting.wiring.view),
        stream_(setting.streams.records(setting.index)),
        allowance_(setting.allowance) {
    if (holds_headers(view_.interface()))
      length_ = &view_.interface().layout.field("payload_length");

    stream_.connect_reader(setting.adapter);
    if (setting.shadows == nullptr) return;
    RecordStream& shadow = setting.shadows->records(setting.index);
    shadow.connect_writer(setting.adapter);
    stream_.on_write.listen(
        [&shadow](sim::Cycle cycle, const Record& record) { shadow.write(cycle, record); });
    if (timed()) shadow.on_take.listen([this](sim::Run run) { expect(run); });
  }

  void drive(sim::Cycle cycle) override {
    if (waiting()) return;
    const auto* item = stream_.peek();
    offered_ = reached(item != nullptr ? item->cycle : sim::kNever, cycle);
    if (channel().valid) channel().valid.drive(offered_);
    if (item != nullptr && offered_) show(item->value);
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    const bool transfers = offered_ && channel().accepts();
    check_timing(cycle, transfers);
    note_waiting(offered_ && !transfers, cycle);
    if (!transfers) return 0;
    stream_.take(cycle);
    end_transaction();
    return 1;
  }

 private:
  void show(const Record& record) {
    if (length_ != nullptr) {
      allowance_.admit(place().transaction,
                       static_cast<std::uint32_t>(length_->get(record.data())));
    }
    if (channel().packed && channel().fields.empty()) {
      std::memcpy(channel().packed.data, record.data(), (channel().packed.bits + 7) / 8);
      return;
    }
    golden_.bytes.assign(record.begin(), record.end());
    view_.project(golden_, seen_);
    channel().show(seen_);
  }

  const View& view_;
  RecordStream& stream_;
  Allowance& allowance_;
  const BitField* length_ = nullptr;
  bool offered_ = false;
  Transaction golden_;
  Seen seen_;
};

}  // namespace

std::unique_ptr<Transactor> make_lockstep_input(const LockstepSetting& setting) {
  if (setting.wiring.beats) return std::make_unique<PacketInput>(setting, *setting.wiring.beats);
  return std::make_unique<RecordInput>(setting);
}

}  // namespace rnicsim::rtl
