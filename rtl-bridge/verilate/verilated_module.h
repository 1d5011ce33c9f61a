#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rtl-bridge/verilate/shim/module_abi.h"
#include "rtl-bridge/verilate/verilate.h"

namespace rnicsim::rtl {

/// A design, built and loaded. It stays loaded until the program ends.
class ModuleLibrary {
 public:
  /// `tables` are where to look for the files that the RTL reads: folders, and files that stand
  /// for any path with the same last part. Throws InputError.
  explicit ModuleLibrary(const BuildSpec& spec, std::vector<std::string> tables = {});

  /// "module builder of the reference RTL"
  [[nodiscard]] const std::string& description() const { return description_; }
  [[nodiscard]] std::string_view warnings() const { return api_->warnings; }

 private:
  friend class VerilatedModule;

  static const char* find_table(const void* library, const char* name);

  std::string description_;
  std::vector<std::string> tables_;
  const ModuleApi* api_ = nullptr;
};

/// One instance of a design. Its inputs start at zero.
class VerilatedModule {
 public:
  explicit VerilatedModule(ModuleLibrary library);
  ~VerilatedModule();
  VerilatedModule(const VerilatedModule&) = delete;
  VerilatedModule& operator=(const VerilatedModule&) = delete;

  [[nodiscard]] const std::string& description() const { return library_.description_; }
  /// Its ports, then the registers that a waveform shows.
  [[nodiscard]] std::span<const SignalInfo> signals() const { return signals_; }

  /// Settles the logic. Returns null, or why the RTL has stopped.
  const char* eval() { return eval_(instance_); }
  /// Throws InputError.
  void write_coverage(const std::string& path) const;

 private:
  ModuleLibrary library_;
  const char* (*eval_)(void*);
  void* instance_;
  std::span<const SignalInfo> signals_;
};

}  // namespace rnicsim::rtl
