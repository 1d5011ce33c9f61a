#include "pcie/virtual_functions.h"

#include <algorithm>
#include <bit>

namespace rnicsim::pcie {
namespace {

constexpr std::uint32_t kBar64 = 0x4;
constexpr std::uint32_t kBarPrefetchable = 0x8;
/// Bit n stands for 2^(n + 12) bytes. These are the ones that every PF must support.
constexpr std::uint32_t kPageSizes = 0x553;
constexpr std::uint32_t kSmallestPage = 4096;

constexpr std::uint32_t header(std::uint16_t id, std::uint32_t next) {
  return next << 20U | 1U << 16U | id;
}

constexpr std::uint32_t bytes_of(std::uint32_t bar) {
  return bar == kSriovBar0 ? kBar0Bytes : kVfBar2Bytes;
}

}  // namespace

VirtualFunctions::VirtualFunctions(const PcieParams& params) : params_(params) { disable(); }

void VirtualFunctions::disable() {
  set_enabled(0);
  words_ = {header(kSriovCapabilityId, 0)};
  words_[kSriovTotals / 4] = params_.vfs << 16U | params_.vfs;
  words_[kSriovRouting / 4] = 1U << 16U | 1U;
  words_[kSriovDeviceId / 4] = std::uint32_t{kVfDeviceId} << 16U;
  words_[kSriovPageSizes / 4] = kPageSizes;
  words_[kSriovPageSize / 4] = 1;
}

std::uint32_t VirtualFunctions::aperture(std::uint32_t bar) const {
  return std::max(bytes_of(bar), kSmallestPage * std::bit_floor(at(kSriovPageSize)));
}

std::uint32_t VirtualFunctions::writable(std::uint32_t offset) const {
  const bool running = (at(kSriovControl) & kSriovEnable) != 0;
  switch (offset) {
    case kSriovControl:
      return kSriovEnable | kSriovMemory | kSriovAri;
    case kSriovNumVfs:
      return running ? 0 : 0xFFFF;
    case kSriovPageSize:
      return running ? 0 : kPageSizes;
    case kSriovBar0:
    case kSriovBar0 + 4:
    case kSriovBar2:
    case kSriovBar2 + 4:
      return ~0U;
    default:
      return 0;
  }
}

std::uint32_t VirtualFunctions::read_sriov(std::uint32_t offset) const {
  if (offset != kSriovBar0 && offset != kSriovBar2) return at(offset);
  return (at(offset) & ~(aperture(offset) - 1)) | kBar64 |
         (offset == kSriovBar2 ? kBarPrefetchable : 0);
}

void VirtualFunctions::write_sriov(std::uint32_t offset, std::uint32_t value,
                                   std::uint32_t enabled_bits) {
  const std::uint32_t mask = enabled_bits & writable(offset);
  words_[offset / 4] = (at(offset) & ~mask) | (value & mask);
  const bool running = (at(kSriovControl) & kSriovEnable) != 0;
  set_enabled(running ? std::min(at(kSriovNumVfs), params_.vfs) : 0);
}

void VirtualFunctions::set_enabled(std::uint32_t count) {
  while (enabled() > count) {
    on_reset(enabled());
    vfs_.pop_back();
  }
  while (enabled() < count) {
    vfs_.emplace_back();
    reset(enabled());
  }
}

void VirtualFunctions::reset(std::uint16_t function) {
  vfs_[function - 1] = std::make_unique<Function>(params_);
  on_reset(function);
}

std::uint32_t VirtualFunctions::read(std::uint16_t function, std::uint32_t offset) const {
  if (params_.vfs == 0) return 0;
  if (offset == kExtendedCapabilities) {
    return header(kAriCapabilityId, function == 0 ? kSriovCapability : 0);
  }
  if (const Function* vf = find(function)) return vf->config.read(offset);
  return offset - kSriovCapability < kSriovBytes ? read_sriov(offset - kSriovCapability) : 0;
}

void VirtualFunctions::write(std::uint16_t function, std::uint32_t offset, std::uint32_t value,
                             std::uint32_t enabled_bits) {
  if (Function* vf = find(function)) {
    const bool resets = offset == kExpressCapability + kExpressDeviceControl &&
                        (value & enabled_bits & kDeviceControlReset) != 0;
    resets ? reset(function) : vf->config.write(offset, value, enabled_bits);
  } else if (offset - kSriovCapability < kSriovBytes) {
    write_sriov(offset - kSriovCapability, value, enabled_bits);
  }
}

std::optional<VirtualFunctions::Place> VirtualFunctions::decode(std::uint64_t address) const {
  if ((at(kSriovControl) & kSriovMemory) == 0) return std::nullopt;
  for (const std::uint32_t bar : {kSriovBar2, kSriovBar0}) {
    const std::uint64_t stride = aperture(bar);
    const std::uint64_t base = (std::uint64_t{at(bar + 4)} << 32U | at(bar)) & ~(stride - 1);
    const std::uint64_t index = (address - base) / stride;
    const std::uint64_t offset = (address - base) % stride;
    if (index < enabled() && offset < bytes_of(bar)) {
      return Place{static_cast<std::uint16_t>(index + 1), bar == kSriovBar2,
                   static_cast<std::uint32_t>(offset)};
    }
  }
  return std::nullopt;
}

}  // namespace rnicsim::pcie
