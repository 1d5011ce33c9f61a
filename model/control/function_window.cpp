#include "model/control/function_window.h"

#include <bit>

#include "model/firmware/function_commands.h"
#include "pcie/sriov.h"
#include "rnic_registers.h"

namespace rnicsim {
namespace {

using Side = RegisterFile::Side;

static_assert(RNIC_MAX_VFS == pcie::kMaxVfs && RNIC_VF_UARS == pcie::kVfDoorbellPages);

bool is_banked(std::uint32_t offset) {
  return offset == RNIC_INIT_QUEUE_HIGH || offset == RNIC_INIT_QUEUE_LOW ||
         offset == RNIC_INIT_DOORBELL || offset == RNIC_INIT_STATUS;
}

}  // namespace

std::uint16_t selected_function(RegisterFile& registers) {
  return RNIC_GET(RNIC_FUNCTION_SELECT_NUMBER, registers[RNIC_FUNCTION_SELECT]);
}

void FunctionWindow::connect(VirtualPorts& ports) {
  ports_ = &ports;
  banks_.resize(ports.vfs());
}

RegisterFile* FunctionWindow::bank(std::uint16_t function, std::uint32_t offset) {
  return is_vf(function) && is_banked(offset) ? &banks_[function - 1] : nullptr;
}

RegisterFile& FunctionWindow::file_for(std::uint32_t offset) {
  RegisterFile* own = is_banked(offset) ? bank(selected_function(registers_), offset) : nullptr;
  return own != nullptr ? *own : registers_;
}

bool FunctionWindow::host_write(std::uint16_t function, std::uint32_t offset, std::uint32_t value) {
  RegisterFile* own = bank(function, offset);
  if (own == nullptr || (*ports_)[function].resetting) return false;
  own->write(Side::kHost, offset, value);
  return true;
}

void FunctionWindow::count_doorbell(std::uint16_t function) {
  if (ports_ != nullptr) ++(*ports_)[function].doorbells;
}

std::uint32_t FunctionWindow::firmware_read(std::uint32_t offset) {
  if (offset == RNIC_FUNCTION_VFS) return vfs();
  if (offset == RNIC_FUNCTION_WAITING) return waiting();
  return file_for(offset).read(Side::kFirmware, offset);
}

bool FunctionWindow::firmware_write(std::uint32_t offset, std::uint32_t value) {
  if (offset == RNIC_FUNCTION_SELECT && value > vfs()) return false;
  file_for(offset).write(Side::kFirmware, offset, value);
  return true;
}

std::uint32_t FunctionWindow::waiting() {
  const unsigned functions = vfs() + 1U;
  for (unsigned step = 1; step <= functions; ++step) {
    const unsigned function = (selected_function(registers_) + step) % functions;
    const bool resetting = function != 0 && (*ports_)[function].resetting;
    RegisterFile& own = function == 0 ? registers_ : banks_[function - 1];
    if (resetting || own[RNIC_INIT_DOORBELL] != 0) {
      return RNIC_PUT(RNIC_FUNCTION_WAITING_NUMBER, function) | RNIC_FUNCTION_WAITING_ANY |
             (resetting ? RNIC_FUNCTION_WAITING_RESET : 0);
    }
  }
  return 0;
}

void FunctionWindow::begin_reset(std::uint16_t vf) {
  if (!is_vf(vf)) return;
  banks_[vf - 1] = RegisterFile();
  (*ports_)[vf].resetting = true;
  registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_DOORBELL;
}

void FunctionWindow::end_reset(std::uint16_t vf) {
  VirtualPort& port = (*ports_)[vf];
  port.tables = {.mac = port.tables.mac};
  port.gsi_qp = 0;
  port.resetting = false;
  for (std::uint32_t eq = 0; eq < RNIC_MAX_EQS; ++eq) event_queues_.load(eq, {.function = vf});
}

void FunctionWindow::reset() {
  for (std::uint16_t vf = 1; vf <= vfs(); ++vf) {
    banks_[vf - 1] = RegisterFile();
    end_reset(vf);
    ports_->set_address(vf, {});
    (*ports_)[vf].shaper.set(0, 0);
  }
}

void FunctionWindow::advance() {
  if (ports_ == nullptr) return;
  set_up();
  const std::uint16_t vf = selected_function(registers_);
  if (registers_.take(RNIC_FUNCTION_GSI_QP, RNIC_FUNCTION_GSI_QP_LOAD) && is_vf(vf)) {
    (*ports_)[vf].gsi_qp = RNIC_GET(RNIC_FUNCTION_GSI_QP_NUMBER, registers_[RNIC_FUNCTION_GSI_QP]);
  }
  if (registers_.take(RNIC_FUNCTION_RESET, RNIC_FUNCTION_RESET_DONE) && is_vf(vf)) {
    end_reset(vf);
    ++(*ports_)[vf].resets;
    banks_[vf - 1][RNIC_INIT_STATUS] = 0;
    registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_DOORBELL;
  }
}

void FunctionWindow::set_up() {
  const std::uint16_t vf = RNIC_GET(RNIC_FUNCTION_SETUP_NUMBER, registers_[RNIC_FUNCTION_SETUP]);
  if (registers_.take(RNIC_FUNCTION_SETUP, RNIC_FUNCTION_SETUP_LOAD_RATE) && is_vf(vf)) {
    (*ports_)[vf].shaper.set(registers_[RNIC_FUNCTION_RATE], registers_[RNIC_FUNCTION_BURST]);
  }
  if (registers_.take(RNIC_FUNCTION_SETUP, RNIC_FUNCTION_SETUP_LOAD_MAC) && is_vf(vf)) {
    protocol::MacAddress mac{};
    protocol::store_be16(mac.data(),
                         static_cast<std::uint16_t>(registers_[RNIC_FUNCTION_MAC_HIGH]));
    protocol::store_be32(&mac[2], registers_[RNIC_FUNCTION_MAC_LOW]);
    ports_->set_address(vf, mac);
  }
}

std::uint64_t FunctionWindow::commands_queued() const {
  std::uint64_t commands = 0;
  for (const RegisterFile& own : banks_) {
    commands +=
        static_cast<std::uint64_t>(std::popcount(own.read(Side::kFirmware, RNIC_INIT_DOORBELL)));
  }
  return commands;
}

}  // namespace rnicsim
