// A command of the program, as data: the parser and the help are made from it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/sim/params.h"
#include "testbench/scenario/overrides.h"

namespace rnicsim::app {

struct Flag {
  /// A sim::InputError from it is bad usage.
  using Take = std::function<void(const std::string&)>;
  enum class Use : std::uint8_t {
    kOptional,  ///< as with getopt, the last of a repeated flag wins
    kRequired,
    kRepeated,  ///< `take` is called for each
  };

  std::string names;  ///< "-s,--size", or "SCENARIO" for a positional argument
  std::string value;  ///< "FILE"; empty for a switch or a positional argument
  std::string help;
  Take take;
  Use use = Use::kOptional;
  std::string group = "Options";
  std::string needs;  ///< an earlier flag without which this one is an error
};

struct Command {
  std::string name;
  std::string help;
  std::string footer;
  std::vector<Flag> flags;
  /// Returns the exit status, and throws sim::InputError for status 2. It keeps alive whatever the
  /// flags write to.
  std::function<int()> run;
  /// If set, it gets the words after the first "--", which are not parsed.
  std::vector<std::string>* rest = nullptr;

  void add(Flag flag, const std::string& group = "Options");
};

Flag argument(std::string name, std::string help, std::string& into,
              Flag::Use use = Flag::Use::kRequired);
Flag switch_flag(std::string names, std::string help, bool& into);
/// Refuses an empty name, and another flag in its place.
Flag path_flag(const std::string& name, std::string value, std::string help, std::string& into);
Flag count_flag(const std::string& names, std::string help, sim::ParamSet::Range range,
                std::function<void(std::uint64_t)> take);
Flag json_flag(std::string& into);
Flag seed_flag(testbench::Overrides& overrides);
/// --profile and --set.
void add_settings_flags(Command& command, testbench::Overrides& overrides,
                        const std::string& group = "Options");

}  // namespace rnicsim::app
