// Runs Verilator and the compiler.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rtl-bridge/verilate/build_cache.h"
#include "rtl-bridge/verilate/verilate.h"

namespace rnicsim::rtl {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);
std::string hash_of(const Words& words);
/// `text` as it may stand between the quotes of a string literal.
std::string escaped_for_cpp(const std::string& text);

class Toolchain {
 public:
  /// Throws InputError if a tool cannot be run.
  Toolchain(std::string verilator, BuildCache cache, std::string launcher = {});

  /// The flags of both tools, as far as they follow from `spec`.
  static Words flags_for(const BuildSpec& spec);

  /// Stands for the tools' versions.
  [[nodiscard]] const std::string& hash() const { return hash_; }
  /// The RTL with its includes and macros expanded.
  [[nodiscard]] std::string preprocessed(const BuildSpec& spec) const;
  /// Leaves C++ in `work`, and returns Verilator's warnings.
  [[nodiscard]] std::string verilate(const BuildSpec& spec,
                                     const std::filesystem::path& work) const;
  /// After verilate().
  static std::vector<PortInfo> ports(const std::filesystem::path& work);
  void build(const BuildSpec& spec, const std::filesystem::path& work,
             const std::string& product) const;

 private:
  /// Made once for all designs.
  [[nodiscard]] std::string object(const Words& compile, const std::string& stem,
                                   const std::string& source) const;
  [[nodiscard]] std::string precompiled_header(const Words& compile) const;

  std::string verilator_;
  std::string compiler_;
  std::string launcher_;
  std::string hash_;
  BuildCache cache_;
};

}  // namespace rnicsim::rtl
