#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/firmware/images.h"
#include "traces/text/document.h"

namespace rnicsim::app {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFooter = R"(Example:
  rnicsim firmware-kit mine && make -C mine
  rnicsim perftest write_bw --firmware mine/firmware.elf

A file that is already there is never replaced. The guide is docs/firmware.md.)";

constexpr std::size_t kMostBytes = std::size_t{256} << 20U;

int write_kit(const std::string& folder) {
  if (folder.empty()) throw sim::InputError("DIR: the name is empty");
  std::size_t written = 0;
  for (const testbench::KitFile& file : testbench::kit_files()) {
    const fs::path path = fs::path(folder) / file.path;
    std::error_code error;
    if (fs::exists(path, error)) {
      if (read_file(path, kMostBytes) == file.bytes) continue;
      print(fmt::format("Kept {}, which differs from the kit's\n", path.string()));
      continue;
    }
    fs::create_directories(path.parent_path(), error);
    if (error) {
      throw sim::InputError(
          fmt::format("cannot make '{}': {}", path.parent_path().string(), error.message()));
    }
    sim::OutputFile(path).write_and_commit(file.bytes);
    ++written;
  }
  print(fmt::format("Wrote {} files to {}; `make` there builds firmware.elf from main.c\n", written,
                    folder));
  return kExitOk;
}

}  // namespace

Command firmware_kit_command() {
  const auto folder = std::make_shared<std::string>();
  Command command{"firmware-kit",
                  "Write what is needed to build firmware for the NIC's RISC-V core",
                  kFooter,
                  {},
                  [folder] { return write_kit(*folder); }};
  command.add(argument("DIR", "the folder to write it to", *folder));
  return command;
}

}  // namespace rnicsim::app
