#include "testbench/firmware/cores.h"

#include <fmt/core.h>

#include <optional>
#include <typeinfo>

#include "model/control/control.h"
#include "model/core/management_core.h"
#include "model/registers/register_names.h"
#include "pcie/memory_port.h"
#include "rnic_registers.h"
#include "testbench/firmware/images.h"

namespace rnicsim::testbench {
namespace {

constexpr std::size_t kMostExplained = 4;

template <class Wanted>
Wanted& find_block(std::span<sim::Block* const> blocks) {
  for (sim::Block* block : blocks) {
    if (auto* found = dynamic_cast<Wanted*>(block)) return *found;
  }
  throw std::logic_error("a NIC lacks one of its blocks");
}

/// The register that most likely gave the hardware `address`: the DMA window's, or a table's.
std::optional<std::uint32_t> source_of(Control& control, std::uint64_t address) {
  const auto distance = [&](std::uint32_t low, std::uint32_t high) {
    return address -
           (std::uint64_t{control.firmware_peek(high)} << 32U | control.firmware_peek(low));
  };
  if (distance(RNIC_DMA_ADDRESS_LOW, RNIC_DMA_ADDRESS_HIGH) <
      RNIC_GET(RNIC_DMA_CONTROL_BYTES, control.firmware_peek(RNIC_DMA_CONTROL))) {
    return RNIC_DMA_CONTROL;
  }
  std::optional<std::uint32_t> nearest;
  std::uint64_t least = std::uint64_t{1} << 30U;  // no table is larger
  for (std::uint32_t table = 0; table < RNIC_TABLE_CONTROL_COUNT; ++table) {
    const std::uint64_t own =
        distance(RNIC_TABLE_ADDRESS_LOW(table), RNIC_TABLE_ADDRESS_HIGH(table));
    if (own >= least || control.firmware_peek(RNIC_TABLE_CONTROL(table)) == 0) continue;
    least = own;
    nearest = RNIC_TABLE_CONTROL(table);
  }
  return nearest;
}

void report_refusal(Control& control, const pcie::Request& request, bool write) {
  const std::optional<std::uint32_t> cause = source_of(control, request.address);
  const std::string origin =
      cause
          ? "its address was given with " + register_name(*cause)
          : "its address came from a context or a WQE, and this is the latest write of a register";
  control.report_mistake(
      {fmt::format("DMA {} outside mapped memory: {} bytes at {:#x}; {}", write ? "write" : "read",
                   request.bytes, request.address, origin),
       cause, cause == RNIC_DMA_CONTROL});
}

}  // namespace

void Cores::add(std::span<sim::Block* const> blocks, const ControlParams& params) {
  if (params.firmware.empty()) return;
  std::shared_ptr<const core::Image>& image = images_[params.firmware];
  if (image == nullptr) image = load_firmware(params.firmware);
  auto& control = find_block<Control>(blocks);
  cores_.push_back(&core::ManagementCore::install(control, params, image));
  find_block<pcie::MemoryPort>(blocks).on_refused.listen(
      [&control](const pcie::Request& request, bool write) {
        report_refusal(control, request, write);
      });
}

bool Cores::run(const sim::Wheel& wheel, const Question& hosts_finished, const Question& keep_going,
                const std::function<bool(const Question&)>& supervised) {
  const Question each_slice = [&] {
    if (hosts_finished()) park_if_alone(wheel);
    return !keep_going || keep_going();
  };
  try {
    if (!supervised(each_slice)) return false;
  } catch (const std::exception& failure) {
    explain(failure);
    throw;
  }
  judge();
  return true;
}

void Cores::park_if_alone(const sim::Wheel& wheel) {
  for (core::ManagementCore* core : cores_) core->park();
  if (wheel.idle()) return;
  for (core::ManagementCore* core : cores_) core->resume();
}

void Cores::judge() const {
  std::size_t count = 0;
  std::string first;
  for (core::ManagementCore* core : cores_) {
    core->peripherals().flush_uart();
    if (count == 0 && !core->mistakes().empty()) first = core->mistakes().front();
    count += core->mistakes().size();
  }
  if (count == 0) return;
  throw sim::CheckFailure(
      fmt::format("the firmware made {} mistake{} (see nic.control.mistakes_fail); the first:\n{}",
                  count, count == 1 ? "" : "s", first));
}

void Cores::explain(const std::exception& failure) const {
  for (core::ManagementCore* core : cores_) core->peripherals().flush_uart();
  // A failure of a kind of its own has found its cause.
  if (typeid(failure) != typeid(sim::CheckFailure)) return;
  std::string notes;
  std::size_t explained = 0;
  for (const core::ManagementCore* core : cores_) {
    if (core->at_rest() && core->mistakes().empty()) continue;
    if (explained++ == kMostExplained) break;
    if (!core->mistakes().empty()) notes.append("\n").append(core->mistakes().front());
    if (!core->at_rest()) notes.append("\n").append(core->whereabouts());
  }
  if (!notes.empty()) throw sim::CheckFailure(failure.what() + notes);
}

std::vector<core::ManagementCore*> find_cores(const sim::Wheel& wheel) {
  std::vector<core::ManagementCore*> cores;
  for (sim::Block* block : wheel.blocks()) {
    auto* control = dynamic_cast<Control*>(block);
    if (control == nullptr) continue;
    if (auto* core = dynamic_cast<core::ManagementCore*>(&control->processor())) {
      cores.push_back(core);
    }
  }
  return cores;
}

}  // namespace rnicsim::testbench
