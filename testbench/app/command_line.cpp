#include "testbench/app/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "model/sim/error.h"
#include "testbench/app/console.h"
#include "testbench/app/version.h"

namespace rnicsim::app {
namespace {

using sim::InputError;

constexpr const char* kMainFooter = R"(Examples:
  rnicsim run demo --rtl all --pcap demo.pcap --wave demo.fst
  rnicsim perftest write_bw -s 4096 -q 4 --profile cx6-200g
  rnicsim params pcie
  rnicsim check demo.pcap

`rnicsim COMMAND --help` has each command's flags.
Exit status: 0 all held, 1 a check failed, 2 bad usage or input, 130 interrupted.)";

void add_flag(CLI::App& command, const Flag& flag) {
  const bool positional = !flag.names.starts_with('-');
  CLI::Option* option = nullptr;
  if (flag.value.empty() && !positional) {
    option = command.add_flag_callback(
        flag.names, [&flag] { flag.take(""); }, flag.help);
  } else if (flag.use == Flag::Use::kRepeated) {
    const auto take_each = [&flag](const std::vector<std::string>& all) {
      std::ranges::for_each(all, flag.take);
    };
    option =
        command.add_option_function<std::vector<std::string>>(flag.names, take_each, flag.help)
            ->allow_extra_args(positional)
            ->type_name(flag.value);
  } else {
    option = command.add_option_function<std::string>(flag.names, flag.take, flag.help)
                 ->type_name(flag.value);
    if (!positional) option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  option->required(flag.use == Flag::Use::kRequired)->group(flag.group);
  if (!flag.needs.empty()) option->needs(flag.needs);
}

/// CLI11 would only say that the word was not expected.
void check_command_name(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::find(names, word) != names.end()) return;
  throw InputError("unknown command '" + word + "'; the nearest is '" + sim::nearest(word, names) +
                   "' (see `rnicsim --help`)");
}

/// Returns how many words are left to parse.
int set_rest_aside(const std::vector<Command>& commands, int argc, const char* const* argv) {
  const auto command = std::ranges::find(commands, argv[1], &Command::name);
  const char* const* dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (command == commands.end() || command->rest == nullptr || dashes == argv + argc) return argc;
  command->rest->assign(dashes + 1, argv + argc);
  return static_cast<int>(dashes - argv);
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

int run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App app("A cycle-accurate model of RoCE NICs, hosts and switches, with RTL in the loop.",
               "rnicsim");
  app.footer(kMainFooter);
  app.set_version_flag("-V,--version", "rnicsim " + version(), "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  for (const Command& command : commands) {
    CLI::App* parser =
        app.add_subcommand(command.name, command.help)->footer(command.footer)->group("Commands");
    for (const Flag& flag : command.flags) add_flag(*parser, flag);
  }

  if (argc < 2) throw InputError("a command is needed\n\n" + app.help());
  check_command_name(app, argv[1]);
  try {
    app.parse(set_rest_aside(commands, argc, argv), argv);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return kExitOk;
  } catch (const CLI::CallForVersion&) {
    print(app.version() + "\n");
    return kExitOk;
  } catch (const CLI::ParseError& error) {
    throw InputError(usage_error(app, error));
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  throw InputError("a command is needed");
}

}  // namespace rnicsim::app
