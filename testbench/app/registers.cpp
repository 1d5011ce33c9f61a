// The command that prints the register map for other tools.
#include <memory>
#include <string>

#include "model/registers/register_names.h"
#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/app/outputs.h"

namespace rnicsim::app {
namespace {

constexpr const char* kFooter = R"(Examples:
  rnicsim registers c --output rnic_registers.h
  rnicsim registers systemrdl --output rnic.rdl)";

struct Options {
  std::string format;
  std::string output;
};

std::string formats() {
  std::string names;
  for (const RegisterExport& one : register_exports()) {
    names.append(names.empty() ? "" : ", ").append(one.format);
  }
  return names;
}

std::string_view text_in(const std::string& format) {
  for (const RegisterExport& one : register_exports()) {
    if (one.format == sim::lower_case(format)) return one.text;
  }
  throw sim::InputError("unknown format '" + format + "' (known: " + formats() + ")");
}

int write_map(const Options& options) {
  const std::string_view text = text_in(options.format);
  if (options.output.empty() || is_standard_output(options.output)) {
    print(text);
  } else {
    sim::OutputFile(options.output).write_and_commit(text);
  }
  return kExitOk;
}

}  // namespace

Command registers_command() {
  const auto options = std::make_shared<Options>();
  Command command{"registers", "Print the register map for other tools", kFooter, {}, [options] {
                    return write_map(*options);
                  }};
  command.add(argument("FORMAT", "one of " + formats(), options->format));
  command.add(path_flag("--output", "FILE", "write it here", options->output));
  return command;
}

}  // namespace rnicsim::app
