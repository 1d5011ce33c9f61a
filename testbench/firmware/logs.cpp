#include "testbench/firmware/logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "model/registers/register_names.h"

namespace rnicsim::testbench {

CoreLog::CoreLog(core::ManagementCore& core, const std::string& path, const char* columns)
    : core_(core), file_(path), out_(file_.working_path()) {
  write(fmt::format("# format = 1; {}: {}", core.name(), columns));
}

void CoreLog::write(const std::string& line) {
  if (!(out_ << line << '\n')) file_.fail();
}

void CoreLog::finish() {
  out_.close();
  if (!out_) file_.fail();
  file_.commit();
}

InstructionTrace::InstructionTrace(core::ManagementCore& core, const std::string& path)
    : CoreLog(core, path, "cycle, pc, bits, symbol, instruction ; what it changed") {
  core.hart().add(*this);
}

void InstructionTrace::before_instruction() {
  const core::Hart& hart = core_.hart();
  if (const auto next = hart.next_instruction()) address_ = hart.x[next->rs1] + next->imm;
}

void InstructionTrace::retired(const core::Instruction& instruction, std::uint32_t pc,
                               core::Counts start) {
  const core::Hart& hart = core_.hart();
  std::string effects;
  if (instruction.rd != 0) {
    effects = fmt::format(" {}={:#x}", core::register_name(instruction.rd), hart.x[instruction.rd]);
  }
  if (instruction.is_load()) effects += fmt::format(" [{:#x}]", address_);
  if (instruction.is_store()) {
    const std::uint32_t mask = ~0U >> (32 - 8 * instruction.access_bytes());
    effects = fmt::format(" [{:#x}]={:#x}", address_, hart.x[instruction.rs2] & mask);
  }
  write(fmt::format("{:>10} {:08x} {:<8} {:<32} {:<28} ;{}", start.cycle, pc,
                    fmt::format("{:0{}x}", instruction.bits, 2 * instruction.length()),
                    core_.image().name_of(pc), disassemble(instruction, pc), effects));
}

void InstructionTrace::trapped(const core::Trap& trap) {
  const core::Hart& hart = core_.hart();
  write(fmt::format("{:>10} {:08x} {:<8} {:<32} {}", hart.counts().cycle, hart.pc, "trap",
                    core_.image().name_of(hart.pc), describe_trap(trap.cause, trap.value)));
}

CycleProfile::CycleProfile(core::ManagementCore& core, const std::string& path)
    : CoreLog(core, path, "cycles, percent, instructions, symbol") {
  core.hart().add(*this);
}

void CycleProfile::retired(const core::Instruction& /*instruction*/, std::uint32_t pc,
                           core::Counts start) {
  core::Counts& counts = by_pc_[pc];
  counts.cycle += core_.hart().counts().cycle - start.cycle;
  ++counts.instructions;
}

void CycleProfile::trapped(const core::Trap& /*trap*/) {
  by_pc_[core_.hart().pc].cycle += core::kJumpCycles;
}

void CycleProfile::finish() {
  std::map<const core::Image::Symbol*, core::Counts> by_symbol;
  std::uint64_t total = 0;
  for (const auto& [pc, counts] : by_pc_) {
    core::Counts& sum = by_symbol[core_.image().symbol_at(pc)];
    sum.cycle += counts.cycle;
    sum.instructions += counts.instructions;
    total += counts.cycle;
  }
  using Row = std::pair<const core::Image::Symbol*, core::Counts>;
  std::vector<Row> rows(by_symbol.begin(), by_symbol.end());
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.second.cycle > b.second.cycle; });
  for (const auto& [symbol, counts] : rows) {
    write(fmt::format("{:>12} {:6.2f} {:>12} {}", counts.cycle,
                      100.0 * static_cast<double>(counts.cycle) / static_cast<double>(total),
                      counts.instructions, symbol != nullptr ? symbol->name : "?"));
  }
  CoreLog::finish();
}

RegisterLog::RegisterLog(core::ManagementCore& core, const std::string& path)
    : CoreLog(core, path, "cycle, pc, symbol, direction, register = value (fields)") {
  core.on_access.listen([this](const core::RegisterAccess& access) {
    core_.hart().backtrace(backtrace_);
    const std::uint32_t pc = core_.image().culprit(backtrace_);
    write(fmt::format("{:>10} {:08x} {:<32} {:<5} {}", core_.hart().counts().cycle, pc,
                      core_.image().name_of(pc), access.write ? "write" : "read",
                      describe_register(access.offset, access.value)));
  });
}

}  // namespace rnicsim::testbench
