// What a core did, as text files. See docs/firmware.md.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <unordered_map>

#include "model/core/management_core.h"
#include "model/sim/output_file.h"

namespace rnicsim::testbench {

/// A file about one core, which must not run once this has gone. Throws sim::InputError if the
/// file cannot be written.
class CoreLog : protected core::HartObserver {
 public:
  CoreLog(core::ManagementCore& core, const std::string& path, const char* columns);
  virtual void finish();

 protected:
  void write(const std::string& line);

  core::ManagementCore& core_;

 private:
  sim::OutputFile file_;
  std::ofstream out_;
};

/// A line for each instruction and each trap.
class InstructionTrace final : public CoreLog {
 public:
  InstructionTrace(core::ManagementCore& core, const std::string& path);

 private:
  void before_instruction() override;
  void retired(const core::Instruction& instruction, std::uint32_t pc, core::Counts start) override;
  void trapped(const core::Trap& trap) override;

  std::uint32_t address_ = 0;  // of the load or store under way, which may replace its base
};

/// The cycles spent in each function itself, the most first.
class CycleProfile final : public CoreLog {
 public:
  CycleProfile(core::ManagementCore& core, const std::string& path);
  void finish() override;

 private:
  void retired(const core::Instruction& instruction, std::uint32_t pc, core::Counts start) override;
  void trapped(const core::Trap& trap) override;

  std::unordered_map<std::uint32_t, core::Counts> by_pc_;
};

/// A line for each access to a register, with its fields.
class RegisterLog final : public CoreLog {
 public:
  RegisterLog(core::ManagementCore& core, const std::string& path);

 private:
  core::Backtrace backtrace_;
};

}  // namespace rnicsim::testbench
