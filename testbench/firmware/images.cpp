#include "testbench/firmware/images.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "model/sim/error.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {
namespace {

constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
constexpr std::string_view kSuffix = ".elf";

std::vector<std::string> known_names() {
  std::vector<std::string> names{"builtin", "reference"};
  for (const KitFile& file : kit_files()) {
    if (!file.path.ends_with(kSuffix)) continue;
    names.emplace_back(file.path.substr(0, file.path.size() - kSuffix.size()));
  }
  return names;
}

std::string bundled_bytes(const std::string& name) {
  const std::string path = sim::lower_case(name).append(kSuffix);
  const auto found = std::ranges::find(kit_files(), path, &KitFile::path);
  if (found != kit_files().end()) return std::string(found->bytes);
  throw sim::InputError(fmt::format(
      "firmware '{}' is not in this program, which was built without gcc-riscv64-unknown-elf and "
      "picolibc-riscv64-unknown-elf; install them and configure again",
      name));
}

std::string file_bytes(const std::string& name) {
  std::error_code ignored;
  if (name.find_first_of("/.") == std::string::npos && !std::filesystem::exists(name, ignored)) {
    throw sim::InputError(
        fmt::format("firmware '{}' is neither a file nor bundled; the nearest is '{}'", name,
                    sim::nearest(name, known_names())));
  }
  return read_file(name, kMostBytes);
}

}  // namespace

bool is_firmware_file(const std::string& name) {
  return !name.empty() && std::ranges::count(known_names(), sim::lower_case(name)) == 0;
}

std::shared_ptr<const core::Image> load_firmware(const std::string& name) {
  std::string bytes = is_firmware_file(name) ? file_bytes(name) : bundled_bytes(name);
  try {
    return parse_elf(std::move(bytes));
  } catch (const sim::InputError& error) {
    throw sim::InputError(fmt::format("firmware '{}' {}", name, error.what()));
  }
}

}  // namespace rnicsim::testbench
