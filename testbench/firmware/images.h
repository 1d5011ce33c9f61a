// Where firmware comes from: ELF files, and the kit inside the program.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace rnicsim::core {
struct Image;
}

namespace rnicsim::testbench {

struct KitFile {
  std::string_view path;
  std::string_view bytes;
};
/// What a user builds firmware with. Each NAME.elf among them is a bundled image.
std::span<const KitFile> kit_files();

/// False for the names that `nic.firmware` takes besides those of files.
bool is_firmware_file(const std::string& name);

/// A bundled image or a file. Throws sim::InputError, which names it and says what is wrong.
std::shared_ptr<const core::Image> load_firmware(const std::string& name);
/// Throws sim::InputError with the cause.
std::shared_ptr<const core::Image> parse_elf(std::string bytes);

}  // namespace rnicsim::testbench
