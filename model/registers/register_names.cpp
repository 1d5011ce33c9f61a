#include "model/registers/register_names.h"

#include <array>
#include <bit>
#include <cstdio>

#include "model/registers/register_file.h"

namespace rnicsim {
namespace {

std::string hex(std::uint32_t value, int digits) {
  std::array<char, 11> text{};
  std::snprintf(text.data(), text.size(), "0x%0*x", digits, value);
  return text.data();
}

}  // namespace

std::string register_name(std::uint32_t offset) {
  const RegisterInfo* info = RegisterFile::find(offset);
  if (info == nullptr) return hex(offset, 4);
  std::string name(info->name);
  if (info->count > 1) name += "[" + std::to_string((offset - info->offset) / info->stride) + "]";
  return name;
}

std::string describe_register(std::uint32_t offset, std::uint32_t value) {
  std::string text = register_name(offset) + " = " + hex(value, 8);
  const RegisterInfo* info = RegisterFile::find(offset);
  bool any = false;
  for (const FieldInfo& field : field_table()) {
    if (info == nullptr || field.offset != info->offset) continue;
    const std::uint32_t part = (value & field.mask) >> std::countr_zero(field.mask);
    text.append(any ? " " : " (").append(field.name).append("=");
    text += part < 10 ? std::to_string(part) : hex(part, 1);
    any = true;
  }
  return any ? text + ")" : text;
}

}  // namespace rnicsim
