// The layout of the SR-IOV capability, and of a virtual function. VF n is function n.
#pragma once

#include <cstdint>

#include "pcie/address_map.h"

namespace rnicsim::pcie {

inline constexpr std::uint16_t kMaxVfs = 64;
inline constexpr std::uint16_t kVfDeviceId = 0x0002;

// The list of extended capabilities. A header has the ID, the version, and from bit 20 the next.
inline constexpr std::uint32_t kExtendedCapabilities = 0x100;
inline constexpr std::uint16_t kAriCapabilityId = 0x0E;
inline constexpr std::uint16_t kSriovCapabilityId = 0x10;
inline constexpr std::uint32_t kSriovCapability = 0x140;

// Offsets of words within the SR-IOV capability.
inline constexpr std::uint32_t kSriovControl = 0x08;
inline constexpr std::uint32_t kSriovTotals = 0x0C;  // InitialVFs, TotalVFs
inline constexpr std::uint32_t kSriovNumVfs = 0x10;
inline constexpr std::uint32_t kSriovRouting = 0x14;   // First VF Offset, VF Stride
inline constexpr std::uint32_t kSriovDeviceId = 0x18;  // in the upper half
inline constexpr std::uint32_t kSriovPageSizes = 0x1C;
inline constexpr std::uint32_t kSriovPageSize = 0x20;
inline constexpr std::uint32_t kSriovBar0 = 0x24;
inline constexpr std::uint32_t kSriovBar2 = 0x2C;
inline constexpr std::uint32_t kSriovBytes = 0x40;

inline constexpr std::uint32_t kSriovEnable = 1U << 0U;
inline constexpr std::uint32_t kSriovMemory = 1U << 3U;  // the VFs' BARs answer
inline constexpr std::uint32_t kSriovAri = 1U << 4U;

/// A VF's BAR0 is laid out as the PF's, and its BAR2 has fewer pages.
inline constexpr std::uint32_t kVfDoorbellPages = 16;
inline constexpr std::uint32_t kVfBar2Bytes = kVfDoorbellPages * kDoorbellPageBytes;

}  // namespace rnicsim::pcie
