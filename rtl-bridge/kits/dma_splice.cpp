// Puts module `dma` between a NIC's DMA channels and its link. The requests' bytes, MSI-X and the
// crossing FIFOs stay with the NIC.
#include <fmt/core.h>

#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "pcie/dma_engine.h"
#include "pcie/subsystem.h"
#include "rtl-bridge/kits/cycle_ports.h"
#include "rtl-bridge/kits/dma_parts.h"
#include "rtl-bridge/kits/record_registers.h"
#include "rtl-bridge/predictors/dma_link_rules.h"

namespace rnicsim::rtl::dma {
namespace {

using pcie::FlowClass;

/// From the writing of an input until a turn can use it, and from a turn until its header is read.
constexpr sim::Cycle kPortCycles = 2;

class Splice final : public sim::Block, private pcie::DmaEngine::StandIn {
 public:
  Splice(const sc_core::sc_module_name& name, const WiredBlocks& blocks, Site& site)
      : Block(name, blocks.core_clock),
        engine_(dynamic_cast<pcie::DmaEngine&>(blocks.pcie.dma())),
        jobs_(engine_.jobs()),
        params_(blocks.params.pcie),
        geometry_(module_kit().geometry(blocks.params)),
        streams_(*this, module_kit().rules().edge(geometry_), blocks.params.width_bits / 8,
                 bottomless) {
    if (jobs_.channels() > kChannels) {
      throw sim::InputError(fmt::format("the RTL of dma has {} channels, but this NIC has {}",
                                        kChannels, jobs_.channels()));
    }
    if (clock().time_of(kPortCycles) >= params_.link_latency_ns * sim::kNanosecond) {
      throw sim::InputError("the RTL of dma needs pcie.link_latency_ns to exceed two core cycles");
    }
    ports::connect(streams_, *this, ports::Side::kSurroundings);
    module_ = site.place(module_kit(), clock(), streams_, [this](EdgeStreams& streams) {
      return make_golden("model", clock(), geometry_, streams, &engine_.arbiter());
    });
    engine_.hand_over(*this);
    set(pcie::DmaSettings(params_));
  }

 private:
  struct Chosen {
    pcie::Tlp tlp;
    sim::Cycle cycle = 0;
    bool has_payload = false;
  };
  struct Drain {
    sim::Cycle cycle = 0;
    std::uint32_t bytes = 0;
  };

  void job_submitted() override { wake_next(); }

  void set(const pcie::DmaSettings& settings) override {
    Settings record = settings_record(settings, engine_.transmit_buffer_bytes());
    const pcie::CreditParams& credits = params_.root_credits;
    record.posted_headers = credits.posted_headers;
    record.posted_data = credits.posted_data;
    record.non_posted_headers = credits.non_posted_headers;
    record.completion_headers = credits.completion_headers;
    record.completion_data = credits.completion_data;
    ports::put(streams_.records(kSettings), now(), flat::pack<Record>(record));
  }

  void complete(const pcie::Tlp& tlp, sim::Cycle cycle) override {
    const sim::Cycle first_beat = cycle - engine_.datapath().cycles_for(tlp.payload.length);
    ports::put(streams_.records(kRxHeader), first_beat - 2,
               header_record<Record>(tlp, kRxHeaderBytes));
    if (tlp.payload.length != 0) write(kRxPayload, tlp.payload.bytes(), first_beat - 1);
  }

  void write(Port port, std::span<const std::uint8_t> bytes, sim::Cycle from) {
    sim::Slice packet = buffers().slice(static_cast<std::uint32_t>(bytes.size()));
    std::ranges::copy(bytes, packet.data());
    sim::PacketWriter writer(streams_.packets(port));
    writer.start(std::move(packet), from);
    writer.advance();
  }

  /// The packet whose last beat is on offer.
  std::optional<sim::Slice> read(Port port) {
    sim::ByteStream& stream = streams_.packets(port);
    if (!ports::offered(stream, *this)) return {};
    ports::Beat beat = ports::take_beat(stream, *this);
    return beat.last ? std::optional(std::move(beat.packet)) : std::nullopt;
  }

  template <class R>
  std::optional<R> take(Port port) {
    return ports::take<R>(streams_.records(port), *this);
  }

  void step() override {
    pass_request();
    place_read_data();
    serve_turn();
    pass_tlps();
    return_credits();
  }

  void pass_request() {
    if (jobs_.next_entry() <= now() + kPortCycles) {
      const pcie::DmaJob job = jobs_.enter();
      ports::put(streams_.records(kRequest), now(),
                 flat::pack<Record>(Request{job.channel, static_cast<std::uint64_t>(job.kind),
                                            job.function, job.id, job.address, job.length}));
    }
    if (jobs_.next_entry() != sim::kNever) wake_at(jobs_.next_entry() - kPortCycles);
  }

  /// Without a scoreboard, nothing else keeps a faulty design from another request's memory.
  void require(bool condition, const char* what) const {
    if (!condition) throw sim::CheckFailure(fmt::format("{}: {} in cycle {}", name(), what, now()));
  }
  const pcie::DmaRequest& request(std::uint64_t id) {
    require(jobs_.is_open(static_cast<std::uint32_t>(id)), "the id of no open request");
    return jobs_.request(static_cast<std::uint32_t>(id));
  }
  sim::Slice bytes_of(const Piece& piece) {
    const sim::Slice& data = request(piece.id).data;
    require(piece.length != 0 && piece.offset + piece.length <= data.length,
            "bytes outside their request");
    return data.part(static_cast<std::uint32_t>(piece.offset),
                     static_cast<std::uint32_t>(piece.length));
  }

  void place_read_data() {
    if (const auto piece = take<Piece>(kPlace)) {
      sim::Slice place = bytes_of(*piece);
      if (piece->error != 0) {
        std::ranges::fill(place.bytes(), std::uint8_t{0xFF});
      } else {
        places_.push(std::move(place));
      }
    }
    if (const std::optional<sim::Slice> packet = read(kReadData)) {
      require(!places_.empty() && places_.front().length == packet->length,
              "read data that does not fit its place");
      std::ranges::copy(packet->bytes(), places_.pop().data());
    }
    if (const auto status = take<Status>(kReadStatus)) {
      request(status->id);
      jobs_.end(static_cast<std::uint32_t>(status->id), now() + engine_.depth() - kPortCycles,
                status->error == 0);
    }
  }

  // The turn was in the cycle before.
  void serve_turn() {
    sim::Cycle done = now() + 1;
    if (const auto piece = take<Piece>(kFetch)) {
      const sim::Slice bytes = bytes_of(*piece);
      write(kWriteData, bytes.bytes(), now());
      const std::uint64_t address = request(piece->id).address + piece->offset;
      done = now() + engine_.datapath().cycles_for(pcie::padded_bytes(address, bytes.length));
    }
    if (const auto slot = take<Slot>(kSlot)) {
      require(slot->channel < jobs_.channels(), "a slot of no channel");
      jobs_.free_slot(slot->channel, done);
    }
    if (const auto status = take<Status>(kWriteStatus)) {
      request(status->id);
      engine_.end(static_cast<std::uint32_t>(status->id), done, status->error != 0);
    }
  }

  void pass_tlps() {
    if (const auto header = take<TxHeader>(kTxHeader)) {
      const Sent sent(*header);
      chosen_.push({header_from(flat::pack<Record>(*header)), now() - kPortCycles,
                    sent.kind != kRead && sent.padded != 0});
    }
    if (std::optional<sim::Slice> packet = read(kTxPayload)) payloads_.push(std::move(*packet));
    while (!chosen_.empty() && !(chosen_.front().has_payload && payloads_.empty())) {
      Chosen next = chosen_.pop();
      if (next.has_payload) next.tlp.payload = payloads_.pop();
      const std::uint32_t bytes = next.tlp.header_bytes() + next.tlp.payload.length;
      const sim::Time sent = engine_.transmit(std::move(next.tlp), next.cycle);
      drains_.push({sim::after_crossing(clock(), sent) - kPortCycles, bytes});
    }
  }

  void return_credits() {
    const auto back = [this](FlowClass flow) {
      const pcie::Direction::Returned returned =
          engine_.link().returned_by(flow, clock().time_of(now() + kPortCycles), *this);
      if (returned.next != sim::kNever) wake_at(clock().at_or_after(returned.next) - kPortCycles);
      return returned;
    };
    const auto posted = back(FlowClass::kPosted);
    const auto non_posted = back(FlowClass::kNonPosted);
    const auto completion = back(FlowClass::kCompletion);
    Returned returned{posted.headers, posted.data, non_posted.headers, completion.headers,
                      completion.data};
    while (!drains_.empty() && drains_.front().cycle <= now()) {
      returned.transmit_buffer += drains_.pop().bytes;
    }
    if (!drains_.empty()) wake_at(drains_.front().cycle);
    if (posted.headers + non_posted.headers + completion.headers + returned.transmit_buffer != 0) {
      ports::put(streams_.records(kReturned), now(), flat::pack<Record>(returned));
    }
  }

  pcie::DmaEngine& engine_;
  pcie::DmaJobs& jobs_;
  pcie::PcieParams params_;
  Geometry geometry_;
  EdgeStreams streams_;
  sim::Ring<sim::Slice> places_;
  sim::Ring<Chosen> chosen_;
  sim::Ring<sim::Slice> payloads_;
  sim::Ring<Drain> drains_;
  std::unique_ptr<sim::Block> module_;
};

}  // namespace

std::unique_ptr<sim::Block> splice(const WiredBlocks& blocks, Site& site) {
  return std::make_unique<Splice>("dma", blocks, site);
}

}  // namespace rnicsim::rtl::dma
