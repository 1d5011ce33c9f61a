#include "model/parser/parser.h"
#include "rtl-bridge/kits/stage_kit.h"
#include "rtl-bridge/predictors/header_layout.h"

namespace rnicsim::rtl {
namespace {

struct ParserKit final : FrameStageKit {
  ParserKit() : FrameStageKit("parser") {}

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& /*params*/,
                                          EdgeStreams& streams) const override {
    RecordStream& packed = streams.records("headers");
    auto stage = std::make_unique<TypedStage<ParsedFrame>>((std::string(name) + "_records").c_str(),
                                                           clock, packed);
    sim::ItemStream<ParsedFrame>& items = stage->items;
    stage->model = std::make_unique<Parser>(
        name, clock, Parser::Ports{streams.packets("frames"), streams.packets("payload"), items});

    items.connect_reader(*stage);
    packed.connect_writer(*stage);
    items.on_write.listen([&packed](sim::Cycle cycle, const ParsedFrame& frame) {
      Record record(layout_of<ParsedFrame>().bytes());
      pack(frame, record.data());
      packed.write(cycle, record);
    });
    packed.on_take.listen([&items](sim::Run run) { items.take(run.first); });
    return stage;
  }
};

}  // namespace

BlockKit parser_kit() {
  static const ParserKit parser;
  return {.name = "parser",
          .description = "packet parser: a frame in, its payload and a checked descriptor out",
          .modules = {&parser}};
}

}  // namespace rnicsim::rtl
