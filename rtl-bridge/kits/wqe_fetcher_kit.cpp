#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/wqe_fetcher/wqe_fetcher.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/kits/record_registers.h"
#include "rtl-bridge/kits/wqe_fetcher_stimulus.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/wqe_fetcher_edge.h"

namespace rnicsim::rtl {
namespace {

using namespace fetcher;

/// The planner of the NIC's own fetcher, stepped cycle by cycle.
class Golden final : public sim::Block {
 public:
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, const WqeFetcherParams& params,
         EdgeStreams& streams)
      : Block(name, clock),
        planner_(params.batch_blocks, params.batches),
        command_(*this, streams.records(kCommand)),
        read_(*this, streams.records(kRead)),
        push_(*this, streams.records(kPush)) {}

 private:
  void step() override {
    const bool read_free = read_.drain();
    const bool push_free = push_.drain();
    if (planner_.busy()) {
      if (!read_free || !push_free) return;
      const Transaction decision = pack(planner_.decide());
      (decision.interface == kRead ? read_ : push_).load(decision);
    } else if (const std::uint8_t* record = command_.offered()) {
      planner_.take(command_in(record));
      command_.take();
      wake_next();
    }
  }

  FetchPlanner planner_;
  RecordInput command_;
  RecordOutput read_;
  RecordOutput push_;
};

/// Sends the fetcher's commands through the module, and gives it the module's decisions.
class Splice final : public sim::Block {
 public:
  Splice(const sc_core::sc_module_name& name, sim::Clock& clock, WqeFetcher& fetcher)
      : Block(name, clock),
        streams(*this, edge(), 0, bottomless),
        fetcher_(fetcher),
        read_(*this, streams.records(kRead)),
        push_(*this, streams.records(kPush)) {
    streams.records(kCommand).connect_writer(*this);
    fetcher.divert([this](const FetchCommand& command) { enqueue(streams, pack(command)); });
  }
  ~Splice() override { fetcher_.divert(nullptr); }

  EdgeStreams streams;
  std::unique_ptr<sim::Block> module;

 private:
  /// From the decision of the plain model: into the module, its output register, and out.
  static constexpr sim::Cycle kCyclesInStreams = 3;

  void step() override {
    pass_on(read_, kRead);
    pass_on(push_, kPush);
  }
  void pass_on(RecordInput& input, Port port) {
    while (const std::uint8_t* record = input.offered()) {
      fetcher_.act_on(decision_in(port, record), now() + WqeFetcher::kLatency - kCyclesInStreams);
      input.take();
    }
  }

  WqeFetcher& fetcher_;
  RecordInput read_;
  RecordInput push_;
};

class WqeFetcherKit final : public ModuleKit {
 public:
  [[nodiscard]] const ModuleRules& rules() const override { return *find_module("wqe_fetcher"); }
  [[nodiscard]] double clock_mhz(const NicParams& params) const override { return params.core_mhz; }
  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    return {{"Slots", protocol::kPriorities + params.transmit.engines},
            {"Batches", params.wqe_fetcher.batches},
            {"BatchBlocks", params.wqe_fetcher.batch_blocks},
            {"PushBuffers", std::max(1U, params.pcie.push_buffers)}};
  }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& params,
                                          EdgeStreams& streams) const override {
    return std::make_unique<Golden>(name, clock, params.wqe_fetcher, streams);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return fetcher::make_generator(geometry(params), limits);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& params, const Limits& /*limits*/,
                                               Coverage& coverage) const override {
    return fetcher::make_coverage(geometry(params), coverage);
  }
};

const WqeFetcherKit kKit;

std::unique_ptr<sim::Block> splice(const WiredBlocks& blocks, Site& site) {
  sim::Clock& clock = blocks.core_clock;
  const NicParams& params = blocks.params;
  auto made = std::make_unique<Splice>("wqe_fetcher_edge", clock, blocks.wqe_fetcher);
  made->module = site.place(kKit, clock, made->streams, [&clock, &params](EdgeStreams& streams) {
    return kKit.make_golden("wqe_fetcher_model", clock, params, streams);
  });
  return made;
}

}  // namespace

BlockKit wqe_fetcher_kit() {
  return {.name = "wqe_fetcher",
          .description = "reads send queues ahead, and matches pushed WQEs",
          .modules = {&kKit},
          .splice = splice};
}

}  // namespace rnicsim::rtl
