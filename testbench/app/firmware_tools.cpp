#include "testbench/app/firmware_tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "testbench/app/console.h"
#include "testbench/firmware/cores.h"
#include "testbench/firmware/gdb_stub.h"
#include "testbench/firmware/logs.h"
#include "testbench/host/host.h"
#include "testbench/system/system.h"

namespace rnicsim::app {
namespace {

using core::ManagementCore;

void connect_console(ManagementCore& core) {
  core.peripherals().on_uart_line.listen([&core](std::string_view line) {
    std::fputs(fmt::format("{} uart: {}\n", core.name(), line).c_str(), stderr);
  });
  core.on_mistake.listen([](const std::string& message) { complain(message); });
}

ManagementCore& core_of(std::uint32_t nic, const testbench::System& system,
                        const std::vector<ManagementCore*>& cores) {
  if (nic >= system.hosts()) {
    throw sim::InputError(fmt::format("--firmware-nic: there is no nic{}; the NICs are 0 to {}",
                                      nic, system.hosts() - 1));
  }
  const auto found = std::ranges::find(cores, fmt::format("nic{}", nic), &ManagementCore::name);
  if (found != cores.end()) return **found;
  throw sim::InputError(fmt::format(
      "nic{} has no RISC-V core to debug or trace: give --firmware reference, or an ELF file",
      nic));
}

}  // namespace

Flag firmware_flag(testbench::Overrides& overrides) {
  return {"--firmware", "FILE.elf|reference", "run this firmware on each NIC's RISC-V core",
          [&overrides](const std::string& text) {
            std::string name;
            path_flag("--firmware", "", "", name).take(text);
            overrides.assignments.push_back("nic.firmware=" + name);
          }};
}

void add_firmware_flags(Command& command, testbench::Overrides& overrides,
                        FirmwareRequest& request) {
  const char* group = "Firmware";
  command.add(firmware_flag(overrides), group);
  Flag gdb = count_flag(
      "--gdb", "wait for gdb on this port of 127.0.0.1; 0 takes a free one", {0, 65535},
      [&request](std::uint64_t port) { request.gdb_port = static_cast<std::uint16_t>(port); });
  gdb.value = "PORT";
  command.add(gdb, group);
  command.add(path_flag("--firmware-trace", "FILE", "write every instruction", request.trace),
              group);
  command.add(
      path_flag("--firmware-profile", "FILE", "write the cycles of each function", request.profile),
      group);
  command.add(path_flag("--register-log", "FILE", "write the firmware's register accesses",
                        request.register_log),
              group);
  command.add(
      count_flag("--firmware-nic", "the NIC that gdb and these files look into (0)",
                 {0, UINT32_MAX},
                 [&request](std::uint64_t nic) { request.nic = static_cast<std::uint32_t>(nic); }),
      group);
}

FirmwareTools::FirmwareTools(FirmwareRequest request, Outputs& outputs)
    : request_(std::move(request)) {
  request_.trace = outputs.add("--firmware-trace", request_.trace);
  request_.profile = outputs.add("--firmware-profile", request_.profile);
  request_.register_log = outputs.add("--register-log", request_.register_log);
}

FirmwareTools::~FirmwareTools() = default;

void FirmwareTools::watch(testbench::System& system) {
  const std::vector<ManagementCore*> cores = testbench::find_cores(system.wheel());
  for (ManagementCore* core : cores) connect_console(*core);
  const auto chosen = [&]() -> ManagementCore& { return core_of(request_.nic, system, cores); };
  // First, so that the logs see what gdb has changed.
  if (request_.gdb_port) {
    const auto read_host = [&system, this](std::uint64_t address, std::span<std::uint8_t> bytes) {
      return system.host(request_.nic).memory().dma_read(address, bytes) != nullptr;
    };
    gdb_ =
        std::make_unique<testbench::GdbStub>(chosen(), testbench::Monitor(chosen(), read_host),
                                             *request_.gdb_port, [] { return stop_signal() != 0; });
  }
  if (!request_.trace.empty()) {
    logs_.push_back(std::make_unique<testbench::InstructionTrace>(chosen(), request_.trace));
  }
  if (!request_.profile.empty()) {
    logs_.push_back(std::make_unique<testbench::CycleProfile>(chosen(), request_.profile));
  }
  if (!request_.register_log.empty()) {
    logs_.push_back(std::make_unique<testbench::RegisterLog>(chosen(), request_.register_log));
  }
  if (gdb_ == nullptr) return;
  complain(fmt::format("nic{} waits for gdb: gdb-multiarch -ex 'target remote 127.0.0.1:{}'",
                       request_.nic, gdb_->port()));
  gdb_->wait_for_debugger();
}

void FirmwareTools::poll() {
  if (gdb_ != nullptr) gdb_->poll();
}

void FirmwareTools::finish(const std::string& error) {
  if (gdb_ != nullptr) gdb_->finish(error);
  for (const auto& log : logs_) log->finish();
}

}  // namespace rnicsim::app
