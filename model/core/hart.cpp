// The instructions that stay within the registers and the memories.
#include "model/core/hart.h"

#include <cstring>

namespace rnicsim::core {
namespace {

std::int64_t wide_signed(std::uint32_t value) { return static_cast<std::int32_t>(value); }
std::uint32_t low(std::int64_t value) { return static_cast<std::uint32_t>(value); }
std::uint32_t high(std::int64_t value) { return static_cast<std::uint32_t>(value >> 32); }
bool less(std::uint32_t a, std::uint32_t b) { return wide_signed(a) < wide_signed(b); }

/// Whether `pc` follows a lui or auipc of sp, and so completes the address of another stack.
bool moves_stack(const Memory& memory, std::uint32_t pc) {
  constexpr std::uint32_t kOpcodeAndRd = 0xFDF;  // without the bit that tells the two apart
  constexpr std::uint32_t kUpperOfSp = kSp << 7U | 0x17U;
  std::uint32_t before = 0;
  if (const std::uint8_t* bytes = memory.find(pc - 4, 4)) std::memcpy(&before, bytes, 4);
  return (before & kOpcodeAndRd) == kUpperOfSp;
}

}  // namespace

Hart::Hart(const Image& image, HartEnvironment& environment, std::uint32_t register_cycles)
    : pc(image.entry),
      memory(image),
      image_(image),
      environment_(environment),
      register_cycles_(register_cycles) {}

void Hart::reset() {
  x = {};
  pc = image_.entry;
  csrs = {};
  asleep_ = false;
  stalled_ = false;
  traps_in_a_row_ = 0;
  calls_.clear();
}

void Hart::run(std::uint64_t limit) {
  if (asleep_ && !csrs.ends_sleep()) return;
  asleep_ = false;
  start_ = counts_.cycle;
  limit_ = limit;
  if (const std::optional<Cause> cause = csrs.interrupt(); cause && !stalled_) enter_trap({*cause});
  if (observers_.empty()) {
    stalled_ = false;
    while (counts_.cycle < limit_) step();
  } else {
    while (counts_.cycle < limit_) step_observed();
  }
}

inline bool Hart::fetch(std::uint32_t& bits) const {
  if (const std::uint8_t* word = memory.find(pc, 4)) [[likely]] {
    std::memcpy(&bits, word, 4);
    if ((bits & 3U) != 3) bits &= 0xFFFFU;
    return true;
  }
  const std::uint8_t* last_half = memory.find(pc, 2);
  if (last_half == nullptr) return false;
  bits = 0;
  std::memcpy(&bits, last_half, 2);
  return (bits & 3U) != 3;
}

std::optional<Instruction> Hart::next_instruction() const {
  std::uint32_t bits = 0;
  if (!fetch(bits)) return std::nullopt;
  return decode(bits);
}

[[gnu::flatten]] void Hart::step() {
  std::uint32_t bits = 0;
  if (!fetch(bits)) [[unlikely]] {
    return fetch_fault();
  }
  Instruction& instruction = decoded_[(pc / 2) % kDecoded];
  if (instruction.bits != bits) [[unlikely]] {
    instruction = decode(bits);
  }
  execute(instruction);
}

void Hart::step_observed() {
  if (!stalled_) {
    for (HartObserver* observer : observers_) observer->before_instruction();
  }
  stalled_ = false;
  const std::uint32_t at = pc;
  const Counts start = counts_;
  step();
  if (counts_.instructions == start.instructions) return;
  for (HartObserver* observer : observers_) {
    observer->retired(decoded_[(at / 2) % kDecoded], at, start);
  }
}

void Hart::retire(const Instruction& i, std::uint32_t result, std::uint32_t cycles) {
  x[i.rd] = result;
  x[0] = 0;
  pc += i.length();
  counts_.cycle += cycles;
  ++counts_.instructions;
}

void Hart::branch(const Instruction& i, bool taken) {
  if (!taken) return retire(i, 0);
  const std::uint32_t target = pc + i.imm;
  retire(i, 0, kJumpCycles);
  pc = target;
}

void Hart::jump(const Instruction& i, std::uint32_t target) {
  const std::uint32_t next = pc + i.length();
  if (i.rd == kRa) {
    calls_.enter({pc, next});
  } else if (i.rs1 == kRa) {
    calls_.leave_call(target);
  }
  // Noted here as a call, so that a backtrace shows where a wild jump came from.
  if (i.rd != kRa && memory.find(target, 2) == nullptr) calls_.enter({pc, next});
  retire(i, next, kJumpCycles);
  pc = target;
}

void Hart::add_immediate(const Instruction& i) {
  // A frame that is popped holds nothing for the next function that gets its place.
  if (i.rd == kSp && i.rs1 == kSp && kSram.holds(x[kSp], i.imm) && !moves_stack(memory, pc)) {
    memory.forget(x[kSp], i.imm);
  }
  retire(i, x[i.rs1] + i.imm);
}

template <class T>
void Hart::load(const Instruction& i) {
  const std::uint32_t address = x[i.rs1] + i.imm;
  if (address % sizeof(T) != 0) return raise(Cause::kMisalignedLoad, address);
  const std::uint8_t* bytes = memory.find(address, sizeof(T));
  if (bytes == nullptr) return access_outside_memory(i, address);
  if (kSram.holds(address) && !memory.initialised<T>(address)) read_uninitialised(address);
  T value;
  std::memcpy(&value, bytes, sizeof value);
  retire(i, static_cast<std::uint32_t>(value), kLoadCycles);  // NOLINT(bugprone-signed-char-misuse)
}

template <class T>
void Hart::store(const Instruction& i) {
  const std::uint32_t address = x[i.rs1] + i.imm;
  if (address % sizeof(T) != 0) return raise(Cause::kMisalignedStore, address);
  if (!kSram.holds(address)) return access_outside_memory(i, address);
  const auto value = static_cast<T>(x[i.rs2]);
  memory.write(address, &value, sizeof value);
  retire(i, 0);
}

void Hart::execute(const Instruction& i) {
  using enum Op;
  const std::uint32_t a = x[i.rs1];
  const std::uint32_t b = x[i.rs2];
  // clang-format off
  switch (i.op) {
    case kLui: return retire(i, i.imm);
    case kAuipc: return retire(i, pc + i.imm);
    case kJal: return jump(i, pc + i.imm);
    case kJalr: return jump(i, (a + i.imm) & ~1U);
    case kBeq: return branch(i, a == b);
    case kBne: return branch(i, a != b);
    case kBlt: return branch(i, less(a, b));
    case kBge: return branch(i, !less(a, b));
    case kBltu: return branch(i, a < b);
    case kBgeu: return branch(i, a >= b);
    case kLb: return load<std::int8_t>(i);
    case kLh: return load<std::int16_t>(i);
    case kLw: return load<std::uint32_t>(i);
    case kLbu: return load<std::uint8_t>(i);
    case kLhu: return load<std::uint16_t>(i);
    case kSb: return store<std::uint8_t>(i);
    case kSh: return store<std::uint16_t>(i);
    case kSw: return store<std::uint32_t>(i);
    case kAddi: return add_immediate(i);
    case kSlli: return retire(i, a << i.imm);
    case kSlti: return retire(i, less(a, i.imm) ? 1 : 0);
    case kSltiu: return retire(i, a < i.imm ? 1 : 0);
    case kXori: return retire(i, a ^ i.imm);
    case kSrli: return retire(i, a >> i.imm);
    case kOri: return retire(i, a | i.imm);
    case kAndi: return retire(i, a & i.imm);
    case kSrai: return retire(i, low(wide_signed(a) >> i.imm));
    case kAdd: return retire(i, a + b);
    case kSll: return retire(i, a << (b % 32));
    case kSlt: return retire(i, less(a, b) ? 1 : 0);
    case kSltu: return retire(i, a < b ? 1 : 0);
    case kXor: return retire(i, a ^ b);
    case kSrl: return retire(i, a >> (b % 32));
    case kOr: return retire(i, a | b);
    case kAnd: return retire(i, a & b);
    case kSub: return retire(i, a - b);
    case kSra: return retire(i, low(wide_signed(a) >> (b % 32)));
    case kMul: return retire(i, a * b, kMultiplyCycles);
    case kMulh: return retire(i, high(wide_signed(a) * wide_signed(b)), kMultiplyCycles);
    case kMulhsu: return retire(i, high(wide_signed(a) * std::int64_t{b}), kMultiplyCycles);
    case kMulhu:
      return retire(i, high(static_cast<std::int64_t>(std::uint64_t{a} * b)), kMultiplyCycles);
    case kDiv: return retire(i, b == 0 ? ~0U : low(wide_signed(a) / wide_signed(b)), kDivideCycles);
    case kDivu: return retire(i, b == 0 ? ~0U : a / b, kDivideCycles);
    case kRem: return retire(i, b == 0 ? a : low(wide_signed(a) % wide_signed(b)), kDivideCycles);
    case kRemu: return retire(i, b == 0 ? a : a % b, kDivideCycles);
    case kCsrrw: case kCsrrs: case kCsrrc: return access_csr(i, a);
    case kCsrrwi: case kCsrrsi: case kCsrrci: return access_csr(i, i.rs1);
    case kFence: return retire(i, 0);
    case kEcall: return raise(Cause::kEnvironmentCall, 0);
    case kEbreak: return raise(Cause::kBreakpoint, pc);
    case kMret: return return_from_trap();
    case kWfi: asleep_ = true; limit_ = 0; traps_in_a_row_ = 0; return retire(i, 0);
    case kIllegal: return raise(Cause::kIllegalInstruction, i.bits);
  }
  // clang-format on
}

}  // namespace rnicsim::core
