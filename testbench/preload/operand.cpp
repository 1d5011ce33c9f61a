#include "testbench/preload/operand.h"

#include <array>
#include <cstring>

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {
namespace {

using Kind = Operand::Kind;

constexpr std::array<int, 16> kRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                         REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15};
constexpr unsigned kScalarBytes = 8;
constexpr unsigned kVectorBytes = 32;

constexpr bool within(unsigned value, unsigned first, unsigned last) {
  return first <= value && value <= last;
}

class Decoder {
 public:
  explicit Decoder(const mcontext_t& state)
      : state_(state), code_(pointer<const std::uint8_t>(state.gregs[REG_RIP])) {}

  Operand decode() {
    while (take_prefix()) ++code_;
    const unsigned opcode = *code_++;
    if (opcode == 0xC4 || opcode == 0xC5) return vector_extension(opcode == 0xC4);
    if (opcode != 0x0F) return one_byte(opcode);
    const unsigned second = *code_++;
    if (second != 0x38 && second != 0x3A) return two_bytes(second);
    ++code_;
    return addressed(kVectorBytes, second == 0x3A ? 1 : 0);
  }

 private:
  bool take_prefix() {
    const unsigned byte = *code_;
    if (within(byte, 0x40, 0x4F)) extensions_ = byte;
    if (byte == 0x66) word_bytes_ = 2;
    if (byte == 0x64) base_ = word(__builtin_thread_pointer());
    if (byte == 0x65 || byte == 0x67) understood_ = false;
    return within(byte, 0x40, 0x4F) || within(byte, 0x64, 0x67) || (byte & 0xE7U) == 0x26 ||
           byte == 0xF0 || byte == 0xF2 || byte == 0xF3;
  }

  Operand one_byte(unsigned opcode) {
    if (opcode == 0x9C || opcode == 0x9D || opcode == 0xCC || opcode == 0xCD) return {Kind::kTrap};
    if (opcode == 0x62 || opcode == 0xD7 ||
        (within(opcode, 0xA0, 0xAF) && !within(opcode, 0xA8, 0xA9))) {
      return {Kind::kUnknown};
    }
    if (opcode == 0x6B || opcode == 0x80 || opcode == 0x83 || opcode == 0xC0 || opcode == 0xC1 ||
        opcode == 0xC6) {
      return addressed(kScalarBytes, 1);
    }
    if (opcode == 0x69 || opcode == 0x81 || opcode == 0xC7)
      return addressed(kScalarBytes, word_bytes_);
    if (opcode == 0xF6 || opcode == 0xF7) {
      const bool tests = (*code_ & 0x30U) == 0;
      const unsigned immediate = opcode == 0xF6 ? 1 : word_bytes_;
      return addressed(kScalarBytes, tests ? immediate : 0);
    }
    const bool arithmetic = opcode < 0x40 && (opcode & 4U) == 0;
    const bool moves = opcode == 0x63 || (within(opcode, 0x84, 0x8F) && opcode != 0x8D);
    const bool others = within(opcode, 0xD0, 0xDF) || opcode >= 0xFE;
    return arithmetic || moves || others ? addressed(kScalarBytes, 0) : Operand{};
  }

  Operand two_bytes(unsigned opcode) {
    if (opcode == 0x01 || opcode == 0x05 || opcode == 0x31) return {Kind::kTrap};
    const bool hint = opcode == 0x0D || within(opcode, 0x18, 0x1F);
    if (hint || opcode == 0x0B || opcode == 0x77 || within(opcode, 0x80, 0x8F) || opcode == 0xA2 ||
        within(opcode, 0xC8, 0xCF)) {
      return {};
    }
    const bool immediate = within(opcode, 0x70, 0x73) || opcode == 0xA4 || opcode == 0xAC ||
                           opcode == 0xBA || opcode == 0xC2 || within(opcode, 0xC4, 0xC6);
    const bool scalar = within(opcode, 0x40, 0x4F) || within(opcode, 0x90, 0xC1);
    return addressed(scalar ? kScalarBytes : kVectorBytes, immediate ? 1 : 0);
  }

  Operand vector_extension(bool long_form) {
    const unsigned first = *code_;
    code_ += long_form ? 2 : 1;
    if (long_form) extensions_ = ~first >> 5U;
    const unsigned map = long_form ? first & 0x1FU : 1;
    const unsigned opcode = *code_++;
    if (map == 1) return two_bytes(opcode);
    // Gathers, and masked moves, whose address need not be mapped.
    if (map == 2 && (within(opcode, 0x8C, 0x93) || within(opcode, 0x2C, 0x2F)))
      return {Kind::kUnknown};
    return addressed(kVectorBytes, map == 3 ? 1 : 0);
  }

  [[nodiscard]] std::uint64_t value(unsigned number) const {
    return state_.gregs[kRegisters[number]];
  }

  std::int64_t take_displacement() {
    std::int32_t displacement = 0;
    std::memcpy(&displacement, code_, sizeof displacement);
    code_ += sizeof displacement;
    return displacement;
  }

  /// From the ModR/M byte on. An address that is relative to RIP counts from past the immediate.
  Operand addressed(unsigned bytes, unsigned immediate_bytes) {
    const unsigned mode = *code_ >> 6U;
    unsigned base = *code_++ & 7U;
    if (mode == 3) return {};
    if (!understood_) return {Kind::kUnknown};
    std::uint64_t address = base_;
    const bool indexed = base == 4;
    if (indexed) {
      const unsigned scaled = *code_++;
      const unsigned index = (scaled >> 3U & 7U) | (extensions_ & 2U) << 2U;
      if (index != 4) address += value(index) << (scaled >> 6U);
      base = scaled & 7U;
    }
    if (mode == 0 && base == 5) {
      address += take_displacement();
      if (!indexed) address += word(code_) + immediate_bytes;
    } else {
      address += value(base | (extensions_ & 1U) << 3U);
      if (mode == 1) address += static_cast<std::int8_t>(*code_);
      if (mode == 2) address += take_displacement();
    }
    return {Kind::kMemory, address, bytes};
  }

  const mcontext_t& state_;
  const std::uint8_t* code_;
  unsigned extensions_ = 0;  // REX
  unsigned word_bytes_ = 4;
  std::uint64_t base_ = 0;
  bool understood_ = true;
};

}  // namespace

Operand next_operand(const mcontext_t& state) { return Decoder(state).decode(); }

}  // namespace rnicsim::preload
