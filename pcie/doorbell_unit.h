#pragma once

#include <span>
#include <vector>

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/doorbell_decoder.h"
#include "pcie/doorbells.h"
#include "pcie/pcie_params.h"

namespace rnicsim::pcie {

/// Gives the doorbell decoder its cycles, and carries its doorbells to their consumers. It takes
/// every write at once. See docs/blocks/doorbell.md.
class DoorbellUnit final : public sim::Block, public Doorbells, private DoorbellDecoder::Port {
 public:
  /// The least latency: into the decoder, through it, out of its register and into the consumer.
  static constexpr sim::Cycle kLeastLatency = 4;

  /// Something else, such as RTL, that does the decoder's work.
  class StandIn {
   public:
    virtual ~StandIn() = default;
    virtual void write(const DoorbellDecoder::Write& write) = 0;
  };

  DoorbellUnit(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params);

  void connect(sim::Channel<SendDoorbell>& consumer) override { sends_ = &consumer; }
  void connect(sim::Channel<EventDoorbell>& consumer) override { events_ = &consumer; }
  sim::CreditPool& push_buffers() override { return push_buffers_; }

  /// A write at `offset` in BAR2, from Phase::kPorts.
  void write(std::uint16_t function, std::uint32_t offset, std::span<const std::uint8_t> data);

  // For a stand-in, which passes doorbells on `late` cycles after the write that caused them.
  void hand_over(StandIn& stand_in) { stand_in_ = &stand_in; }
  DoorbellDecoder& decoder() { return decoder_; }
  [[nodiscard]] sim::Cycle timeout() const { return timeout_; }
  void pass_on(SendDoorbell&& doorbell, sim::Cycle late);
  void pass_on(const EventDoorbell& doorbell, sim::Cycle late);

 private:
  struct Waiting {
    std::uint16_t function = 0;
    std::uint32_t offset = 0;
    std::vector<std::uint8_t> data;
  };

  void step() override;
  void report(sim::Report& report) const override;
  bool take_buffer() override { return sends_ != nullptr && push_buffers_.try_take(1); }
  void free_buffer() override { push_buffers_.give(1, now() + 1); }
  void ring(SendDoorbell&& doorbell) override { pass_on(std::move(doorbell), 0); }
  void ring(const EventDoorbell& doorbell) override { pass_on(doorbell, 0); }
  void sleep();

  sim::Cycle latency_;
  sim::Cycle timeout_;
  sim::Channel<SendDoorbell>* sends_ = nullptr;
  sim::Channel<EventDoorbell>* events_ = nullptr;
  StandIn* stand_in_ = nullptr;
  sim::CreditPool push_buffers_;
  DoorbellDecoder decoder_{*this};
  sim::Ring<Waiting> waiting_;
};

}  // namespace rnicsim::pcie
