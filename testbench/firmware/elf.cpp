// From an ELF file to an image, through libelf and libdw.
#include <elfutils/libdw.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <tuple>

#include "model/core/image.h"
#include "model/sim/error.h"
#include "testbench/firmware/images.h"

namespace rnicsim::testbench {
namespace {

using core::Image;
using core::kRom;
using core::kSram;
using sim::InputError;

/// libelf works on the bytes in place, and libdw on libelf's handle.
struct OpenElf {
  explicit OpenElf(std::string file) : bytes(std::move(file)) {
    elf_version(EV_CURRENT);
    elf = elf_memory(bytes.data(), bytes.size());
  }
  ~OpenElf() {
    dwarf_end(dwarf);
    elf_end(elf);
  }
  OpenElf(const OpenElf&) = delete;
  OpenElf& operator=(const OpenElf&) = delete;

  void require(std::uint64_t end, const char* what) const {
    if (end <= bytes.size()) return;
    throw InputError(
        fmt::format("is truncated: it has {} bytes, and needs {} for {}", bytes.size(), end, what));
  }

  std::string bytes;
  Elf* elf = nullptr;
  Dwarf* dwarf = nullptr;
};

[[noreturn]] void damaged() { throw InputError(fmt::format("is damaged: {}", elf_errmsg(-1))); }

std::string architecture(const GElf_Ehdr& header) {
  switch (header.e_machine) {
    case EM_RISCV:
      return header.e_ident[EI_CLASS] == ELFCLASS64 ? "64-bit RISC-V" : "big-endian RISC-V";
    case EM_X86_64:
      return "x86-64";
    case EM_386:
      return "x86";
    case EM_AARCH64:
      return "AArch64";
    case EM_ARM:
      return "Arm";
    default:
      return fmt::format("ELF machine {}", header.e_machine);
  }
}

GElf_Ehdr read_header(const OpenElf& file) {
  if (file.bytes.empty()) throw InputError("is empty");
  if (!std::string_view(ELFMAG).starts_with(file.bytes.substr(0, SELFMAG))) {
    throw InputError("is not an ELF file");
  }
  file.require(sizeof(Elf32_Ehdr), "its header");
  if (file.bytes[EI_CLASS] == ELFCLASS64) file.require(sizeof(Elf64_Ehdr), "its header");
  GElf_Ehdr header{};
  if (gelf_getehdr(file.elf, &header) == nullptr) damaged();
  if (header.e_machine != EM_RISCV || header.e_ident[EI_CLASS] != ELFCLASS32 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw InputError(
        fmt::format("is for another architecture, {}; the core is RV32IMC", architecture(header)));
  }
  if ((header.e_flags & EF_RISCV_FLOAT_ABI) != 0) {
    throw InputError("is for another architecture, with floating point; the core is RV32IMC");
  }
  if (header.e_type != ET_EXEC) throw InputError("is not a linked executable");
  file.require(header.e_phoff + header.e_phnum * sizeof(Elf32_Phdr), "its program headers");
  file.require(header.e_shoff + header.e_shnum * sizeof(Elf32_Shdr), "its section headers");
  return header;
}

void require_in_memory(const char* what, std::uint64_t address, std::uint64_t bytes) {
  const auto start = static_cast<std::uint32_t>(address);
  const auto length = static_cast<std::uint32_t>(bytes);
  if (bytes == 0 || kRom.holds(start, length) || kSram.holds(start, length)) return;
  throw InputError(fmt::format(
      "does not fit the memory map: {} takes {:#010x} to {:#010x}, but the ROM is {:#010x} to "
      "{:#010x} and the SRAM {:#010x} to {:#010x}",
      what, address, address + bytes - 1, kRom.base, kRom.base + kRom.bytes - 1, kSram.base,
      kSram.base + kSram.bytes - 1));
}

/// As a flash programmer would: the file's bytes alone, at their physical addresses.
void load_segments(const OpenElf& file, const GElf_Ehdr& header, Image& image) {
  bool has_entry = false;
  for (int index = 0; index < header.e_phnum; ++index) {
    GElf_Phdr segment{};
    if (gelf_getphdr(file.elf, index, &segment) == nullptr) damaged();
    if (segment.p_type != PT_LOAD) continue;
    require_in_memory("a segment", segment.p_vaddr, segment.p_memsz);
    if (segment.p_filesz == 0) continue;
    require_in_memory("a segment", segment.p_paddr, segment.p_filesz);
    file.require(segment.p_offset + segment.p_filesz, "a segment");
    const auto bytes = std::string_view(file.bytes).substr(segment.p_offset, segment.p_filesz);
    const auto address = static_cast<std::uint32_t>(segment.p_paddr);
    if (kRom.holds(address)) {
      std::ranges::copy(bytes, &image.rom[address - kRom.base]);
    } else {
      image.sram.push_back({address, {bytes.begin(), bytes.end()}});
    }
    has_entry = has_entry || header.e_entry - address < bytes.size();
  }
  if (!has_entry || header.e_entry % 2 != 0) {
    throw InputError(
        fmt::format("does not fit the memory map: no instruction is at its entry point, {:#010x}",
                    header.e_entry));
  }
  image.entry = static_cast<std::uint32_t>(header.e_entry);
}

/// A label without a size reaches to the end of its section, or to the next symbol.
void add_symbol(Elf* elf, const GElf_Sym& symbol, const char* name, Image& image) {
  GElf_Shdr section{};
  if (name == nullptr || *name == '\0' || *name == '$' || GELF_ST_TYPE(symbol.st_info) > STT_FUNC ||
      gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) == nullptr) {
    return;
  }
  const std::uint64_t end = section.sh_addr + section.sh_size;
  const bool is_label = symbol.st_size == 0 && (section.sh_flags & SHF_EXECINSTR) != 0;
  const std::uint64_t bytes = is_label ? end - std::min(end, symbol.st_value) : symbol.st_size;
  if (bytes == 0) return;
  image.symbols.push_back(
      {static_cast<std::uint32_t>(symbol.st_value), static_cast<std::uint32_t>(bytes), name});
}

void load_symbols(Elf* elf, Image& image) {
  for (Elf_Scn* scn = elf_nextscn(elf, nullptr); scn != nullptr; scn = elf_nextscn(elf, scn)) {
    GElf_Shdr table{};
    if (gelf_getshdr(scn, &table) == nullptr || table.sh_type != SHT_SYMTAB) continue;
    Elf_Data* data = elf_getdata(scn, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      add_symbol(elf, symbol, elf_strptr(elf, table.sh_link, symbol.st_name), image);
    }
  }
  // Of those at one address the last is found, which should be the most exact.
  std::ranges::sort(image.symbols, [](const Image::Symbol& a, const Image::Symbol& b) {
    return std::tie(a.address, b.bytes, a.name) < std::tie(b.address, a.bytes, b.name);
  });
}

/// Not by dwarf_addrdie(), whose table seems to end at the first function that the linker dropped.
bool find_unit(Dwarf* dwarf, std::uint32_t pc, Dwarf_Die& unit) {
  Dwarf_CU* cu = nullptr;
  while (dwarf_get_units(dwarf, cu, &cu, nullptr, nullptr, &unit, nullptr) == 0) {
    if (dwarf_haspc(&unit, pc) == 1) return true;
  }
  return false;
}

std::string source_line(Dwarf* dwarf, std::uint32_t pc) {
  Dwarf_Die unit{};
  if (!find_unit(dwarf, pc, unit)) return "";
  Dwarf_Line* line = dwarf_getsrc_die(&unit, pc);
  const char* path = dwarf_linesrc(line, nullptr, nullptr);
  int number = 0;
  if (path == nullptr || dwarf_lineno(line, &number) != 0) return "";
  const std::string_view file = path;
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), number);
}

}  // namespace

std::shared_ptr<const Image> parse_elf(std::string bytes) {
  const auto file = std::make_shared<OpenElf>(std::move(bytes));
  auto image = std::make_shared<Image>();
  image->file = file->bytes;
  load_segments(*file, read_header(*file), *image);
  load_symbols(file->elf, *image);
  file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr);
  image->source_line = [file](std::uint32_t pc) { return source_line(file->dwarf, pc); };
  return image;
}

}  // namespace rnicsim::testbench
