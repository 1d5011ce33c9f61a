#include "testbench/firmware/gdb_target.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "model/core/management_core.h"
#include "testbench/firmware/gdb_connection.h"

namespace rnicsim::testbench {
namespace {

using core::kRegisters;
using core::ManagementCore;

constexpr std::uint32_t kPc = 32;
constexpr std::uint32_t kFirstCsr = 65;  // as gdb numbers them
constexpr std::uint32_t kMostBytes = 0x2000;
constexpr const char* kError = "E01";
/// The only file that gdb can open through us, which is the image in memory.
constexpr std::string_view kImagePath = "/firmware.elf";

struct NamedCsr {
  const char* name;
  std::uint32_t number;
};
constexpr std::array<NamedCsr, 14> kCsrs{{{"mstatus", 0x300},
                                          {"misa", 0x301},
                                          {"mie", 0x304},
                                          {"mtvec", 0x305},
                                          {"mscratch", 0x340},
                                          {"mepc", 0x341},
                                          {"mcause", 0x342},
                                          {"mtval", 0x343},
                                          {"mip", 0x344},
                                          {"mcycle", 0xB00},
                                          {"minstret", 0xB02},
                                          {"mcycleh", 0xB80},
                                          {"minstreth", 0xB82},
                                          {"mhartid", 0xF14}}};

/// Removes `prefix`, if `text` has it.
bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string word_to_hex(std::uint32_t word) {
  return to_hex({reinterpret_cast<const char*>(&word), sizeof word});
}

std::uint32_t word_from(std::string_view bytes) {
  if (bytes.size() != 4) throw std::invalid_argument("not a word");
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

std::string description() {
  std::string xml =
      R"(<?xml version="1.0"?><target version="1.0"><architecture>riscv:rv32</architecture>)"
      R"(<osabi>none</osabi><feature name="org.gnu.gdb.riscv.cpu">)";
  const auto add = [&xml](const char* name, std::uint32_t number, const char* type) {
    xml +=
        fmt::format(R"(<reg name="{}" bitsize="32" regnum="{}" type="{}"/>)", name, number, type);
  };
  for (std::uint32_t number = 0; number < kPc; ++number) {
    const char* pointer = number == core::kRa ? "code_ptr" : "data_ptr";
    add(core::register_name(number), number, number >= 1 && number <= 4 ? pointer : "int");
  }
  add("pc", kPc, "code_ptr");
  xml += R"(</feature><feature name="org.gnu.gdb.riscv.csr">)";
  for (const NamedCsr& csr : kCsrs) add(csr.name, kFirstCsr + csr.number, "uint32");
  return xml + "</feature></target>";
}

/// `range` is "OFFSET,LENGTH".
std::string_view piece_of(std::string_view whole, std::string_view range) {
  const std::size_t offset = std::min<std::size_t>(take_hex(range), whole.size());
  return whole.substr(offset, std::min(take_hex(range), kMostBytes));
}

std::string transfer(std::string_view whole, std::string_view range) {
  const std::string_view piece = piece_of(whole, range);
  return (piece.empty() ? "l" : "m") + std::string(piece);
}

std::string answer_about_file(const std::string& file, std::string_view packet) {
  if (take(packet, "open:")) return packet.starts_with(to_hex(kImagePath) + ",0,") ? "F1" : "F-1,2";
  if (take(packet, "close:") || take(packet, "setfs:")) return "F0";
  if (!take(packet, "pread:1,")) return "";
  const std::uint32_t count = take_hex(packet);
  const std::string_view piece = piece_of(file, fmt::format("{},{:x}", packet, count));
  return fmt::format("F{:x};{}", piece.size(), piece);
}

std::string read_register(const core::Hart& hart, std::uint32_t number) {
  if (number <= kPc) return word_to_hex(number == kPc ? hart.pc : hart.x[number]);
  const std::optional<std::uint32_t> value = hart.csrs.read(number - kFirstCsr, hart.counts());
  return value ? word_to_hex(*value) : kError;
}

bool write_register(ManagementCore& core, std::uint32_t number, std::uint32_t value) {
  core::Hart& hart = core.hart();
  if (number > kPc) return hart.csrs.write(number - kFirstCsr, value, hart.counts());
  if (number == kPc) {
    core.jump_to(value);
  } else if (number != 0) {
    hart.x[number] = value;
  }
  return true;
}

/// As many of the bytes as there are.
std::string read_memory(ManagementCore& core, std::uint32_t address, std::uint32_t count) {
  std::string bytes;
  for (; bytes.size() < std::min(count, kMostBytes); ++address) {
    if (const std::uint8_t* byte = core.hart().memory.find(address, 1)) {
      bytes += static_cast<char>(*byte);
    } else if (const auto word = core.peek((address & ~3U) - kRegisters.base)) {
      bytes += static_cast<char>(*word >> (8 * (address % 4)));
    } else {
      break;
    }
  }
  return bytes.empty() ? kError : to_hex(bytes);
}

bool write_memory(ManagementCore& core, std::uint32_t address, const std::string& bytes) {
  if (kRegisters.holds(address)) return core.poke(address - kRegisters.base, word_from(bytes));
  if (!core::kSram.holds(address, static_cast<std::uint32_t>(bytes.size()))) return false;
  core.hart().memory.write(address, bytes.data(), bytes.size());
  return true;
}

}  // namespace

std::string answer_about_target(ManagementCore& core, std::string_view packet) {
  if (take(packet, "qXfer:features:read:target.xml:")) return transfer(description(), packet);
  if (take(packet, "qXfer:exec-file:read:")) {
    return transfer(kImagePath, packet.substr(packet.find(':') + 1));
  }
  if (take(packet, "vFile:")) return answer_about_file(core.image().file, packet);
  if (packet == "g") {
    std::string all;
    for (std::uint32_t number = 0; number <= kPc; ++number)
      all += read_register(core.hart(), number);
    return all;
  }
  if (take(packet, "p")) return read_register(core.hart(), take_hex(packet));
  if (take(packet, "P")) {
    const std::uint32_t number = take_hex(packet);
    return write_register(core, number, word_from(from_hex(packet))) ? "OK" : kError;
  }
  const bool writes = take(packet, "M");
  if (!writes && !take(packet, "m")) return "";
  const std::uint32_t address = take_hex(packet);
  const std::uint32_t count = take_hex(packet);
  if (!writes) return read_memory(core, address, count);
  return write_memory(core, address, from_hex(packet)) ? "OK" : kError;
}

}  // namespace rnicsim::testbench
