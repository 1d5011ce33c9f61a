#include <algorithm>
#include <bit>

#include "rtl-bridge/predictors/dcqcn_edge.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace dcqcn {
namespace {

using Kind = protocol::FlowEvent::Kind;

const Edge& edge() {
  using enum Interface::Direction;
  static const ItemLayout flow = ItemLayout::of({{"current_rate", 32},
                                                 {"send_fraction", protocol::Pacer::kFractionBits},
                                                 {"send_at", 64},
                                                 {"notify_at", 64},
                                                 {"target_rate", 32},
                                                 {"bytes", 32},
                                                 {"cut_at", 64},
                                                 {"timer_stage", 64},
                                                 {"byte_stage", 64},
                                                 {"alpha", 32},
                                                 {"was_cut", 1}});
  static const Edge edge{{
      {.name = "registers", .layout = ItemLayout::of({{"address", 4}, {"data", 32}})},
      {.name = "request",
       .layout = ItemLayout::of(
           {{"qp", 25}, {"fresh", 1}, {"mark", 1}, {"cnp", 1}, {"bytes", 16}, {"now", 64}}),
       .qp_field = "qp"},
      {.name = "context", .layout = flow},
      {.name = "response",
       .direction = kOutput,
       .layout = ItemLayout::of({{"qp", 25}, {"acted", 1}, {"rate", 32}, {"send_at", 64}}),
       .qp_field = "qp"},
      {.name = "update", .direction = kOutput, .layout = flow},
  }};
  return edge;
}

/// Takes the values in the order of the fields.
template <class... Values>
Bytes pack(Port port, Values... values) {
  const ItemLayout& layout = edge().interfaces[port].layout;
  Bytes record(layout.bytes());
  auto field = layout.fields.begin();
  ((field++)->set(record.data(), values), ...);
  return record;
}

template <class... Values>
void unpack(Port port, const std::uint8_t* record, Values&... values) {
  auto field = edge().interfaces[port].layout.fields.begin();
  ((values = static_cast<Values>((field++)->get(record))), ...);
}

/// Keeps the flows itself, so that it serves a design that has no `context` and `update`.
class DcqcnPredictor final : public Predictor {
 public:
  void input(const Transaction& taken, Expected& expected) override {
    if (taken.interface == kRegisters) registers_.write(decode_write(taken.bytes.data()));
    if (taken.interface != kRequest) return;
    const Request request = decode_request(taken.bytes.data());
    protocol::DcqcnState& flow = flows_.of(request);
    const Response response = registers_.serve(request, flow).response;
    expected.push_back({.interface = kResponse, .bytes = encode(response)});
    expected.push_back({.interface = kUpdate, .bytes = encode(flow)});
  }

 private:
  Registers registers_;
  Flows flows_;
};

}  // namespace

Bytes encode(const Write& write) { return pack(kRegisters, write.address, write.data); }

Bytes encode(const Request& request) {
  const protocol::FlowEvent& event = request.event;
  return pack(kRequest, request.qp, request.fresh, event.kind == Kind::kMark,
              event.kind == Kind::kCnp, event.bytes, event.now);
}

Bytes encode(const Response& response) {
  return pack(kResponse, response.qp, response.acted, response.rate, response.send_at);
}

Bytes encode(const protocol::DcqcnState& flow) {
  return pack(kContext, flow.current_rate, flow.send_fraction, flow.send_at, flow.notify_at,
              flow.target_rate, flow.bytes, flow.cut_at, flow.timer_stage, flow.byte_stage,
              flow.alpha, flow.was_cut);
}

Write decode_write(const std::uint8_t* record) {
  Write write;
  unpack(kRegisters, record, write.address, write.data);
  return write;
}

Request decode_request(const std::uint8_t* record) {
  Request request;
  bool mark = false;
  bool cnp = false;
  unpack(kRequest, record, request.qp, request.fresh, mark, cnp, request.event.bytes,
         request.event.now);
  if (cnp) request.event.kind = Kind::kCnp;
  if (mark) request.event.kind = Kind::kMark;
  return request;
}

Response decode_response(const std::uint8_t* record) {
  Response response;
  unpack(kResponse, record, response.qp, response.acted, response.rate, response.send_at);
  return response;
}

protocol::DcqcnState decode_flow(const std::uint8_t* record) {
  protocol::DcqcnState flow;
  unpack(kContext, record, flow.current_rate, flow.send_fraction, flow.send_at, flow.notify_at,
         flow.target_rate, flow.bytes, flow.cut_at, flow.timer_stage, flow.byte_stage, flow.alpha,
         flow.was_cut);
  return flow;
}

Registers Registers::of(const protocol::DcqcnConfig& config) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const std::uint64_t byte_time = config.pacer().byte_time;
  return {{config.line_rate, config.min_rate, config.additive_step, config.hyper_step, config.gain,
           config.initial_alpha, config.fast_recovery_stages, config.increase_bytes,
           low(config.increase_period), low(config.alpha_period), low(config.cnp_interval),
           low(config.cut_interval), low(config.catch_up), low(byte_time), low(byte_time >> 32U)}};
}

void Registers::write(const Write& write) {
  if (write.address < values.size()) values[write.address] = write.data;
}

Registers::Outcome Registers::serve(const Request& request, protocol::DcqcnState& flow) const {
  // A bench can write anything. Nothing may be divided by zero, and the rates must stay in order.
  const std::uint32_t line_rate = std::min<std::uint32_t>(values[kLineRate], INT32_MAX);
  if (flow.current_rate > flow.target_rate || flow.target_rate > line_rate) flow = {};
  const auto positive = [this](Register which) { return std::max(values[which], 1U); };
  const protocol::DcqcnRules rules(
      {.line_rate = line_rate,
       .min_rate = values[kMinRate],
       .additive_step = values[kAdditiveStep],
       .hyper_step = values[kHyperStep],
       .gain = values[kGain],
       .initial_alpha = values[kInitialAlpha],
       .fast_recovery_stages = values[kFastRecoveryStages],
       .increase_bytes = positive(kIncreaseBytes),
       .increase_period = positive(kIncreasePeriod),
       .alpha_period = positive(kAlphaPeriod),
       .cnp_interval = values[kCnpInterval],
       .cut_interval = values[kCutInterval],
       .catch_up = values[kCatchUp],
       .byte_time = std::uint64_t{values[kByteTimeHigh]} << 32U | values[kByteTimeLow]});
  auto state = std::bit_cast<protocol::FlowState>(flow);
  const protocol::FlowResult result = rules.handle(request.event, state);
  flow = std::bit_cast<protocol::DcqcnState>(state);
  return {{request.qp, result.acted, rules.rate(flow), flow.send_at}, result.steps};
}

}  // namespace dcqcn

std::vector<ModuleRules> dcqcn_rules() {
  return {{.name = "dcqcn",
           .block = "dcqcn",
           .edge = [](const Geometry&) { return dcqcn::edge(); },
           .predictor = [](const Geometry&) -> std::unique_ptr<Predictor> {
             return std::make_unique<dcqcn::DcqcnPredictor>();
           }}};
}

}  // namespace rnicsim::rtl
