#pragma once

#include <cstdint>
#include <string>

namespace rnicsim::core {

/// RV32IM and the privileged instructions. A compressed instruction is the one that it stands for.
// clang-format off
enum class Op : std::uint8_t {
  kIllegal, kLui, kAuipc, kJal, kJalr,
  kBeq, kBne, kBlt, kBge, kBltu, kBgeu,
  kLb, kLh, kLw, kLbu, kLhu, kSb, kSh, kSw,
  kAddi, kSlli, kSlti, kSltiu, kXori, kSrli, kOri, kAndi, kSrai,
  kAdd, kSll, kSlt, kSltu, kXor, kSrl, kOr, kAnd, kSub, kSra,
  kMul, kMulh, kMulhsu, kMulhu, kDiv, kDivu, kRem, kRemu,
  kCsrrw, kCsrrs, kCsrrc, kCsrrwi, kCsrrsi, kCsrrci,
  kFence, kEcall, kEbreak, kMret, kWfi,
};
// clang-format on

inline constexpr std::uint8_t kRa = 1;
inline constexpr std::uint8_t kSp = 2;

struct Instruction {
  std::uint32_t bits = 0;  ///< the upper half is zero if it is compressed
  std::uint32_t imm = 0;   ///< sign-extended; or a CSR's number
  Op op = Op::kIllegal;
  std::uint8_t rd = 0;  ///< 0 if it writes no register
  std::uint8_t rs1 = 0;
  std::uint8_t rs2 = 0;

  [[nodiscard]] std::uint32_t length() const { return (bits & 3U) == 3 ? 4 : 2; }
  [[nodiscard]] bool is_load() const { return op >= Op::kLb && op <= Op::kLhu; }
  [[nodiscard]] bool is_store() const { return op >= Op::kSb && op <= Op::kSw; }
  /// Of a load or a store.
  [[nodiscard]] std::uint32_t access_bytes() const {
    if (op == Op::kLw || op == Op::kSw) return 4;
    return op == Op::kLh || op == Op::kLhu || op == Op::kSh ? 2 : 1;
  }
};

Instruction decode(std::uint32_t bits);

/// As in "addi sp, sp, -16".
std::string disassemble(const Instruction& instruction, std::uint32_t pc);
/// By the ABI: "zero", "ra", "sp", ...
const char* register_name(unsigned number);

}  // namespace rnicsim::core
