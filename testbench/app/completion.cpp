// `rnicsim completion`: a script for bash, made from the commands' definitions.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "testbench/app/commands.h"
#include "testbench/app/console.h"
#include "testbench/scenario/bundled.h"
#include "testbench/system/system.h"
#include "traces/text/words.h"

namespace rnicsim::app {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kFooter = R"(Examples:
  source <(rnicsim completion)
  autoload -U bashcompinit && bashcompinit && source <(rnicsim completion)   # in zsh)";

// Where no word fits, `-o default` has the shell offer file names.
constexpr const char* kScript = R"(_rnicsim() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} words='' flags=''
  local keys='{}'
  COMPREPLY=()
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
  if ((COMP_CWORD == 1)); then
    words='{}' flags='--help --version'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  [[ $word != -* ]] || words=$flags
  # shellcheck disable=SC2207 # the words have no spaces
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  [[ ${{COMPREPLY[0]:-}} != *= ]] || compopt -o nospace 2>/dev/null
  return 0
}}
complete -o default -F _rnicsim rnicsim
)";

Words names_of(std::span<const testbench::BundledFile> files) {
  Words names;
  for (const testbench::BundledFile& file : files) names.emplace_back(file.name);
  return names;
}

Words block_names() {
  Words names = {"all"};
  for (const rtl::BlockInfo& block : rtl::reference_blocks()) names.emplace_back(block.name);
  return names;
}

Words parameter_keys() {
  testbench::Settings settings;
  sim::ParamSet set;
  settings.declare(set);
  Words keys;
  for (const sim::Param& param : set.all()) keys.push_back(param.key + "=");
  return keys;
}

/// What may follow a flag or stand for an argument, as a word of the shell.
std::string choices(const Flag& flag) {
  static const std::map<std::string, Words> listed = {
      {"TEST", testbench::test_names()},
      {"SCENARIO", names_of(testbench::bundled_scenarios())},
      {"--scenario", names_of(testbench::bundled_scenarios())},
      {"SWEEP", names_of(testbench::bundled_sweeps())},
      {"--profile", names_of(testbench::bundled_profiles())},
      {"BLOCK", block_names()},
      {"--rtl", block_names()},
      {"-c,--connection", testbench::transport_names()},
      {"-A,--atomic_type", testbench::atomic_names()}};
  if (flag.names == "--set" || flag.names == "--vary") return "$keys";
  if (const auto found = listed.find(flag.names); found != listed.end()) {
    return fmt::format("'{}'", fmt::join(found->second, " "));
  }
  // In a value such as "FILE.elf|reference", the words in lower case stand for themselves.
  std::vector<std::string_view> literal = split(flag.value, "|");
  std::erase_if(literal, [](std::string_view word) {
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") != std::string::npos;
  });
  return fmt::format("'{}'", fmt::join(literal, " "));
}

std::string branch(const Command& command) {
  Words flags = {"--help"};
  std::string values;
  std::string argument = "''";
  for (const Flag& flag : command.flags) {
    if (flag.group.empty()) continue;  // hidden
    if (!flag.names.starts_with('-')) {
      argument = choices(flag);
      continue;
    }
    const std::vector<std::string_view> names = split(flag.names, ",");
    flags.insert(flags.end(), names.begin(), names.end());
    if (flag.value.empty()) continue;
    values += fmt::format("          {}) words={} ;;\n", fmt::join(names, " | "), choices(flag));
  }
  return fmt::format(
      "      {})\n        flags='{}'\n        case $before in\n{}          *) words={} ;;\n"
      "        esac ;;\n",
      command.name, fmt::join(flags, " "), values, argument);
}

int completion() {
  Words names;
  std::string branches;
  for (const Command& command : all_commands()) {
    names.push_back(command.name);
    branches += branch(command);
  }
  print(fmt::format(fmt::runtime(kScript), fmt::join(parameter_keys(), " "), fmt::join(names, " "),
                    branches));
  return kExitOk;
}

}  // namespace

Command completion_command() {
  return {"completion", "Print a script that completes commands in bash", kFooter, {}, completion};
}

}  // namespace rnicsim::app
