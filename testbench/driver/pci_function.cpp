#include "testbench/driver/pci_function.h"

#include <fmt/format.h>

#include <array>

#include "pcie/sriov.h"
#include "testbench/driver/verbs.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kPointerMask = 0xFC;
constexpr unsigned kMaxCapabilities = 48;
constexpr std::uint32_t kMsixSizeMask = 0x7FF;
constexpr std::uint32_t kMsixBarMask = 7;

[[noreturn]] void fail(const std::string& cause) {
  throw DriverError(std::errc::no_such_device, "the PCIe function " + cause);
}

}  // namespace

PciFunction::PciFunction(Platform& platform) : platform_(platform), window_(platform.bar_window()) {
  const std::uint32_t identity = platform.config_read(pcie::kConfigVendorId);
  virtual_ = identity == (pcie::kVendorId | (std::uint32_t{pcie::kVfDeviceId} << 16U));
  if (!virtual_ && identity != (pcie::kVendorId | (std::uint32_t{pcie::kDeviceId} << 16U))) {
    fail(fmt::format("is {:04x}:{:04x}, not this NIC", identity & 0xFFFFU, identity >> 16U));
  }
  doorbells_ = place_bar(pcie::kConfigBar2).first;
  registers_ = place_bar(pcie::kConfigBar0).first;
  enable_msix();
  platform.config_write(pcie::kConfigCommand, pcie::kCommandMemory | pcie::kCommandBusMaster);
}

VfBar PciFunction::place_bar(std::uint32_t offset, std::uint32_t copies) {
  platform_.config_write(offset, ~0U);
  platform_.config_write(offset + 4, ~0U);
  const std::uint64_t low = platform_.config_read(offset) & ~pcie::kBarFlagsMask;
  const std::uint64_t mask = (std::uint64_t{platform_.config_read(offset + 4)} << 32U) | low;
  if (mask == 0) fail(fmt::format("has no BAR at {:#x}", offset));
  const std::uint64_t address = (window_ + ~mask) & mask;
  window_ = address + (~mask + 1) * copies;
  platform_.config_write(offset, static_cast<std::uint32_t>(address));
  platform_.config_write(offset + 4, static_cast<std::uint32_t>(address >> 32U));
  return {address, ~mask + 1};
}

std::uint32_t PciFunction::find_sriov() const {
  std::uint32_t offset = pcie::kExtendedCapabilities;
  for (unsigned seen = 0; offset != 0 && seen < kMaxCapabilities; ++seen) {
    const std::uint32_t header = platform_.config_read(offset);
    if ((header & 0xFFFFU) == pcie::kSriovCapabilityId) return offset;
    offset = (header >> 20U) & ~3U;
  }
  return 0;
}

VfLayout PciFunction::enable_vfs() {
  const std::uint32_t sriov = find_sriov();
  if (sriov == 0) return {};
  platform_.config_write(sriov + pcie::kSriovControl, pcie::kSriovAri);
  VfLayout layout;
  layout.count =
      static_cast<std::uint16_t>(platform_.config_read(sriov + pcie::kSriovTotals) >> 16U);
  layout.device_id =
      static_cast<std::uint16_t>(platform_.config_read(sriov + pcie::kSriovDeviceId) >> 16U);
  layout.registers = place_bar(sriov + pcie::kSriovBar0, layout.count);
  layout.doorbells = place_bar(sriov + pcie::kSriovBar2, layout.count);
  platform_.config_write(sriov + pcie::kSriovNumVfs, layout.count);
  platform_.config_write(sriov + pcie::kSriovControl,
                         pcie::kSriovAri | pcie::kSriovMemory | pcie::kSriovEnable);
  return layout;
}

void PciFunction::disable_vfs() const {
  if (const std::uint32_t sriov = find_sriov()) {
    platform_.config_write(sriov + pcie::kSriovControl, pcie::kSriovAri);
  }
}

std::uint32_t PciFunction::find_capability(std::uint8_t id) const {
  std::uint32_t offset = platform_.config_read(pcie::kConfigCapabilities) & kPointerMask;
  for (unsigned seen = 0; offset != 0 && seen < kMaxCapabilities; ++seen) {
    const std::uint32_t header = platform_.config_read(offset);
    if ((header & 0xFFU) == id) return offset;
    offset = (header >> 8U) & kPointerMask;
  }
  fail(fmt::format("lacks capability {:#x}", id));
}

void PciFunction::enable_msix() {
  const std::uint32_t capability = find_capability(pcie::kMsixCapabilityId);
  const std::uint32_t header = platform_.config_read(capability);
  vectors_ = ((header >> 16U) & kMsixSizeMask) + 1;
  msix_table_ = platform_.config_read(capability + pcie::kMsixTableLocation);
  if ((msix_table_ & kMsixBarMask) != 0) fail("has its MSI-X table outside BAR0");
  platform_.config_write(capability,
                         (header & 0xFFFFU) | (std::uint32_t{pcie::kMsixEnable} << 16U));
}

void PciFunction::enable_vector(std::uint32_t vector) const {
  const InterruptMessage message = platform_.interrupt_message(vector);
  const std::uint32_t entry = msix_table_ + vector * pcie::kMsixEntryBytes;
  write(entry + pcie::kMsixEntryAddress, static_cast<std::uint32_t>(message.address));
  write(entry + pcie::kMsixEntryAddress + 4, static_cast<std::uint32_t>(message.address >> 32U));
  write(entry + pcie::kMsixEntryData, message.data);
  write(entry + pcie::kMsixEntryControl, 0);
}

std::uint32_t PciFunction::read(std::uint32_t offset) const {
  return platform_.mmio_read(registers_ + offset);
}

void PciFunction::write(std::uint32_t offset, std::uint32_t value) const {
  std::array<std::uint8_t, 4> bytes{};
  protocol::store_le32(bytes.data(), value);
  platform_.mmio_write(registers_ + offset, bytes);
}

std::uint64_t PciFunction::doorbell_page(std::uint32_t index) const {
  return doorbells_ + std::uint64_t{index} * pcie::kDoorbellPageBytes;
}

}  // namespace rnicsim::testbench
