#include "model/core/register_rules.h"

#include <fmt/core.h>

#include "model/registers/register_file.h"
#include "model/registers/register_names.h"

namespace rnicsim::core {
namespace {

std::uint32_t writable(const AccessMasks& masks) {
  return masks.write | masks.one_clears | masks.one_sets | masks.self_clearing;
}

}  // namespace

bool is_register(std::uint32_t offset) {
  const RegisterInfo* info = RegisterFile::find(offset);
  return info != nullptr && (info->firmware.read | writable(info->firmware)) != 0;
}

std::string judge_write(std::uint32_t offset, std::uint32_t value, std::uint32_t present) {
  const AccessMasks& masks = RegisterFile::find(offset)->firmware;
  if (writable(masks) == 0) {
    return "write to a read-only register: " + describe_register(offset, value);
  }
  const std::uint32_t stray = value & ~writable(masks) & ~present;
  if (stray == 0) return "";
  return fmt::format("write to {} bits {:#x}: {}",
                     (stray & masks.read) != 0 ? "read-only" : "reserved", stray,
                     describe_register(offset, value));
}

}  // namespace rnicsim::core
