#include "traces/check.h"

#include <memory>

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/app/outputs.h"

namespace rnicsim::app {
namespace {

constexpr const char* kFooter = R"(Example:
  rnicsim check capture.pcapng --json verdict.json

Exit status: 0 no violation, 1 violations, 2 not a readable capture.)";

struct Options {
  std::string capture;
  bool strict = false;
  std::string json;
};

int check(const Options& options) {
  const bool json_on_stdout = is_standard_output(options.json);
  Outputs outputs({options.capture});
  const std::string json_path = json_on_stdout ? "" : outputs.add("--json", options.json);

  const traces::CheckReport report =
      traces::check_capture(options.capture, {.strict = options.strict});
  try {
    if (!json_path.empty()) sim::OutputFile(json_path).write_and_commit(to_json(report));
  } catch (const sim::InputError& error) {
    throw sim::InputError(outputs.in_users_terms(error.what()));
  }
  outputs.keep(true);
  print(to_text(report), json_on_stdout ? stderr : stdout);
  if (json_on_stdout) print(to_json(report));
  return report.ok() ? kExitOk : kExitCheckFailed;
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<Options>();
  Command command{"check", "Judge a capture by the rules of RoCE", kFooter, {}, [options] {
                    return check(*options);
                  }};
  command.add(argument("CAPTURE", "a pcap or pcapng file; - is standard input", options->capture));
  command.add(switch_flag("--strict", "the capture is complete: excuse no gap", options->strict));
  command.add(json_flag(options->json));
  return command;
}

}  // namespace rnicsim::app
