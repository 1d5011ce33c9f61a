#include <initializer_list>

#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/wqe_fetcher_edge.h"

namespace rnicsim::rtl {
namespace fetcher {
namespace {

using Decision = FetchDecision::Kind;

Transaction record(Port port, std::initializer_list<std::uint64_t> values) {
  const ItemLayout& layout = edge().interfaces[port].layout;
  Transaction made{.interface = port, .bytes = std::vector<std::uint8_t>(layout.bytes())};
  auto field = layout.fields.begin();
  for (const std::uint64_t value : values) (field++)->set(made.bytes.data(), value);
  return made;
}

template <class... Fields>
void read(Port port, const std::uint8_t* record, Fields&... values) {
  auto field = edge().interfaces[port].layout.fields.begin();
  ((values = static_cast<Fields>((field++)->get(record))), ...);
}

class FetcherPredictor final : public Predictor {
 public:
  explicit FetcherPredictor(const Geometry& geometry)
      : planner_(static_cast<std::uint32_t>(geometry.at("BatchBlocks")),
                 static_cast<std::uint32_t>(geometry.at("Batches"))) {}

  void input(const Transaction& taken, Expected& expected) override {
    planner_.take(command_in(taken.bytes.data()));
    while (planner_.busy()) expected.push_back(pack(planner_.decide()));
  }

 private:
  FetchPlanner planner_;
};

}  // namespace

const Edge& edge() {
  using enum Interface::Direction;
  static const Edge edge{
      {{.name = "command",
        .direction = kInput,
        .layout = ItemLayout::of({{"kind", 3},
                                  {"slot", 6},
                                  {"turn", 16},
                                  {"function", 16},
                                  {"qpn", 24},
                                  {"address", 64},
                                  {"log_blocks", 4},
                                  {"position", 16},
                                  {"producer", 16},
                                  {"blocks", 5},
                                  {"batches", 5},
                                  {"buffer", 10}}),
        .qp_field = "slot"},
       {.name = "read",
        .direction = kOutput,
        .layout = ItemLayout::of(
            {{"slot", 6}, {"turn", 16}, {"function", 16}, {"address", 64}, {"blocks", 7}}),
        .qp_field = "slot"},
       {.name = "push",
        .direction = kOutput,
        .layout = ItemLayout::of({{"used", 1}, {"slot", 6}, {"turn", 16}, {"buffer", 10}}),
        .qp_field = "buffer"}}};
  return edge;
}

Transaction pack(const FetchCommand& c) {
  return record(kCommand,
                {static_cast<std::uint64_t>(c.kind), c.slot, c.turn, c.function, c.qpn, c.address,
                 c.log_blocks, c.position, c.producer, c.blocks, c.batches, c.buffer});
}

Transaction pack(const FetchDecision& d) {
  if (d.kind == Decision::kRead)
    return record(kRead, {d.slot, d.turn, d.function, d.address, d.blocks});
  return record(kPush, {d.kind == Decision::kUsePush ? 1U : 0U, d.slot, d.turn, d.buffer});
}

FetchCommand command_in(const std::uint8_t* record) {
  FetchCommand c;
  read(kCommand, record, c.kind, c.slot, c.turn, c.function, c.qpn, c.address, c.log_blocks,
       c.position, c.producer, c.blocks, c.batches, c.buffer);
  return c;
}

FetchDecision decision_in(std::uint32_t port, const std::uint8_t* record) {
  FetchDecision d;
  if (port == kRead) {
    read(kRead, record, d.slot, d.turn, d.function, d.address, d.blocks);
    return d;
  }
  bool used = false;
  read(kPush, record, used, d.slot, d.turn, d.buffer);
  d.kind = used ? Decision::kUsePush : Decision::kDropPush;
  return d;
}

}  // namespace fetcher

std::vector<ModuleRules> wqe_fetcher_rules() {
  return {{.name = "wqe_fetcher",
           .block = "wqe_fetcher",
           .geometry = {{"Slots", 24}, {"Batches", 4}, {"BatchBlocks", 8}, {"PushBuffers", 16}},
           .edge = [](const Geometry&) { return fetcher::edge(); },
           .predictor = [](const Geometry& geometry) -> std::unique_ptr<Predictor> {
             return std::make_unique<fetcher::FetcherPredictor>(geometry);
           }}};
}

}  // namespace rnicsim::rtl
