#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "testbench/exec/handler.h"
#include "testbench/exec/machine.h"
#include "testbench/exec/posix.h"
#include "testbench/exec/program_memory.h"

namespace rnicsim::exec {

class Program;
class Sleeper;

/// One image in one process of a program. exec() ends it and begins another.
class Task final : public Process {
 public:
  Task(Program& program, Machine& machine, int pid)
      : program_(program), machine_(machine), real_(pid), memory_(pid) {}

  [[nodiscard]] Program& program() const { return program_; }
  [[nodiscard]] Machine& machine() const { return machine_; }
  [[nodiscard]] const RealProcess& real() const { return real_; }
  ProgramMemory& memory() { return memory_; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  /// Its threads leave as soon as their calls have returned.
  void end();

  [[nodiscard]] testbench::Host& host() const override { return machine_.host(); }
  [[nodiscard]] unsigned host_index() const override { return machine_.index(); }
  std::unique_ptr<DmaRange> map(std::uint64_t address, std::uint64_t bytes, bool writable) override;
  bool read(std::uint64_t address, std::span<std::uint8_t> out) override;
  bool write(std::uint64_t address, std::span<const std::uint8_t> bytes) override;
  std::unique_ptr<EventFd> open_event_fd(int fd) override;
  bool poll(const std::uint8_t* byte, const std::function<bool()>& look) override;
  bool wait(const std::function<bool()>& met, const char* what, std::uint64_t deadline_ns) override;
  void notify() override;

  bool attached = false;  ///< the image has said hello
  std::vector<StandIn*> threads;
  std::unique_ptr<Handler> handler;

 private:
  [[nodiscard]] Sleeper& caller() const;

  Program& program_;
  Machine& machine_;
  RealProcess real_;
  ProgramMemory memory_;
  bool ended_ = false;
};

}  // namespace rnicsim::exec
