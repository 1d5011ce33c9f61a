#include <memory>

#include "testbench/app/simulate.h"

namespace rnicsim::app {
namespace {

constexpr const char* kFooter = R"(Examples:
  rnicsim run demo --rtl all --wave demo.fst
  rnicsim run narrow-pcie --set pcie.lanes=2 --pcap pfc.pcap
  rnicsim run my-test.toml --seed 7 --json result.json

The file format is in docs/scenarios.md.)";

struct Options {
  std::string scenario;
  Request request;
};

int run(const Options& options) {
  return simulate(testbench::load_scenario(options.scenario, options.request.overrides),
                  options.request, ResultTables::Style::kScenario);
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<Options>();
  Command command{"run", "Run a scenario", kFooter, {}, [options] { return run(*options); }};
  command.add(
      argument("SCENARIO", "a TOML file, or a name from `rnicsim list`", options->scenario));
  add_simulation_flags(command, options->request);
  return command;
}

}  // namespace rnicsim::app
