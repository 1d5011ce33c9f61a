// What a driver needs to find and set up the device: the configuration window, the layout of
// configuration space and the contents of the BARs. Everything here is little-endian.
#pragma once

#include <cstdint>

namespace rnicsim::pcie {

/// Addresses on the root complex's CPU socket. The configuration window has 4 KiB a function, as
/// in ECAM. Any other address is memory space, where the device answers within its BARs.
inline constexpr std::uint64_t kConfigWindow = 0xE000'0000;
inline constexpr std::uint32_t kConfigSpaceBytes = 4096;
inline constexpr std::uint32_t kConfigWindowBytes = 256 * kConfigSpaceBytes;

constexpr std::uint64_t config_address(std::uint16_t function, std::uint32_t offset) {
  return kConfigWindow + std::uint64_t{function} * kConfigSpaceBytes + offset;
}

inline constexpr std::uint16_t kVendorId = 0x524E;  // "RN"
inline constexpr std::uint16_t kDeviceId = 0x0001;
inline constexpr std::uint32_t kClassCode = 0x020000;  // Ethernet controller

// The type-0 header.
inline constexpr std::uint32_t kConfigVendorId = 0x00;
inline constexpr std::uint32_t kConfigDeviceId = 0x02;
inline constexpr std::uint32_t kConfigCommand = 0x04;
inline constexpr std::uint32_t kConfigStatus = 0x06;
inline constexpr std::uint32_t kConfigClassRevision = 0x08;
inline constexpr std::uint32_t kConfigBar0 = 0x10;  // 64 bits
inline constexpr std::uint32_t kConfigBar2 = 0x18;  // 64 bits, prefetchable
inline constexpr std::uint32_t kConfigSubsystem = 0x2C;
inline constexpr std::uint32_t kConfigCapabilities = 0x34;

inline constexpr std::uint16_t kCommandMemory = 1U << 1U;     // the BARs answer
inline constexpr std::uint16_t kCommandBusMaster = 1U << 2U;  // DMA and interrupts may leave
inline constexpr std::uint32_t kBarFlagsMask = 0xF;
// Writing 1 clears these, and kDeviceStatusNonFatalError.
inline constexpr std::uint16_t kStatusReceivedMasterAbort = 1U << 13U;  // a read was refused
inline constexpr std::uint16_t kStatusDetectedParityError = 1U << 15U;  // data was poisoned

// The capability list, and offsets within each capability.
inline constexpr std::uint8_t kExpressCapabilityId = 0x10;
inline constexpr std::uint32_t kExpressCapability = 0x40;
inline constexpr std::uint32_t kExpressDeviceCapabilities = 0x04;
inline constexpr std::uint32_t kExpressDeviceControl = 0x08;
inline constexpr std::uint32_t kExpressDeviceStatus = 0x0A;
inline constexpr std::uint32_t kExpressLinkCapabilities = 0x0C;
inline constexpr std::uint32_t kExpressLinkControl = 0x10;
inline constexpr std::uint32_t kExpressLinkStatus = 0x12;
inline constexpr std::uint32_t kExpressDeviceCapabilities2 = 0x24;
inline constexpr std::uint32_t kExpressDeviceControl2 = 0x28;
inline constexpr std::uint32_t kDeviceCanReset = 1U << 28U;      // in Device Capabilities
inline constexpr std::uint16_t kDeviceControlReset = 1U << 15U;  // starts a function-level reset
inline constexpr std::uint16_t kDeviceStatusNonFatalError = 1U << 1U;

inline constexpr std::uint8_t kMsixCapabilityId = 0x11;
inline constexpr std::uint32_t kMsixCapability = 0x80;
inline constexpr std::uint32_t kMsixControl = 0x02;  // 16 bits; the low 11 are vectors - 1
inline constexpr std::uint32_t kMsixTableLocation = 0x04;
inline constexpr std::uint32_t kMsixPendingLocation = 0x08;
inline constexpr std::uint16_t kMsixEnable = 1U << 15U;
inline constexpr std::uint16_t kMsixFunctionMask = 1U << 14U;

// BAR0: the device's registers, then the MSI-X table and its pending bits.
inline constexpr std::uint32_t kBar0Bytes = 0x20000;
inline constexpr std::uint32_t kRegisterBytes = 0x10000;
inline constexpr std::uint32_t kMsixTableOffset = 0x10000;
inline constexpr std::uint32_t kMsixPendingOffset = 0x18000;
inline constexpr std::uint32_t kMsixVectors = 256;
inline constexpr std::uint32_t kMsixEntryBytes = 16;
inline constexpr std::uint32_t kMsixEntryAddress = 0;  // 64 bits
inline constexpr std::uint32_t kMsixEntryData = 8;
inline constexpr std::uint32_t kMsixEntryControl = 12;
inline constexpr std::uint32_t kMsixEntryMasked = 1;  // set after reset

// BAR2: doorbell pages, laid out as in model/protocol/doorbell.h.
inline constexpr std::uint32_t kDoorbellPageBytes = 4096;
inline constexpr std::uint32_t kDoorbellPages = 4096;
inline constexpr std::uint32_t kBar2Bytes = kDoorbellPages * kDoorbellPageBytes;
/// The most that one CPU access carries: a write-combining buffer. A WQE is pushed in such pieces.
inline constexpr std::uint32_t kWriteCombiningBytes = 64;

}  // namespace rnicsim::pcie
