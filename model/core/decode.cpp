// The encodings are those of the RISC-V Instruction Set Manual, volume I, chapters RV32I, M and C.
#include <array>

#include "model/core/instruction.h"

namespace rnicsim::core {
namespace {

using enum Op;
using ByFunct3 = std::array<Op, 8>;

struct Word {
  /// Bits `high` to `low`, moved to bit `to`.
  std::uint32_t operator()(unsigned high, unsigned low, unsigned to = 0) const {
    return ((bits >> low) & ((2U << (high - low)) - 1)) << to;
  }
  /// Bit `bit`, copied to bit `to` and all above it.
  [[nodiscard]] std::uint32_t sign(unsigned bit, unsigned to) const {
    return (0U - (*this)(bit, bit)) << to;
  }
  [[nodiscard]] Instruction is(Op op, std::uint32_t rd = 0, std::uint32_t rs1 = 0,
                               std::uint32_t rs2 = 0, std::uint32_t imm = 0) const {
    if (op == kIllegal) return {bits};
    return {bits,
            imm,
            op,
            static_cast<std::uint8_t>(rd),
            static_cast<std::uint8_t>(rs1),
            static_cast<std::uint8_t>(rs2)};
  }

  std::uint32_t bits;
};

Op immediate_op(Word w) {
  constexpr ByFunct3 kOps{kAddi, kSlli, kSlti, kSltiu, kXori, kSrli, kOri, kAndi};
  const Op op = kOps[w(14, 12)];
  if ((op != kSlli && op != kSrli) || w(31, 25) == 0) return op;
  return op == kSrli && w(31, 25) == 0x20 ? kSrai : kIllegal;
}

Op register_op(Word w) {
  constexpr ByFunct3 kBase{kAdd, kSll, kSlt, kSltu, kXor, kSrl, kOr, kAnd};
  constexpr ByFunct3 kOther{kSub, kIllegal, kIllegal, kIllegal, kIllegal, kSra};
  constexpr ByFunct3 kM{kMul, kMulh, kMulhsu, kMulhu, kDiv, kDivu, kRem, kRemu};
  if (w(31, 25) == 0) return kBase[w(14, 12)];
  if (w(31, 25) == 1) return kM[w(14, 12)];
  return w(31, 25) == 0x20 ? kOther[w(14, 12)] : kIllegal;
}

Instruction decode_system(Word w) {
  constexpr ByFunct3 kCsr{kIllegal, kCsrrw, kCsrrs, kCsrrc, kIllegal, kCsrrwi, kCsrrsi, kCsrrci};
  switch (w.bits) {
    case 0x00000073:
      return w.is(kEcall);
    case 0x00100073:
      return w.is(kEbreak);
    case 0x30200073:
      return w.is(kMret);
    case 0x10500073:
      return w.is(kWfi);
    default:
      return w.is(kCsr[w(14, 12)], w(11, 7), w(19, 15), 0, w(31, 20));
  }
}

Instruction decode_full(Word w) {
  constexpr ByFunct3 kBranches{kBeq, kBne, kIllegal, kIllegal, kBlt, kBge, kBltu, kBgeu};
  constexpr ByFunct3 kLoads{kLb, kLh, kLw, kIllegal, kLbu, kLhu};
  constexpr ByFunct3 kStores{kSb, kSh, kSw};
  const std::uint32_t rd = w(11, 7);
  const std::uint32_t funct3 = w(14, 12);
  const std::uint32_t rs1 = w(19, 15);
  const std::uint32_t rs2 = w(24, 20);
  const std::uint32_t imm = w.sign(31, 11) | w(30, 20);
  switch (w(6, 0)) {
    case 0x37:
      return w.is(kLui, rd, 0, 0, w(31, 12, 12));
    case 0x17:
      return w.is(kAuipc, rd, 0, 0, w(31, 12, 12));
    case 0x6F:
      return w.is(kJal, rd, 0, 0, w.sign(31, 20) | w(19, 12, 12) | w(20, 20, 11) | w(30, 21, 1));
    case 0x67:
      return w.is(funct3 == 0 ? kJalr : kIllegal, rd, rs1, 0, imm);
    case 0x63:
      return w.is(kBranches[funct3], 0, rs1, rs2,
                  w.sign(31, 12) | w(7, 7, 11) | w(30, 25, 5) | w(11, 8, 1));
    case 0x03:
      return w.is(kLoads[funct3], rd, rs1, 0, imm);
    case 0x23:
      return w.is(kStores[funct3], 0, rs1, rs2, w.sign(31, 11) | w(30, 25, 5) | w(11, 7));
    case 0x13:
      return w.is(immediate_op(w), rd, rs1, 0, funct3 % 4 == 1 ? rs2 : imm);
    case 0x33:
      return w.is(register_op(w), rd, rs1, rs2);
    case 0x0F:
      return w.is(funct3 <= 1 ? kFence : kIllegal);
    case 0x73:
      return decode_system(w);
    default:
      return w.is(kIllegal);
  }
}

Instruction decode_quadrant_0(Word w) {
  const std::uint32_t base = 8 + w(9, 7);
  const std::uint32_t data = 8 + w(4, 2);
  const std::uint32_t offset = w(5, 5, 6) | w(12, 10, 3) | w(6, 6, 2);
  const std::uint32_t in_frame = w(10, 7, 6) | w(12, 11, 4) | w(5, 5, 3) | w(6, 6, 2);
  if (w(15, 13) == 0 && in_frame != 0) return w.is(kAddi, data, kSp, 0, in_frame);
  if (w(15, 13) == 2) return w.is(kLw, data, base, 0, offset);
  return w.is(w(15, 13) == 6 ? kSw : kIllegal, 0, base, data, offset);
}

Instruction decode_compressed_arithmetic(Word w, std::uint32_t imm) {
  constexpr std::array kOps{kSub, kXor, kOr, kAnd};
  const std::uint32_t rd = 8 + w(9, 7);
  if (w(11, 10) == 2) return w.is(kAndi, rd, rd, 0, imm);
  if (w(12, 12) != 0) return w.is(kIllegal);
  if (w(11, 10) == 3) return w.is(kOps[w(6, 5)], rd, rd, 8 + w(4, 2));
  return w.is(w(11, 10) == 0 ? kSrli : kSrai, rd, rd, 0, imm);
}

Instruction decode_quadrant_1(Word w) {
  const std::uint32_t rd = w(11, 7);
  const std::uint32_t imm = w.sign(12, 5) | w(6, 2);
  switch (w(15, 13)) {
    case 0:
      return w.is(kAddi, rd, rd, 0, imm);
    case 1:
    case 5:
      return w.is(kJal, w(15, 15) == 0 ? kRa : 0, 0, 0,
                  w.sign(12, 11) | w(8, 8, 10) | w(10, 9, 8) | w(6, 6, 7) | w(7, 7, 6) |
                      w(2, 2, 5) | w(11, 11, 4) | w(5, 3, 1));
    case 2:
      return w.is(kAddi, rd, 0, 0, imm);
    case 3:
      if (imm == 0) return w.is(kIllegal);
      if (rd != kSp) return w.is(kLui, rd, 0, 0, imm << 12U);
      return w.is(kAddi, kSp, kSp, 0,
                  w.sign(12, 9) | w(4, 3, 7) | w(5, 5, 6) | w(2, 2, 5) | w(6, 6, 4));
    case 4:
      return decode_compressed_arithmetic(w, imm);
    default:
      return w.is(w(13, 13) == 0 ? kBeq : kBne, 0, 8 + w(9, 7), 0,
                  w.sign(12, 8) | w(6, 5, 6) | w(2, 2, 5) | w(11, 10, 3) | w(4, 3, 1));
  }
}

Instruction decode_quadrant_2(Word w) {
  const std::uint32_t rd = w(11, 7);
  const std::uint32_t rs2 = w(6, 2);
  const bool bit_12 = w(12, 12) != 0;
  switch (w(15, 13)) {
    case 0:
      return w.is(bit_12 ? kIllegal : kSlli, rd, rd, 0, rs2);
    case 2:
      return w.is(rd == 0 ? kIllegal : kLw, rd, kSp, 0, w(3, 2, 6) | w(12, 12, 5) | w(6, 4, 2));
    case 4:
      if (rs2 != 0) return w.is(kAdd, rd, bit_12 ? rd : 0, rs2);
      if (rd != 0) return w.is(kJalr, bit_12 ? kRa : 0, rd);
      return w.is(bit_12 ? kEbreak : kIllegal);
    case 6:
      return w.is(kSw, 0, kSp, rs2, w(8, 7, 6) | w(12, 9, 2));
    default:
      return w.is(kIllegal);
  }
}

}  // namespace

Instruction decode(std::uint32_t bits) {
  switch (bits & 3U) {
    case 0:
      return decode_quadrant_0({bits});
    case 1:
      return decode_quadrant_1({bits});
    case 2:
      return decode_quadrant_2({bits});
    default:
      return decode_full({bits});
  }
}

}  // namespace rnicsim::core
