#include <algorithm>
#include <bit>
#include <optional>

#include "model/dcqcn/controllers.h"
#include "model/dcqcn/dcqcn.h"
#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/dcqcn_stimulus.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace dcqcn {
namespace {

/// Throws InputError for what the RTL does not implement.
Registers registers_for(const NicParams& nic) {
  const DcqcnParams& params = nic.dcqcn;
  if (params.cc > CongestionControl::kDcqcn) {
    throw sim::InputError("nic.cc: the RTL of dcqcn implements none and dcqcn, not " +
                          params.algorithm_name());
  }
  if (params.cc == CongestionControl::kDcqcn && params.variant != DcqcnVariant::kPaper) {
    throw sim::InputError("nic.dcqcn.variant: the RTL of dcqcn implements paper, not connectx");
  }
  const protocol::DcqcnConfig config =
      dcqcn_config(params, sim::Clock::hertz_from_mhz(nic.core_mhz), nic.mac.gbps);
  if (std::max({config.increase_period, config.alpha_period, config.cnp_interval,
                config.cut_interval, config.catch_up}) > UINT32_MAX) {
    throw sim::InputError(
        "nic.core_mhz: the RTL of dcqcn needs the times in nic.dcqcn.* to be "
        "under 2^32 cycles");
  }
  return Registers::of(config);
}

/// Writes a record in the first cycle from `from` that the stream allows, if that is known yet.
std::optional<sim::Cycle> put(RecordStream& stream, sim::Cycle from, const Bytes& record) {
  const sim::Run room = stream.room(from, 1);
  if (!room) return {};
  stream.write(room.first, Record(record.begin(), record.end()));
  return room.first;
}

class Golden final : public sim::Block {
 public:
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, EdgeStreams& streams)
      : Block(name, clock), streams_(streams) {
    for (const Port port : {kRegisters, kRequest, kContext}) stream(port).connect_reader(*this);
    for (const Port port : {kResponse, kUpdate}) stream(port).connect_writer(*this);
  }

 private:
  RecordStream& stream(Port port) { return streams_.records(port); }

  void step() override {
    while (answer() && (request_ ? take_context() : take_input())) {
    }
  }

  /// A register write goes before a request.
  bool take_input() {
    for (const Port port : {kRegisters, kRequest}) {
      const RecordStream::Item* item = stream(port).peek();
      if (item == nullptr) continue;
      if (const sim::Cycle cycle = std::max(item->cycle, next_); cycle > now()) {
        wake_at(cycle);
        continue;
      }
      if (port == kRegisters) registers_.write(decode_write(item->value.data()));
      if (port == kRequest) request_ = decode_request(item->value.data());
      stream(port).take(now());
      next_ = now() + 1;
      return true;
    }
    return false;
  }

  bool take_context() {
    const RecordStream::Item* item = stream(kContext).peek();
    if (item == nullptr || !request_) return false;
    const sim::Cycle cycle = std::max({item->cycle, next_, now()});
    protocol::DcqcnState flow = decode_flow(item->value.data());
    stream(kContext).take(cycle);
    const Registers::Outcome outcome = registers_.serve(*request_, flow);
    request_.reset();
    answers_ = {encode(outcome.response), encode(flow)};
    answer_at_ = cycle + 1 + outcome.steps;
    return true;
  }

  /// True once nothing is left to put out.
  bool answer() {
    for (const Port port : {kResponse, kUpdate}) {
      Bytes& record = answers_.at(port - kResponse);
      if (record.empty()) continue;
      if (const auto cycle = put(stream(port), answer_at_, record)) {
        next_ = std::max(next_, *cycle + 1);
        record.clear();
      }
    }
    return answers_[0].empty() && answers_[1].empty();
  }

  EdgeStreams& streams_;
  Registers registers_;
  std::optional<Request> request_;
  std::array<Bytes, 2> answers_;
  sim::Cycle answer_at_ = 0;
  sim::Cycle next_ = 0;  // the first cycle in which an input can be taken
};

class Kit final : public ModuleKit {
 public:
  [[nodiscard]] const ModuleRules& rules() const override { return *find_module("dcqcn"); }
  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    registers_for(params);
    return {};
  }
  [[nodiscard]] double clock_mhz(const NicParams& params) const override { return params.core_mhz; }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& /*params*/,
                                          EdgeStreams& streams) const override {
    return std::make_unique<Golden>(name, clock, streams);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return dcqcn::make_generator(registers_for(params), limits);
  }
  [[nodiscard]] std::unique_ptr<Environment> make_environment(const NicParams& /*params*/,
                                                              sim::Random random) const override {
    return make_contexts(random);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& /*params*/, const Limits& limits,
                                               Coverage& coverage) const override {
    return dcqcn::make_coverage(limits, coverage);
  }
};

const Kit kKit;

/// Hands the events of a NIC's block to the module, and its answers back.
class Splice final : public sim::Block, public Dcqcn::Remote {
 public:
  Splice(const sc_core::sc_module_name& name, const WiredBlocks& blocks, Site& site)
      : Block(name, blocks.core_clock),
        block_(blocks.dcqcn),
        registers_(Registers::of(blocks.dcqcn.config())),
        streams_(*this, kKit.rules().edge({}), 1,
                 [](const Interface&) { return sim::StreamConfig{.depth = kDepth}; }) {
    registers_for(blocks.params);
    for (const Port port : {kRegisters, kRequest, kContext}) stream(port).connect_writer(*this);
    for (const Port port : {kResponse, kUpdate}) stream(port).connect_reader(*this);
    module_ = site.place(kKit, clock(), streams_, [this](EdgeStreams& streams) {
      return std::make_unique<Golden>("model", clock(), streams);
    });
    block_.connect(*this);
    wake_next();
  }

  void start(std::uint32_t flow, const protocol::FlowEvent& event,
             const protocol::FlowState& state) override {
    flow_ = std::bit_cast<protocol::DcqcnState>(state);
    waiting_ = true;
    send(kRequest, encode(Request{flow, state == protocol::FlowState{}, event}));
    send(kContext, encode(flow_));
  }

  void configure(const protocol::DcqcnConfig& config) override {
    registers_ = Registers::of(config);
    for (std::uint32_t address = 0; address < kRegisterCount; ++address) write(address);
  }

 private:
  static constexpr std::uint32_t kDepth = 64;
  static_assert(kRegisterCount + 4 < Dcqcn::kConfigureCycles);

  void write(std::uint32_t address) {
    send(kRegisters, encode(Write{address, registers_.values.at(address)}));
  }

  RecordStream& stream(Port port) { return streams_.records(port); }

  void send(Port port, const Bytes& record) {
    if (!put(stream(port), now(), record)) {
      throw sim::CheckFailure("dcqcn answers requests without taking its inputs");
    }
  }

  /// The oldest record of an output, if it can be read now.
  std::optional<Bytes> receive(Port port) {
    const RecordStream::Item* item = stream(port).peek();
    if (item == nullptr) return {};
    if (item->cycle > now()) {
      wake_at(item->cycle);
      return {};
    }
    Bytes record(item->value.begin(), item->value.end());
    stream(port).take(now());
    return record;
  }

  void step() override {
    // A block that does not start from the module's reset values.
    for (; written_ < kRegisterCount; ++written_) {
      if (registers_.values.at(written_) != Registers{}.values.at(written_)) write(written_);
    }
    while (const auto update = receive(kUpdate)) flow_ = decode_flow(update->data());
    while (const auto record = receive(kResponse)) {
      if (!std::exchange(waiting_, false)) throw sim::CheckFailure("dcqcn answers no request");
      // The response is all that the engines need, so a design may keep the rest to itself.
      const Response response = decode_response(record->data());
      flow_.current_rate = response.rate < registers_.values[kLineRate] ? response.rate : 0;
      flow_.send_at = response.send_at;
      block_.finish(std::bit_cast<protocol::FlowState>(flow_), response.acted);
    }
  }

  Dcqcn& block_;
  Registers registers_;
  EdgeStreams streams_;
  std::unique_ptr<sim::Block> module_;
  std::uint32_t written_ = 0;  // registers
  bool waiting_ = false;
  protocol::DcqcnState flow_;
};

}  // namespace
}  // namespace dcqcn

BlockKit dcqcn_kit() {
  return {.name = "dcqcn",
          .description = "DCQCN: notification point, reaction point and rate limiter",
          .modules = {&dcqcn::kKit},
          .splice = [](const WiredBlocks& blocks, Site& site) -> std::unique_ptr<sim::Block> {
            return std::make_unique<dcqcn::Splice>("dcqcn_edge", blocks, site);
          }};
}

}  // namespace rnicsim::rtl
