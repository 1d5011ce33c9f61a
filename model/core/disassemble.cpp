#include <fmt/core.h>

#include <array>

#include "model/core/instruction.h"

namespace rnicsim::core {
namespace {

constexpr std::array kMnemonics{
    "illegal", "lui",    "auipc", "jal",   "jalr",   "beq",  "bne",   "blt",   "bge",   "bltu",
    "bgeu",    "lb",     "lh",    "lw",    "lbu",    "lhu",  "sb",    "sh",    "sw",    "addi",
    "slli",    "slti",   "sltiu", "xori",  "srli",   "ori",  "andi",  "srai",  "add",   "sll",
    "slt",     "sltu",   "xor",   "srl",   "or",     "and",  "sub",   "sra",   "mul",   "mulh",
    "mulhsu",  "mulhu",  "div",   "divu",  "rem",    "remu", "csrrw", "csrrs", "csrrc", "csrrwi",
    "csrrsi",  "csrrci", "fence", "ecall", "ebreak", "mret", "wfi"};
static_assert(kMnemonics.size() == static_cast<std::size_t>(Op::kWfi) + 1);

std::string operands(const Instruction& i, std::uint32_t pc) {
  const char* rd = register_name(i.rd);
  const char* rs1 = register_name(i.rs1);
  const char* rs2 = register_name(i.rs2);
  const auto imm = static_cast<std::int32_t>(i.imm);
  if (i.op == Op::kIllegal || i.op >= Op::kFence) return "";
  if (i.op <= Op::kAuipc) return fmt::format(" {}, {:#x}", rd, i.imm >> 12U);
  if (i.op == Op::kJal) return fmt::format(" {}, {:#x}", rd, pc + i.imm);
  if (i.op == Op::kJalr || i.is_load()) return fmt::format(" {}, {}({})", rd, imm, rs1);
  if (i.op <= Op::kBgeu) return fmt::format(" {}, {}, {:#x}", rs1, rs2, pc + i.imm);
  if (i.is_store()) return fmt::format(" {}, {}({})", rs2, imm, rs1);
  if (i.op <= Op::kSrai) return fmt::format(" {}, {}, {}", rd, rs1, imm);
  if (i.op <= Op::kRemu) return fmt::format(" {}, {}, {}", rd, rs1, rs2);
  if (i.op <= Op::kCsrrc) return fmt::format(" {}, {:#x}, {}", rd, i.imm, rs1);
  return fmt::format(" {}, {:#x}, {}", rd, i.imm, unsigned{i.rs1});
}

}  // namespace

const char* register_name(unsigned number) {
  static constexpr std::array kNames{"zero", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2",
                                     "s0",   "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
                                     "a6",   "a7", "s2",  "s3",  "s4", "s5", "s6", "s7",
                                     "s8",   "s9", "s10", "s11", "t3", "t4", "t5", "t6"};
  return kNames.at(number);
}

std::string disassemble(const Instruction& instruction, std::uint32_t pc) {
  return kMnemonics[static_cast<std::size_t>(instruction.op)] + operands(instruction, pc);
}

}  // namespace rnicsim::core
