// The files in profiles/, scenarios/ and sweeps/, which the build embeds in the program.
#pragma once

#include <span>
#include <string_view>

namespace rnicsim::testbench {

struct BundledFile {
  std::string_view name;  ///< without ".toml"
  std::string_view text;
};

std::span<const BundledFile> bundled_profiles();
std::span<const BundledFile> bundled_scenarios();
std::span<const BundledFile> bundled_sweeps();

}  // namespace rnicsim::testbench
