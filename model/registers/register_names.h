// Registers and their fields by name, for logs and messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace rnicsim {

struct FieldInfo {
  std::uint32_t offset = 0;  ///< of its register, or of the first in an array
  std::string_view name;
  std::uint32_t mask = 0;
};

/// Generated from the register map. A register that is one plain word has no entry.
std::span<const FieldInfo> field_table();

/// "DMA_CONTROL", "DMA_DATA[3]", or "0x1234" where there is no register.
std::string register_name(std::uint32_t offset);
/// "DMA_CONTROL = 0x80000040 (BYTES=0x40 WRITE=0 START=1)"
std::string describe_register(std::uint32_t offset, std::uint32_t value);

/// The map in one of the forms that are generated from it.
struct RegisterExport {
  std::string_view format;
  std::string_view text;
};
std::span<const RegisterExport> register_exports();

}  // namespace rnicsim
