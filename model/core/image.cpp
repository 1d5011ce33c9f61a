#include "model/core/image.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::core {

const Image::Symbol* Image::symbol_at(std::uint32_t address) const {
  const auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::address);
  if (after == symbols.begin()) return nullptr;
  const Symbol& symbol = *(after - 1);
  return address - symbol.address < symbol.bytes ? &symbol : nullptr;
}

std::string Image::name_of(std::uint32_t address) const {
  const Symbol* symbol = symbol_at(address);
  if (symbol == nullptr) return "?";
  if (symbol->address == address) return symbol->name;
  return fmt::format("{}+{:#x}", symbol->name, address - symbol->address);
}

std::string Image::describe(std::uint32_t pc) const {
  const std::string line = source_line && symbol_at(pc) != nullptr ? source_line(pc) : "";
  return fmt::format("{:#010x} in {}{}", pc, name_of(pc), line.empty() ? "" : " (" + line + ")");
}

std::string Image::describe(const Backtrace& backtrace) const {
  std::string text;
  for (std::size_t depth = 0; depth < backtrace.size(); ++depth) {
    const Frame& frame = backtrace[depth];
    text += fmt::format("\n  #{} {}{}", depth, describe(frame.pc),
                        frame.trapped ? ", where the trap was taken" : "");
  }
  return text;
}

std::uint32_t Image::culprit(const Backtrace& backtrace) const {
  const Symbol* symbol = symbol_at(backtrace.front().pc);
  const bool accessor =
      symbol != nullptr && (symbol->name == "rnic_read" || symbol->name == "rnic_write");
  return backtrace[accessor && backtrace.size() > 1 ? 1 : 0].pc;
}

}  // namespace rnicsim::core
