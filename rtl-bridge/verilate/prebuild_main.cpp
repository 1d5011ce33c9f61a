// The build runs this to Verilate the reference RTL ahead of time, at its default geometry.
#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/verilate/verilate.h"

namespace {

using namespace rnicsim::rtl;

void prebuild_all(const std::string& verilator, const std::string& launcher) {
  const Sources sources = reference_sources();
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < all_modules().size(); index = next++) {
      const std::string top(all_modules()[index].name);
      if (std::ranges::count(sources.files, top + ".sv", &SourceFile::name) == 0) continue;
      prebuild(build_spec(sources, top, all_modules()[index].geometry), verilator, launcher);
    }
  };
  std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 4U));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: rnicsim_prebuild VERILATOR [COMPILER_LAUNCHER]\n";
    return 2;
  }
  prebuild_all(argv[1], argc == 3 ? argv[2] : "");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
