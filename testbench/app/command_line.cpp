#include "testbench/app/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <limits>

#include "model/sim/error.h"
#include "traces/text/units.h"

namespace rnicsim::app {
namespace {

using sim::InputError;
using Command = Request::Command;

constexpr const char* kMainFooter = R"(Examples:
  rnicsim run demo --rtl all --pcap demo.pcap --wave demo.fst
  rnicsim perftest write_bw -s 4096 -q 4 --profile cx6-200g
  rnicsim params pcie
  rnicsim check demo.pcap

`rnicsim COMMAND --help` has each command's flags.
Exit status: 0 all held, 1 a check failed, 2 bad usage or input, 130 interrupted.)";

constexpr const char* kPerftestFooter = R"(Examples:
  rnicsim perftest write_bw -a -n 100
  rnicsim perftest send_lat -s 64 -I 0 --set pcie.gen=4
  rnicsim perftest read_bw -s 64K -q 8 -m 1024 --set link.loss=1e-4 --json -
  rnicsim perftest send_bw -c UD -q 4 --use-srq
  rnicsim perftest atomic_lat -A CMP_AND_SWAP)";

constexpr const char* kRunFooter = R"(Examples:
  rnicsim run demo --rtl all --wave demo.fst
  rnicsim run narrow-pcie --set pcie.lanes=2 --pcap pfc.pcap
  rnicsim run my-test.toml --seed 7 --json result.json

The file format is in docs/scenarios.md.)";

constexpr const char* kParamsFooter = R"(Examples:
  rnicsim params dcqcn
  rnicsim params pcie --profile cx7-400g
  rnicsim params --counters qp_cache)";

constexpr const char* kCheckFooter = R"(Example:
  rnicsim check capture.pcapng --json verdict.json

Exit status: 0 no violation, 1 violations, 2 not a readable capture.)";

/// One of perftest's flags. Without a `value` it is a switch that sets its key to `implied`.
struct FlowFlag {
  const char* names;
  const char* key;
  const char* value;
  const char* help;
  const char* implied = "true";
};

constexpr auto kFlowFlags = std::to_array<FlowFlag>({
    {"-s,--size", "size", "BYTES", "message size, as 4096 or 4K (65536; 2 for latency)"},
    {"-a,--all", "size", nullptr, "every power of two from 2 bytes to 8 MiB", "all"},
    {"-n,--iters", "iterations", "N", "messages per QP (1000; 5000 for write_bw)"},
    {"-q,--qp", "qps", "N", "queue pairs (1)"},
    {"-m,--mtu", "mtu", "BYTES", "path MTU, 256 to 4096 (4096)"},
    {"-I,--inline_size", "inline_size", "BYTES",
     "largest inline message (0; write_lat 220, send_lat 236)"},
    {"-t,--tx-depth", "tx_depth", "N", "requests outstanding per QP (128; 1 for latency)"},
    {"-r,--rx-depth", "rx_depth", "N", "receives posted per QP (512)"},
    {"-l,--post_list", "post_list", "N", "requests per doorbell (1)"},
    {"-Q,--cq-mod", "cq_mod", "N", "signal one request in N (100; 1 if -s is above 8192)"},
    {"-b,--bidirectional", "bidirectional", nullptr, "both hosts post"},
    {"-o,--outs", "outstanding_reads", "N", "reads in flight per QP (16)"},
    {"-e,--events", "events", nullptr, "sleep on completion events instead of polling"},
    {"-S,--sl", "priority", "N", "Ethernet priority, 0 to 7 (3)"},
    {"-u,--qp-timeout", "ack_timeout", "N", "ACK timeout of 4.096 us * 2^N (14)"},
    {"--retry_count", "retry_count", "N", "resends before a request fails (7)"},
    {"-c,--connection", "connection", "RC|UC|UD", "transport (RC); UC sends and writes, UD sends"},
    {"-A,--atomic_type", "atomic_type", "TYPE", "FETCH_AND_ADD (the default) or CMP_AND_SWAP"},
    {"--use-srq", "use_srq", nullptr, "the QPs of a send test share their receives"},
});

using Take = std::function<void(const std::string&)>;

/// As with getopt, the last of a repeated flag wins.
CLI::Option* add_value(CLI::App& command, const std::string& names, const char* value,
                       const char* help, const Take& take) {
  return command.add_option_function<std::string>(names, take, help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

CLI::Option* add_path(CLI::App& command, const std::string& name, const char* value,
                      const char* help, std::string& path) {
  return add_value(command, name, value, help, [name, &path](const std::string& text) {
    if (text.empty()) throw InputError(name + ": the name is empty");
    if (text.starts_with("--")) throw InputError(name + ": a name must follow, not " + text);
    path = text;
  });
}

void add_json(CLI::App& command, Request& request, const char* group) {
  add_path(command, "--json", "FILE", "write the results as JSON; - is standard output",
           request.json)
      ->group(group);
}

void add_settings(CLI::App& command, testbench::Overrides& overrides, const char* group) {
  add_value(command, "--profile", "NAME|FILE", "the hardware (fpga-100g); see `rnicsim list`",
            [&](const std::string& name) { overrides.profile = name; })
      ->group(group);
  command.add_option("--set", overrides.assignments, "change a parameter; see `rnicsim params`")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->group(group);
}

std::uint64_t to_seed(const std::string& text) {
  try {
    return parse_count(text, {0, std::numeric_limits<std::uint64_t>::max()});
  } catch (const InputError& error) {
    throw InputError(std::string("--seed: ") + error.what());
  }
}

void add_simulation_flags(CLI::App& command, Request& request) {
  const char* group = "Simulation";
  add_settings(command, request.overrides, group);
  add_value(command, "--seed", "N", "seed of every random choice (1)",
            [&](const std::string& text) { request.overrides.seed = to_seed(text); })
      ->group(group);
  CLI::Option* rtl =
      add_value(command, "--rtl", "all|BLOCK,...", "run RTL in lock-step with the model",
                [&](const std::string& blocks) { request.rtl = blocks; })
          ->group(group);
  add_path(command, "--rtl-dir", "DIR", "take the SystemVerilog from this folder", request.rtl_dir)
      ->needs(rtl)
      ->group(group);

  group = "Output";
  add_path(command, "--pcap", "FILE", "write every frame, both directions", request.pcap)
      ->group(group);
  add_path(command, "--wave", "FILE", "write a waveform, .fst or .vcd", request.wave)->group(group);
  add_json(command, request, group);
}

void add_flow_flag(CLI::App& command, const FlowFlag& flag, Table& flow) {
  const Take take = [&flag, &flow](const std::string& text) {
    const std::string names = flag.names;
    const std::string name = names.substr(0, names.find(','));
    if (const Entry* other = flow.find(flag.key)) {
      throw InputError(other->place + " excludes " + name);
    }
    flow.entries.push_back({flag.key, text, Entry::Kind::kFlag, name});
  };
  if (flag.value != nullptr) {
    add_value(command, flag.names, flag.value, flag.help, take);
  } else {
    command.add_flag_callback(
        flag.names, [take, &flag] { take(flag.implied); }, flag.help);
  }
}

void add_perftest(CLI::App& command, Request& request) {
  request.flow.place = "perftest";
  add_value(command, "TEST", "", "write_bw, read_bw, send_bw, atomic_bw, or the _lat of each",
            [&](const std::string& test) {
              request.flow.entries.push_back({"test", test, Entry::Kind::kFlag, "perftest"});
            })
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
      ->required();
  for (const FlowFlag& flag : kFlowFlags) add_flow_flag(command, flag, request.flow);
  command.add_flag_callback(
      "--loopback",
      [&request] {
        for (const char* role : {"client", "server"}) {
          request.flow.entries.push_back({role, "0", Entry::Kind::kFlag, "--loopback"});
        }
      },
      "run both ends on one host and its NIC");
  command.add_flag("--report_gbits")->description("report bandwidth in Gb/s, as it is anyway");
  command.add_flag("-F,--CPU-freq")
      ->description("accepted for scripts written for perftest; no effect");
  add_simulation_flags(command, request);
}

void add_commands(CLI::App& app, Request& request) {
  const auto add = [&](Command which, const char* name, const char* help, const char* footer) {
    CLI::App* command = app.add_subcommand(name, help)->footer(footer)->group("Commands");
    command->callback([&request, which] { request.command = which; });
    return command;
  };
  add_perftest(*add(Command::kPerftest, "perftest",
                    "Measure bandwidth or latency, with perftest's flags", kPerftestFooter),
               request);

  CLI::App* run = add(Command::kRun, "run", "Run a scenario", kRunFooter);
  run->add_option("SCENARIO", request.argument, "a TOML file, or a name from `rnicsim list`")
      ->type_name("")
      ->required();
  add_simulation_flags(*run, request);

  add(Command::kList, "list", "List the bundled scenarios, profiles and RTL blocks", "");

  CLI::App* params =
      add(Command::kParams, "params", "Describe the parameters or the counters", kParamsFooter);
  params->add_option("FILTER", request.argument, "only those whose name or meaning contains this")
      ->type_name("");
  params->add_flag("--counters", request.counters, "describe the counters instead");
  add_settings(*params, request.overrides, "Options");

  CLI::App* check =
      add(Command::kCheck, "check", "Judge a capture by the rules of RoCE", kCheckFooter);
  check->add_option("CAPTURE", request.argument, "a pcap or pcapng file; - is standard input")
      ->type_name("")
      ->required();
  check->add_flag("--strict", request.strict, "the capture is complete: excuse no gap");
  add_json(*check, request, "Options");
}

/// CLI11 would only say that the word was not expected.
void check_command_name(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::find(names, word) != names.end()) return;
  throw InputError("unknown command '" + word + "'; the nearest is '" + sim::nearest(word, names) +
                   "' (see `rnicsim --help`)");
}

std::string usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen.front();
  std::string message = error.what();
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& word : app.remaining(true)) {
    if (word.size() < 2 || !word.starts_with('-') || word == "--") continue;
    const std::string flag = word.substr(0, word.find('='));
    if (std::ranges::find(flags, flag) != flags.end()) return flag + " must follow the command";
    message = "unknown flag '" + flag + "'";
    if (flag.starts_with("--")) message += "; the nearest is '" + sim::nearest(flag, flags) + "'";
    break;
  }
  return message + " (see `rnicsim " + (chosen.empty() ? "" : command.get_name() + " ") +
         "--help`)";
}

}  // namespace

std::string version() { return RNICSIM_VERSION; }

Request parse_command_line(int argc, const char* const* argv) {
  Request request;
  CLI::App app("A cycle-accurate model of two RoCE NICs and their hosts, with RTL in the loop.",
               "rnicsim");
  app.footer(kMainFooter);
  app.set_version_flag("-V,--version", "rnicsim " + version(), "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  add_commands(app, request);

  if (argc < 2) throw InputError("a command is needed\n\n" + app.help());
  check_command_name(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {.argument = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.argument = app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    throw InputError(usage_error(app, error));
  }
  if (request.command == Command::kPrint) throw InputError("a command is needed");
  return request;
}

}  // namespace rnicsim::app
