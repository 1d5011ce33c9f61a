#include "pcie/config_space.h"

#include <algorithm>
#include <bit>

namespace rnicsim::pcie {
namespace {

constexpr std::uint32_t kStatusCapabilityList = 1U << 4U;
constexpr std::uint32_t kCommandInterruptDisable = 1U << 10U;
constexpr std::uint32_t kBar64 = 0x4;
constexpr std::uint32_t kBarPrefetchable = 0x8;

constexpr std::uint32_t kExpressVersion2Endpoint = 0x0002;
constexpr std::uint32_t kExpressLinkCapabilities2 = 0x2C;
constexpr std::uint32_t kExpressFlitMode = 1U << 15U;
constexpr unsigned kPayloadShift = 5;
constexpr unsigned kReadRequestShift = 12;
constexpr std::uint32_t kSizeMask = 7;
constexpr std::uint32_t kSmallestSize = 128;
constexpr std::uint32_t kExtendedTagsSupported = 1U << 5U;
constexpr std::uint32_t kExtendedTagsEnabled = 1U << 8U;
constexpr std::uint32_t kRcb128 = 1U << 3U;
constexpr std::uint32_t kTenBitTagsSupported = 3U << 16U;  // as completer and as requester
constexpr std::uint32_t kTenBitTagsEnabled = 1U << 12U;

std::uint32_t size_code(std::uint32_t bytes) {
  return static_cast<std::uint32_t>(std::countr_zero(bytes / kSmallestSize));
}

/// Of the word at `offset`, those that writing 1 clears.
std::uint32_t error_bits(std::uint32_t offset) {
  if (offset == kConfigCommand) {
    return std::uint32_t{kStatusReceivedMasterAbort | kStatusDetectedParityError} << 16U;
  }
  const bool device_status = offset == kExpressCapability + kExpressDeviceControl;
  return device_status ? std::uint32_t{kDeviceStatusNonFatalError} << 16U : 0;
}

}  // namespace

ConfigSpace::ConfigSpace(const PcieParams& params)
    : read_request_limit_(params.mrrs), max_read_request_(params.mrrs) {
  define_header();
  define_express(params);
  define(kMsixCapability, (kMsixVectors - 1) << 16U | kMsixCapabilityId,
         std::uint32_t{kMsixEnable | kMsixFunctionMask} << 16U);
  define(kMsixCapability + kMsixTableLocation, kMsixTableOffset);
  define(kMsixCapability + kMsixPendingLocation, kMsixPendingOffset);
}

void ConfigSpace::make_virtual() {
  constexpr std::uint32_t kBase = kExpressCapability;
  define(kConfigVendorId, ~0U);
  define(kConfigCommand, kStatusCapabilityList << 16U, kCommandBusMaster);
  for (const std::uint32_t offset :
       {kConfigBar0, kConfigBar0 + 4, kConfigBar2, kConfigBar2 + 4, kBase + kExpressDeviceControl,
        kBase + kExpressLinkControl, kBase + kExpressDeviceControl2}) {
    define(offset, 0);
  }
}

void ConfigSpace::define(std::uint32_t offset, std::uint32_t value, std::uint32_t writable) {
  words_.at(offset / 4) = first_words_.at(offset / 4) = value;
  writable_.at(offset / 4) = writable;
}

void ConfigSpace::define_header() {
  constexpr std::uint32_t kIds = std::uint32_t{kDeviceId} << 16U | kVendorId;
  define(kConfigVendorId, kIds);
  define(kConfigCommand, kStatusCapabilityList << 16U,
         kCommandMemory | kCommandBusMaster | kCommandInterruptDisable);
  define(kConfigClassRevision, kClassCode << 8U);
  define(kConfigBar0, kBar64, ~(kBar0Bytes - 1));
  define(kConfigBar0 + 4, 0, ~0U);
  define(kConfigBar2, kBar64 | kBarPrefetchable, ~(kBar2Bytes - 1));
  define(kConfigBar2 + 4, 0, ~0U);
  define(kConfigSubsystem, kIds);
  define(kConfigCapabilities, kExpressCapability);
}

void ConfigSpace::define_express(const PcieParams& params) {
  constexpr std::uint32_t kBase = kExpressCapability;
  const std::uint32_t flags =
      kExpressVersion2Endpoint | (params.gen >= PcieParams::kFirstFlitGen ? kExpressFlitMode : 0);
  const std::uint32_t link = params.lanes << 4U | params.gen;
  define(kBase, flags << 16U | kMsixCapability << 8U | kExpressCapabilityId);
  define(kBase + kExpressDeviceCapabilities,
         size_code(params.mps) | kExtendedTagsSupported | kDeviceCanReset);
  define(kBase + kExpressDeviceControl,
         size_code(params.mps) << kPayloadShift | size_code(params.mrrs) << kReadRequestShift |
             (params.tags > 32 ? kExtendedTagsEnabled : 0),
         kSizeMask << kReadRequestShift);
  define(kBase + kExpressLinkCapabilities, link);
  define(kBase + kExpressLinkControl, link << 16U | (params.rcb == 128 ? kRcb128 : 0));
  define(kBase + kExpressDeviceCapabilities2, params.gen >= 4 ? kTenBitTagsSupported : 0);
  define(kBase + kExpressDeviceControl2,
         params.tags > PcieParams::kEightBitTags ? kTenBitTagsEnabled : 0);
  define(kBase + kExpressLinkCapabilities2, ((1U << params.gen) - 1) << 1U);
}

std::uint32_t ConfigSpace::read(std::uint32_t offset) const {
  return offset / 4 < kWords ? at(offset) : 0;
}

void ConfigSpace::write(std::uint32_t offset, std::uint32_t value, std::uint32_t enabled) {
  if (offset / 4 >= kWords) return;
  const std::uint32_t mask = enabled & writable_[offset / 4];
  words_[offset / 4] =
      (at(offset) & ~mask & ~(value & enabled & error_bits(offset))) | (value & mask);
  const std::uint32_t code =
      (at(kExpressCapability + kExpressDeviceControl) >> kReadRequestShift) & kSizeMask;
  max_read_request_ = std::min(read_request_limit_, kSmallestSize << code);
}

void ConfigSpace::reset() {
  words_ = first_words_;
  max_read_request_ = read_request_limit_;
}

std::optional<std::uint32_t> ConfigSpace::decode(std::uint32_t bar, std::uint64_t address) const {
  const std::uint32_t base_bits = writable_[bar / 4];
  const auto low = static_cast<std::uint32_t>(address);
  if ((at(kConfigCommand) & kCommandMemory) == 0 || address >> 32U != at(bar + 4) ||
      ((low ^ at(bar)) & base_bits) != 0) {
    return std::nullopt;
  }
  return low & ~base_bits;
}

}  // namespace rnicsim::pcie
