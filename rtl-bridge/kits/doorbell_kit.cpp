#include <fmt/core.h>

#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "pcie/address_map.h"
#include "pcie/doorbell_unit.h"
#include "pcie/subsystem.h"
#include "rtl-bridge/kits/cycle_ports.h"
#include "rtl-bridge/kits/doorbell_parts.h"
#include "rtl-bridge/kits/record_registers.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace doorbell {
namespace {

using pcie::DoorbellDecoder;
using pcie::kDoorbellPageBytes;

constexpr std::uint32_t kMostPushBuffers = 64;

/// The NIC's decoder between the registers of module `doorbell`.
class Golden final : public sim::Block, private DoorbellDecoder::Port {
 public:
  /// `decoder` is the one of a NIC's doorbell unit, or null for one of its own.
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, EdgeStreams& streams,
         DoorbellDecoder* decoder)
      : Block(name, clock),
        streams_(streams),
        own_decoder_(decoder == nullptr ? std::make_unique<DoorbellDecoder>(*this) : nullptr),
        decoder_(decoder == nullptr ? *own_decoder_ : *decoder),
        sends_(streams.records(kSend)),
        events_(streams.records(kEvent)) {
    ports::connect(streams, *this, ports::Side::kModule);
  }

 private:
  void step() override {
    if (const auto released = ports::take<Released>(streams_.records(kReleased), *this)) {
      held_ -= released->buffers;
    }
    const bool send_free = sends_.drain(now());
    if (events_.drain(now()) && send_free) work();
    if (const auto settings = ports::take<Settings>(streams_.records(kSettings), *this)) {
      push_buffers_ = settings->push_buffers;
      decoder_.set_timeout(settings->timeout);
    }
    const bool offer = ports::offered(streams_.records(kWrite), *this) != nullptr;
    wake_at(offer || sends_.size() + events_.size() != 0 ? now() + 1 : decoder_.deadline());
  }

  void work() {
    RecordStream& writes = streams_.records(kWrite);
    if (const RecordStream::Item* item = ports::offered(writes, *this)) {
      const WholeWrite write(item->value.data());
      const Write& head = write.head;
      if (decoder_.offer({static_cast<std::uint16_t>(head.function),
                          static_cast<std::uint32_t>(head.page * kDoorbellPageBytes + head.offset),
                          {write.data.data(), std::min<std::size_t>(head.length, kPieceBytes)}},
                         *this)) {
        writes.take(now());
      }
    } else if (decoder_.deadline() <= now()) {
      decoder_.give_up_oldest(*this);
    }
  }

  bool take_buffer() override {
    if (held_ >= push_buffers_) return false;
    ++held_;
    return true;
  }
  void free_buffer() override { --held_; }
  void ring(pcie::SendDoorbell&& rung) override {
    sends_.load(
        pack_with<kWqeBytes, Record>(Send{rung.function, rung.page, rung.queue, rung.producer,
                                          rung.first, rung.pushed.length / kPieceBytes},
                                     rung.pushed.bytes()));
  }
  void ring(const pcie::EventDoorbell& rung) override {
    events_.load(flat::pack<Record>(Event{static_cast<std::uint64_t>(rung.kind), rung.function,
                                          rung.page, rung.queue, rung.consumer_index, rung.sequence,
                                          rung.solicited_only ? 1U : 0U}));
  }

  EdgeStreams& streams_;
  std::unique_ptr<DoorbellDecoder> own_decoder_;
  DoorbellDecoder& decoder_;
  ports::RecordQueue sends_;
  ports::RecordQueue events_;
  std::uint64_t push_buffers_ = 0;
  std::uint64_t held_ = 0;
};

class DoorbellKit final : public ModuleKit {
 public:
  [[nodiscard]] const ModuleRules& rules() const override { return *find_module("doorbell"); }

  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    if (params.pcie.push_buffers > kMostPushBuffers) {
      throw sim::InputError(
          fmt::format("pcie.doorbell.push_buffers is {}, but the RTL of doorbell has at most {}",
                      params.pcie.push_buffers, kMostPushBuffers));
    }
    return {{"PushBuffers", std::bit_ceil(std::max(params.pcie.push_buffers, 16U))}};
  }

  [[nodiscard]] double clock_mhz(const NicParams& params) const override { return params.core_mhz; }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& /*params*/,
                                          EdgeStreams& streams) const override {
    return std::make_unique<Golden>(name, clock, streams, nullptr);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return doorbell::make_generator(params.pcie.push_buffers, limits);
  }
  [[nodiscard]] std::unique_ptr<Environment> make_environment(const NicParams& /*params*/,
                                                              sim::Random random) const override {
    return make_consumer(random);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& params, const Limits& limits,
                                               Coverage& coverage) const override {
    Limits possible = limits;
    if (params.pcie.push_buffers == 0) possible.allowed["push"] = {"0"};
    return doorbell::make_coverage(possible, coverage);
  }
};

const DoorbellKit kKit;

/// Puts the module between a NIC's endpoint and the consumers of its doorbells.
class Splice final : public sim::Block, private pcie::DoorbellUnit::StandIn {
 public:
  Splice(const sc_core::sc_module_name& name, const WiredBlocks& blocks, Site& site)
      : Block(name, blocks.core_clock),
        unit_(dynamic_cast<pcie::DoorbellUnit&>(blocks.pcie.doorbells())),
        pool_(unit_.push_buffers()),
        streams_(*this, kKit.rules().edge(kKit.geometry(blocks.params)),
                 blocks.params.width_bits / 8, bottomless) {
    ports::connect(streams_, *this, ports::Side::kSurroundings);
    module_ = site.place(kKit, clock(), streams_, [this](EdgeStreams& streams) {
      return std::make_unique<Golden>("model", clock(), streams, &unit_.decoder());
    });
    unit_.hand_over(*this);
    ports::put(streams_.records(kSettings), now(),
               flat::pack<Record>(Settings{pool_.capacity(), unit_.timeout()}));
  }

 private:
  static constexpr sim::Cycle kLate = pcie::DoorbellUnit::kLeastLatency - 1;

  void write(const DoorbellDecoder::Write& write) override {
    const Write head{write.function, write.offset / kDoorbellPageBytes,
                     write.offset % kDoorbellPageBytes, write.data.size()};
    ports::put(streams_.records(kWrite), now(), pack_with<kPieceBytes, Record>(head, write.data));
  }

  void step() override {
    pass_send();
    if (const auto event = ports::take<Event>(streams_.records(kEvent), *this)) {
      unit_.pass_on(
          {static_cast<pcie::EventDoorbell::Kind>(event->kind),
           static_cast<std::uint16_t>(event->function), static_cast<std::uint32_t>(event->page),
           static_cast<std::uint32_t>(event->queue),
           static_cast<std::uint32_t>(event->consumer_index),
           static_cast<std::uint8_t>(event->sequence), event->solicited_only != 0},
          kLate);
    }
    release_buffers();
  }

  void pass_send() {
    RecordStream& sends = streams_.records(kSend);
    const RecordStream::Item* item = ports::offered(sends, *this);
    if (item == nullptr) return;
    const WholeSend send(item->value.data());
    sends.take(now());
    ports::offered(sends, *this);
    const Send& head = send.head;
    pcie::SendDoorbell rung{
        static_cast<std::uint16_t>(head.function), static_cast<std::uint32_t>(head.page),
        static_cast<std::uint32_t>(head.queue), static_cast<std::uint16_t>(head.producer),
        static_cast<std::uint16_t>(head.index)};
    if (head.pushed_blocks != 0) {
      rung.pushed = buffers().slice(
          std::min(static_cast<std::uint32_t>(head.pushed_blocks) * kPieceBytes, kWqeBytes));
      std::copy_n(send.data.begin(), rung.pushed.length, rung.pushed.data());
      // The module counts the buffers. With the pool empty, each credit in it is one given back.
      if (lent_++ == 0) pool_.try_take(pool_.capacity());
    }
    unit_.pass_on(std::move(rung), kLate);
  }

  void release_buffers() {
    Released released;
    for (; lent_ != 0 && pool_.take(*this, 1); --lent_) ++released.buffers;
    if (released.buffers == 0) return;
    ports::put(streams_.records(kReleased), now(), flat::pack<Record>(released));
    if (lent_ == 0) pool_.give(pool_.capacity(), now() + 1);
  }

  pcie::DoorbellUnit& unit_;
  sim::CreditPool& pool_;
  EdgeStreams streams_;
  std::uint32_t lent_ = 0;
  std::unique_ptr<sim::Block> module_;
};

std::unique_ptr<sim::Block> splice(const WiredBlocks& blocks, Site& site) {
  return std::make_unique<Splice>("doorbell", blocks, site);
}

}  // namespace
}  // namespace doorbell

BlockKit doorbell_kit() {
  return {.name = "doorbell",
          .description = "decodes doorbells, and assembles pushed WQEs",
          .modules = {&doorbell::kKit},
          .splice = doorbell::splice};
}

}  // namespace rnicsim::rtl
