// The NIC's DMA arbiter between the registers and FIFOs of module `dma`, cycle by cycle.
#include "pcie/datapath.h"
#include "pcie/dma_engine.h"
#include "rtl-bridge/kits/cycle_ports.h"
#include "rtl-bridge/kits/dma_parts.h"

namespace rnicsim::rtl::dma {
namespace {

using pcie::FlowClass;

constexpr std::size_t kFifoDepth = 4;

/// Makes TLP payloads of fetched bytes.
class Packer {
 public:
  Packer(sim::Block& block, EdgeStreams& streams)
      : block_(block), in_(streams.packets(kWriteData)), out_(streams.packets(kTxPayload)) {}

  void add(std::uint32_t lead, std::uint32_t bytes) {
    jobs_.push({lead, bytes, pcie::blank_payload(block_.buffers(), lead, bytes)});
  }
  [[nodiscard]] std::size_t size() const { return jobs_.size(); }
  [[nodiscard]] bool busy() const { return out_.full(); }

  void step() {
    if (!out_.drain(block_.now()) || jobs_.empty()) return;
    const Job& job = jobs_.front();
    if (sent_ < job.bytes) {
      if (!ports::offered(in_, block_)) return;
      const sim::Slice packet = ports::take_beat(in_, block_).packet;
      const std::uint32_t end = std::min(packet.length, job.bytes);
      if (end > sent_) {
        std::copy(packet.data() + sent_, packet.data() + end,
                  job.payload.data() + job.lead + sent_);
      }
    }
    sent_ = std::min(sent_ + in_.width(), job.payload.length);
    const bool last = sent_ == job.payload.length;
    out_.load({job.payload.part(0, sent_), last});
    if (!last) return;
    sent_ = 0;
    jobs_.pop();
  }

 private:
  struct Job {
    std::uint32_t lead = 0;
    std::uint32_t bytes = 0;
    sim::Slice payload;
  };

  sim::Block& block_;
  sim::ByteStream& in_;
  ports::BeatRegister out_;
  sim::Ring<Job> jobs_;
  std::uint32_t sent_ = 0;
};

/// Three stages for completions: the header, a beat held back, and the output register.
class Unpacker {
 public:
  Unpacker(sim::Block& block, EdgeStreams& streams, pcie::ReadTracker& reads, sim::Cycle latency)
      : block_(block),
        streams_(streams),
        reads_(reads),
        latency_(latency),
        in_(streams.packets(kRxPayload)),
        out_(streams.packets(kReadData)) {}

  [[nodiscard]] bool busy() const { return out_.full() || held_ || current_; }

  void step() {
    const sim::Cycle now = block_.now();
    if (place_) ports::put(streams_.records(kPlace), now, flat::pack<Record>(*place_));
    if (status_) ports::put(streams_.records(kReadStatus), now, flat::pack<Record>(*status_));
    place_.reset();
    status_.reset();
    if (!ending_.empty() && ending_.front().cycle <= now) reads_.release(ending_.pop().read);
    if (out_.drain(now)) move_beats();
    if (!current_) take_header();
    if (status_) block_.wake_next();
    if (!ending_.empty()) block_.wake_at(ending_.front().cycle);
  }

 private:
  struct Ending {
    sim::Cycle cycle = 0;  // the last in which the read holds its tag
    std::uint16_t read = 0;
  };

  void move_beats() {
    if (held_ && whole_) {
      put_out();
      end(*held_);
      held_.reset();
    }
    if (!current_ || (current_->ok && !ports::offered(in_, block_))) return;
    whole_ = true;
    if (current_->ok) {
      ports::Beat beat = ports::take_beat(in_, block_);
      payload_ = std::move(beat.packet);
      whole_ = beat.last;
    }
    if (held_) {
      put_out();
    } else {
      held_ = current_;
      sent_ = 0;
    }
    if (whole_) current_.reset();
  }

  void put_out() {
    if (!held_ || !held_->ok || sent_ == held_->bytes) return;
    sent_ = std::min(sent_ + in_.width(), held_->bytes);
    out_.load({payload_.part(held_->lead, sent_), sent_ == held_->bytes});
  }

  void end(const pcie::DmaLanding& landing) {
    payload_ = {};
    if (landing.ends_job) status_ = Status{landing.id, landing.job_failed ? 1U : 0U};
    if (!landing.ends_read) return;
    ending_.push({block_.now() + latency_ + pcie::DmaEngine::kReleaseCycles - 1, landing.read});
  }

  void take_header() {
    RecordStream& headers = streams_.records(kRxHeader);
    const RecordStream::Item* header = ports::offered(headers, block_);
    if (header == nullptr) return;
    const pcie::DmaLanding landing = reads_.land(header_from(header->value).completion());
    headers.take(block_.now());
    place_ = Piece{landing.id, landing.offset, landing.bytes, landing.ok ? 0U : 1U};
    current_ = landing;
  }

  sim::Block& block_;
  EdgeStreams& streams_;
  pcie::ReadTracker& reads_;
  sim::Cycle latency_;
  sim::ByteStream& in_;
  ports::BeatRegister out_;
  std::optional<pcie::DmaLanding> current_;
  std::optional<pcie::DmaLanding> held_;
  sim::Slice payload_;  // of the one held, as far as it has come
  bool whole_ = false;
  std::uint32_t sent_ = 0;
  std::optional<Piece> place_;
  std::optional<Status> status_;
  sim::Ring<Ending> ending_;
};

class Golden final : public sim::Block, private pcie::DmaArbiter::Credits {
 public:
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, const Geometry& geometry,
         EdgeStreams& streams, pcie::DmaArbiter* arbiter)
      : Block(name, clock),
        streams_(streams),
        own_arbiter_(arbiter == nullptr ? std::make_unique<pcie::DmaArbiter>(*this) : nullptr),
        arbiter_(arbiter == nullptr ? *own_arbiter_ : *arbiter),
        datapath_(streams.packets(kTxPayload).width()),
        depth_(geometry.at("Depth")),
        headers_(streams.records(kTxHeader)),
        packer_(*this, streams),
        unpacker_(*this, streams, arbiter_.reads(), geometry.at("Latency")) {
    ports::connect(streams, *this, ports::Side::kModule);
  }

 private:
  // The turn sees nothing that changes in its own cycle.
  void step() override {
    const bool room = headers_.size() < kFifoDepth && packer_.size() < kFifoDepth &&
                      used_.transmit_buffer < settings_.transmit_buffer;
    const std::optional<pcie::DmaJob> job = take_request();
    bool changed = job || headers_.size() != 0 || packer_.size() != 0;
    headers_.drain(now());
    packer_.step();
    if (room && now() >= datapath_free_) changed |= take_turn();
    const std::uint32_t in_flight = arbiter_.reads().in_flight();
    unpacker_.step();
    changed |= in_flight != arbiter_.reads().in_flight();
    if (job) arbiter_.add(*job);
    changed |= take_returns();
    changed |= take_settings();
    if (changed || packer_.busy() || unpacker_.busy()) wake_next();
  }

  std::optional<pcie::DmaJob> take_request() {
    RecordStream& requests = streams_.records(kRequest);
    const RecordStream::Item* item = ports::offered(requests, *this);
    if (item == nullptr) return {};
    const auto request = flat::unpack<Request>(item->value.data());
    const auto channel = static_cast<std::uint8_t>(request.channel % kChannels);
    if (arbiter_.queued(channel) == depth_) return {};
    requests.take(now());
    return pcie::DmaJob{channel,
                        static_cast<pcie::DmaJob::Kind>(request.kind),
                        static_cast<std::uint16_t>(request.function),
                        static_cast<std::uint32_t>(request.id),
                        request.address,
                        static_cast<std::uint32_t>(request.length)};
  }

  template <class R>
  void pulse(Port port, const R& record) {
    ports::put(streams_.records(port), now(), flat::pack<Record>(record));
  }

  bool take_turn() {
    pcie::DmaPiece piece;
    if (!arbiter_.choose(*this, piece)) return false;
    const std::uint32_t padded = pcie::padded_bytes(piece.lead, piece.bytes);
    datapath_free_ = now() + datapath_.cycles_for(padded);
    if (piece.last) pulse(kSlot, Slot{piece.channel});
    if (piece.ends) pulse(kWriteStatus, Status{piece.id, piece.refused ? 1U : 0U});
    if (piece.bytes != 0) {
      pulse(kFetch, Piece{piece.id, piece.offset, piece.bytes});
      packer_.add(piece.lead, piece.bytes);
    }
    if (piece.has_tlp) {
      headers_.load(header_record<Record>(piece.tlp, kTxHeaderBytes));
      count(cost_of(piece.tlp, padded), 1);
    }
    return true;
  }

  bool cover(FlowClass flow, std::uint32_t payload_bytes) override {
    const auto fits = [](std::uint64_t limit, std::uint64_t used, std::uint64_t amount) {
      return limit == 0 || (used & 0xFFFFU) + amount <= limit;
    };
    const std::uint32_t data = sim::ceil_div(payload_bytes, pcie::kDataCreditBytes);
    if (flow == FlowClass::kNonPosted) {
      return fits(settings_.non_posted_headers, used_.non_posted_headers, 1);
    }
    if (flow == FlowClass::kPosted) {
      return fits(settings_.posted_headers, used_.posted_headers, 1) &&
             fits(settings_.posted_data, used_.posted_data, data);
    }
    return fits(settings_.completion_headers, used_.completion_headers, 1) &&
           fits(settings_.completion_data, used_.completion_data, data);
  }

  void count(const Returned& amounts, std::int64_t sign) {
    auto used = std::bit_cast<flat::Values<Returned>>(used_);
    const auto change = std::bit_cast<flat::Values<Returned>>(amounts);
    for (std::size_t i = 0; i < used.size(); ++i) {
      used[i] += static_cast<std::uint64_t>(sign) * change[i];
    }
    used_ = std::bit_cast<Returned>(used);
  }

  bool take_returns() {
    const auto returned = ports::take<Returned>(streams_.records(kReturned), *this);
    if (returned) count(*returned, -1);
    return returned.has_value();
  }

  bool take_settings() {
    const auto taken = ports::take<Settings>(streams_.records(kSettings), *this);
    if (!taken) return false;
    settings_ = *taken;
    pcie::DmaSettings settings;
    settings.bus_master = settings_.bus_master != 0;
    settings.ten_bit_tags = settings_.ten_bit_tags != 0;
    settings.mps = size_of_code(settings_.max_payload);
    settings.mrrs = size_of_code(settings_.max_read_request);
    settings.tags = static_cast<std::uint32_t>(settings_.tags);
    settings.reserved_tags = static_cast<std::uint32_t>(settings_.reserved_tags);
    settings.buffer_bytes = static_cast<std::uint32_t>(settings_.completion_buffer);
    settings.reserved_bytes = static_cast<std::uint32_t>(settings_.reserved_bytes);
    arbiter_.set(settings);
    return true;
  }

  EdgeStreams& streams_;
  std::unique_ptr<pcie::DmaArbiter> own_arbiter_;
  pcie::DmaArbiter& arbiter_;
  pcie::Datapath datapath_;
  std::uint64_t depth_;
  Settings settings_;
  Returned used_;
  sim::Cycle datapath_free_ = 0;
  ports::RecordQueue headers_;
  Packer packer_;
  Unpacker unpacker_;
};

}  // namespace

Returned cost_of(const pcie::Tlp& tlp, std::uint32_t payload_bytes) {
  const std::uint32_t data = sim::ceil_div(payload_bytes, pcie::kDataCreditBytes);
  Returned cost{.transmit_buffer = tlp.header_bytes() + payload_bytes};
  if (tlp.flow_class() == FlowClass::kNonPosted) {
    cost.non_posted_headers = 1;
  } else if (tlp.flow_class() == FlowClass::kPosted) {
    cost.posted_headers = 1;
    cost.posted_data = data;
  } else {
    cost.completion_headers = 1;
    cost.completion_data = data;
  }
  return cost;
}

std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                        const Geometry& geometry, EdgeStreams& streams,
                                        pcie::DmaArbiter* arbiter) {
  return std::make_unique<Golden>(name, clock, geometry, streams, arbiter);
}

}  // namespace rnicsim::rtl::dma
