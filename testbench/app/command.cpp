#include "testbench/app/command.h"

#include <limits>

#include "model/sim/error.h"
#include "traces/text/units.h"

namespace rnicsim::app {

using sim::InputError;

void Command::add(Flag flag, const std::string& group) {
  flag.group = group;
  flags.push_back(std::move(flag));
}

Flag argument(std::string name, std::string help, std::string& into, Flag::Use use) {
  return {std::move(name), "", std::move(help), [&into](const std::string& text) { into = text; },
          use};
}

Flag switch_flag(std::string names, std::string help, bool& into) {
  return {std::move(names), "", std::move(help), [&into](const std::string&) { into = true; }};
}

Flag path_flag(const std::string& name, std::string value, std::string help, std::string& into) {
  return {name, std::move(value), std::move(help), [name, &into](const std::string& text) {
            if (text.empty()) throw InputError(name + ": the name is empty");
            if (text.starts_with("--")) {
              throw InputError(name + ": a name must follow, not " + text);
            }
            into = text;
          }};
}

Flag count_flag(const std::string& names, std::string help, sim::ParamSet::Range range,
                std::function<void(std::uint64_t)> take) {
  return {names, "N", std::move(help),
          [names, range, take = std::move(take)](const std::string& text) {
            try {
              take(parse_count(text, range));
            } catch (const InputError& error) {
              throw InputError(names.substr(names.rfind(',') + 1) + ": " + error.what());
            }
          }};
}

Flag json_flag(std::string& into) {
  return path_flag("--json", "FILE", "write the results as JSON; - is standard output", into);
}

Flag seed_flag(testbench::Overrides& overrides) {
  return count_flag("--seed", "seed of every random choice (1)",
                    {0, std::numeric_limits<std::uint64_t>::max()},
                    [&overrides](std::uint64_t seed) { overrides.seed = seed; });
}

void add_settings_flags(Command& command, testbench::Overrides& overrides,
                        const std::string& group) {
  command.add({"--profile", "NAME|FILE", "the hardware (fpga-100g); see `rnicsim list`",
               [&overrides](const std::string& name) { overrides.profile = name; }},
              group);
  command.add({"--set", "KEY=VALUE", "change a parameter; see `rnicsim params`",
               [&overrides](const std::string& text) { overrides.assignments.push_back(text); },
               Flag::Use::kRepeated},
              group);
}

}  // namespace rnicsim::app
