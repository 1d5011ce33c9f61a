// The MAC's three modules between its memories and clock crossings, in a running NIC.
#include "model/mac/mac.h"

#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/mac_parts.h"

namespace rnicsim::rtl::mac {
namespace {

/// One module on streams that never refuse. What it puts out is passed on in the same cycle, as
/// over a wire, by listening to the writes; this block only empties the streams afterwards.
class Placed final : public sim::Block {
 public:
  Placed(const sc_core::sc_module_name& name, sim::Clock& clock, Module module,
         const NicParams& params, Site& site)
      : Block(name, clock),
        kit_(kit_of(module)),
        streams(*this, kit_.rules().edge(kit_.geometry(params)),
                static_cast<std::uint32_t>(kit_.geometry(params).at("Width") / 8),
                [](const Interface&) { return sim::StreamConfig{.depth = 1U << 24U}; }) {
    for (std::uint32_t index = 0; index < streams.edge().interfaces.size(); ++index) {
      const Interface& interface = streams.edge().interfaces[index];
      const bool packets = interface.kind == Interface::Kind::kPackets;
      sim::StreamBase& stream =
          packets ? static_cast<sim::StreamBase&>(streams.packets(index)) : streams.records(index);
      if (interface.direction == Interface::Direction::kInput) {
        stream.connect_writer(*this);
      } else {
        stream.connect_reader(*this);
        (packets ? packet_outputs_ : record_outputs_).push_back(index);
      }
    }
    module_ = site.place(kit_, clock, streams, [&](EdgeStreams& on) {
      return kit_.make_golden("model", clock, params, on);
    });
  }

  /// Written in `cycle`, or as soon after it as may be.
  void send(std::uint32_t interface, sim::Cycle cycle, const Record& record) const {
    RecordStream& stream = streams.records(interface);
    stream.write(stream.room(cycle, 1).first, record);
  }
  void send(std::uint32_t interface, sim::Burst beats) const {
    sim::ByteStream& stream = streams.packets(interface);
    beats.run = stream.room(beats.run.first, beats.run.beats);
    stream.write(std::move(beats));
  }
  void write(const RegisterWrite& write, sim::Cycle cycle = 0) const {
    send(kRegisters, cycle, record_of<Record>(write.bits(), RegisterWrite::kBytes));
  }

  void on_record(std::uint32_t interface,
                 const std::function<void(sim::Cycle, std::uint64_t)>& listener) const {
    streams.records(interface).on_write.listen([listener](sim::Cycle cycle, const Record& record) {
      listener(cycle, number_in({record.data(), record.size()}));
    });
  }
  void on_frame(std::uint32_t interface,
                const std::function<void(sim::Slice, bool)>& listener) const {
    streams.packets(interface).on_write.listen([listener](const sim::Burst& burst) {
      if (burst.last) listener({burst.buffer, burst.offset, burst.end}, burst.error);
    });
  }

 private:
  const ModuleKit& kit_;

 public:
  EdgeStreams streams;

 private:
  void step() override {
    for (const std::uint32_t index : packet_outputs_) {
      sim::ByteStream& stream = streams.packets(index);
      while (const sim::Burst* burst = stream.peek()) {
        stream.take({std::max(burst->run.first, now()), burst->run.beats});
      }
    }
    for (const std::uint32_t index : record_outputs_) {
      RecordStream& stream = streams.records(index);
      while (const RecordStream::Item* item = stream.peek()) {
        stream.take(std::max(item->cycle, now()));
      }
    }
  }

  std::vector<std::uint32_t> packet_outputs_;
  std::vector<std::uint32_t> record_outputs_;
  std::unique_ptr<sim::Block> module_;
};

class MacSplice final : public sim::Block, private MacLogic {
 public:
  MacSplice(const sc_core::sc_module_name& name, Mac& mac, const NicParams& params, Site& site)
      : Block(name, mac.clock()),
        mac_(mac.hand_over(*this)),
        sealers_{{{{"roce", clock(), Module::kTx, params, site}},
                  {{"plain", clock(), Module::kTx, params, site}}}},
        rx_("receive", mac_.clocks.word, Module::kRx, params, site),
        arbiter_("transmit", mac_.clocks.word, Module::kArbiter, params, site) {
    // In a NIC the modules keep their reset values until its firmware writes others.
    if (!mac.is_preset()) {
      for (const RegisterWrite& one : register_writes(mac.params())) {
        (one.address == MacWrite::kObey ? rx_ : arbiter_).write(one);
      }
    }
    for (const MacSource source : {MacSource::kRoce, MacSource::kPlain}) {
      sealer(source).module.on_frame(
          tx::kOut, [this, source](sim::Slice frame, bool) { enqueue(source, std::move(frame)); });
    }
    listen_to_arbiter();
    listen_to_receiver();
  }

 private:
  static constexpr sim::Cycle kAhead = MacClocks::kArbiterWords;

  struct Due {  // NOLINT(bugprone-exception-escape): moving a Record never allocates
    sim::Cycle word = 0;
    std::uint32_t interface = 0;
    Record record;
  };
  struct Sealer {
    Placed module;
    sim::Ring<Ticket> tickets;
    sim::Ring<Due> descriptors;
  };
  struct Chosen {
    Grant grant;
    sim::Cycle start = 0;
  };

  Sealer& sealer(MacSource source) { return sealers_.at(static_cast<std::size_t>(source)); }

  void seal(MacSource source, sim::Burst beats, const Ticket& ticket) override {
    if (beats.last) sealer(source).tickets.push(ticket);
    sealer(source).module.send(tx::kIn, std::move(beats));
  }

  void enqueue(MacSource source, sim::Slice frame) {
    Sealer& from = sealer(source);
    if (from.tickets.empty()) throw sim::CheckFailure("mac_tx: a frame that did not go in");
    const Ticket ticket = from.tickets.pop();
    const MacTransmitter::Queued& queued =
        mac_.transmitter.enqueue(source, std::move(frame), ticket);
    const Descriptor descriptor{queued.to_loop, queued.frame.bytes.length};
    from.descriptors.push({ticket.ready - kAhead, arbiter::kQueue0 + queued.priority,
                           record_of<Record>(descriptor.bits(), Descriptor::kBytes)});
    feeder_.wake_at(ticket.ready - kAhead);
  }

  void set_levels(const PerPriority<std::uint32_t>& bytes, sim::Cycle word) override {
    if (!levels_.empty() && levels_.back().word == word - kAhead) {
      levels_.back().record = record_of<Record>(bytes);
    } else if (bytes != latest_levels_) {
      levels_.push({word - kAhead, arbiter::kLevels, record_of<Record>(bytes)});
      feeder_.wake_at(word - kAhead);
    }
    latest_levels_ = bytes;
  }

  /// Descriptors are dated out of order between the two sealers, so they wait here until due.
  void feed_arbiter() {
    for (sim::Ring<Due>* queue : {&sealers_[0].descriptors, &sealers_[1].descriptors, &levels_}) {
      while (!queue->empty() && queue->front().word <= feeder_.now()) {
        const Due due = queue->pop();
        if (queue == &levels_ && due.record == std::exchange(levels_sent_, due.record)) continue;
        arbiter_.send(due.interface, feeder_.now(), due.record);
      }
      if (!queue->empty()) feeder_.wake_at(queue->front().word);
    }
  }

  void set_carrier(bool up, sim::Cycle word) override {
    if (up == std::exchange(carrier_, up)) return;
    const auto down = record_of<Record>(up ? 0 : 1, 1);
    rx_.send(rx::kLinkDown, word - mac_.clocks.receive_words - 1, down);
    arbiter_.send(arbiter::kLinkDown, word - kAhead, down);
  }

  void set_address(const protocol::MacAddress& address) override {
    std::uint64_t number = 0;
    for (const std::uint8_t byte : address) number = number << 8U | byte;
    arbiter_.write({kSource, number});
  }

  /// A register changes a cycle later than a level that is written with it.
  void write(const MacWrite& one, sim::Cycle word) override {
    if (one.address == MacWrite::kObey) {
      rx_.write({one.address, one.data}, word - mac_.clocks.receive_words - 2);
    } else {
      arbiter_.write({one.address, one.data}, word - kAhead - 1);
    }
  }

  void listen_to_arbiter() {
    arbiter_.on_record(arbiter::kGrant, [this](sim::Cycle cycle, std::uint64_t bits) {
      const Grant grant = Grant::of(bits);
      chosen_.push({grant, mac_.clocks.start_of(cycle + 1) + grant.lane});
      pass_grants();
    });
    arbiter_.on_frame(arbiter::kControl, [this](sim::Slice frame, bool) {
      pause_frames_.push(std::move(frame));
      pass_grants();
    });
  }

  void pass_grants() {
    while (!chosen_.empty() && !(chosen_.front().grant.pause && pause_frames_.empty())) {
      const Chosen chosen = chosen_.pop();
      mac_.transmitter.grant(
          {chosen.grant.priority, chosen.grant.pause ? pause_frames_.pop() : sim::Slice{}},
          chosen.start);
    }
  }

  void check(Arrival arrival) override {
    const sim::Slice& bytes = arrival.frame.bytes;
    if (bytes.length == 0)
      return mac_.receiver.deliver(std::move(arrival), FrameVerdict::kRunt, {});
    const std::uint32_t beats = sim::ceil_div(bytes.length, MacReceiver::kBeatBytes);
    rx_.send(rx::kIn, {bytes.buffer,
                       bytes.offset,
                       0,
                       bytes.length,
                       {arrival.checked - beats, beats},
                       true,
                       false});
    arrivals_.push(std::move(arrival));
  }

  void listen_to_receiver() {
    rx_.on_record(rx::kPaused, [this](sim::Cycle cycle, std::uint64_t priorities) {
      // The rest of the receive pipeline, after one word in mac_rx.
      arbiter_.send(arbiter::kPaused, cycle + mac_.clocks.receive_words - 1 - kAhead,
                    record_of<Record>(priorities, 1));
    });
    rx_.on_record(rx::kVerdict, [this](sim::Cycle, std::uint64_t verdict) {
      verdicts_.push(static_cast<FrameVerdict>(verdict));
      deliver();
    });
    rx_.on_frame(rx::kOut, [this](sim::Slice data, bool drop) {
      if (!drop) received_.push(std::move(data));
      deliver();
    });
  }

  void deliver() {
    while (!arrivals_.empty() && !verdicts_.empty()) {
      const bool data = verdicts_.front() == FrameVerdict::kData;
      if (data && received_.empty()) return;
      mac_.receiver.deliver(arrivals_.pop(), verdicts_.pop(),
                            data ? received_.pop() : sim::Slice{});
    }
  }

  void report(sim::Report& report) const override {
    report.has(sealers_[0].tickets.size() + sealers_[1].tickets.size(), "frames in mac_tx");
    report.has(arrivals_.size(), "frames in mac_rx");
  }

  Mac::Parts mac_;
  std::array<Sealer, 2> sealers_;
  Placed rx_;
  Placed arbiter_;
  sim::Method<&MacSplice::feed_arbiter> feeder_{*this, mac_.clocks.word};

  bool carrier_ = true;
  Levels latest_levels_{};
  Record levels_sent_ = record_of<Record>(Levels{});
  sim::Ring<Due> levels_;
  sim::Ring<Chosen> chosen_;
  sim::Ring<sim::Slice> pause_frames_;
  sim::Ring<Arrival> arrivals_;
  sim::Ring<FrameVerdict> verdicts_;
  sim::Ring<sim::Slice> received_;
};

}  // namespace

std::unique_ptr<sim::Block> splice(const char* name, Mac& mac, const NicParams& params,
                                   Site& site) {
  return std::make_unique<MacSplice>(name, mac, params, site);
}

}  // namespace rnicsim::rtl::mac
