// From SystemVerilog to a shared object that VerilatedModule loads.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rtl-bridge/verilate/sources.h"

namespace rnicsim::rtl {

struct BuildSpec {
  std::string top;
  /// Text that is written into the build folder. A user's RTL has only an origin here.
  Sources sources;
  /// More for Verilator: -G, -D, -I, and files by their absolute paths. Whatever these name is
  /// read on every run, so that an edit is noticed.
  std::vector<std::string> arguments;
  bool coverage = false;
  bool quick = false;  ///< cheap to compile, slow to run
};

/// For a module of the reference RTL, or of a folder like it.
BuildSpec build_spec(const Sources& sources, const std::string& top,
                     const std::map<std::string, std::uint64_t>& parameters);

struct PortInfo {
  std::string name;
  std::uint32_t bits = 0;
  bool output = false;
};

/// A port's name in the RTL, from the one that it has in C++.
std::string as_written(std::string name);

/// Runs Verilator but no compiler. Throws InputError with Verilator's own message.
std::vector<PortInfo> ports_of(const BuildSpec& spec);

/// The shared object's path: one made with the program, one from the user's cache, or one made now
/// and cached. Throws InputError with the tool's own message if it cannot be made.
std::string shared_object_for(const BuildSpec& spec);

/// Makes the shared object in the build folder, where shared_object_for() looks first. `launcher`
/// is empty, or a program such as ccache.
void prebuild(const BuildSpec& spec, const std::string& verilator, const std::string& launcher);

}  // namespace rnicsim::rtl
