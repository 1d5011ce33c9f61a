// What a Verilated shared object offers the simulator. Nothing of Verilator shows through it.
#pragma once

#include <cstdint>

namespace rnicsim::rtl {

enum class SignalKind : std::uint8_t { kInput, kOutput, kRegister };

struct SignalInfo {
  const char* scope;  ///< the dotted instance path below the top module, which may be empty
  const char* name;
  void* data;  ///< little-endian, in 1, 2, 4 or 8 bytes, or in 32-bit words above 64 bits
  std::uint32_t bits;
  SignalKind kind;
};

/// The path under which to open a file that the RTL reads. It lasts until the next call.
using FindFile = const char* (*)(const void* finder, const char* name);

struct ModuleApi {
  void* (*create)(FindFile find, const void* finder);
  void (*destroy)(void* module);
  const SignalInfo* (*signals)(void* module, std::uint32_t* count);
  /// Settles the logic. Returns null, or why the RTL has stopped: $finish, an assertion, a loop.
  const char* (*eval)(void* module);
  /// Returns null, or why it could not.
  const char* (*write_coverage)(void* module, const char* path);
  const char* warnings;  ///< what Verilator said
};

/// The one exported symbol, a ModuleApi.
inline constexpr const char* kModuleApiSymbol = "rnicsim_module_api";

}  // namespace rnicsim::rtl
