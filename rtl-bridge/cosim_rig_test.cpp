#include "rtl-bridge/cosim_rig.h"

#include <cstdlib>
#include <fstream>

#include "model/nic/block_factory.h"
#include "rtl-bridge/verilate/sources.h"

namespace rnicsim::testing {
namespace {

// Builds that tests ask for stay in the build folder, and out of the user's cache.
[[maybe_unused]] const int kCacheIsSet = setenv("RNICSIM_CACHE", RNICSIM_TEST_CACHE, 1);

template <class Action>
void note_failure(Outcome& outcome, const Action& action) {
  try {
    action();
  } catch (const rtl::RtlFailure& failure) {
    REQUIRE_FALSE(outcome.failure);
    outcome.failure = failure.details();
    outcome.message = failure.what();
  }
}

}  // namespace

Outcome run(const Rig& rig) {
  Outcome outcome{.lanes = rig.lanes};
  Bench bench(1, rig.shuffle);
  sim::Clock& clock = bench.clock;
  rtl::CosimOptions options = rig.options;
  if (!options.blocks.empty()) {
    options.blocks = {std::array{"builder", "icrc", "icrc", "parser"}.at(std::size_t(rig.dut))};
  }
  if (!rig.binding.empty()) options.blocks = {rig.binding};
  options.quiet = true;
  rtl::Cosim cosim(bench.wheel, {.scoreboard = rig.scoreboard}, options);

  const std::uint32_t width = options.width_bits / 8;
  PacketSource in("in", clock, outcome.lanes[0], width, rig.packets);
  PacketSink out("out", clock, outcome.lanes[1], width);
  ItemSource<protocol::PacketHeaders> descriptors("descriptors", clock, outcome.lanes[2],
                                                  rig.descriptors);
  ItemSink<ParsedFrame> items("items", clock, outcome.lanes[2]);
  BlockFactory& factory = cosim.factory();
  BlockFactory::Made dut;
  if (rig.dut == Dut::kBuilder) {
    dut = factory.make_builder("dut", clock, {descriptors.stream, in.stream, out.stream});
  } else if (rig.dut == Dut::kInsert) {
    dut = factory.make_icrc_insert("dut", clock, {in.stream, out.stream});
  } else if (rig.dut == Dut::kCheck) {
    dut = factory.make_icrc_check("dut", clock, {in.stream, out.stream});
  } else {
    dut = factory.make_parser("dut", clock, {in.stream, out.stream, items.stream});
  }

  note_failure(outcome, [&] { bench.run(rig.limit); });
  note_failure(outcome, [&] { cosim.finish(); });
  in.release_shared();
  outcome.packets = out.packets;
  outcome.items = items.items;
  outcome.unfinished = sim::inspect(bench.wheel).text();
  for (const auto& [block, totals] : cosim.totals()) outcome.totals = totals;
  return outcome;
}

Scratch::Scratch(const std::string& stem) {
  std::string name = std::filesystem::temp_directory_path() / (stem + "XXXXXX");
  REQUIRE(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

EditedRtl::EditedRtl(const std::string& file, const std::string& before, const std::string& after) {
  for (rtl::SourceFile& source : rtl::reference_sources().files) {
    if (source.name == file) {
      const std::size_t at = source.text.find(before);
      REQUIRE(at != std::string::npos);
      REQUIRE(at == source.text.rfind(before));
      source.text.replace(at, before.size(), after);
    }
    std::ofstream(*this / source.name) << source.text;
  }
  REQUIRE(std::filesystem::exists(*this / file));
}

}  // namespace rnicsim::testing
