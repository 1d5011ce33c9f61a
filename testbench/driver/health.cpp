#include "testbench/driver/health.h"

#include <fmt/format.h>
#include <rnic_registers.h>

#include <algorithm>

#include "model/firmware/health.h"
#include "pcie/address_map.h"

namespace rnicsim::testbench {
namespace {

using Kind = Symptom::Kind;

constexpr std::uint32_t kNoAnswer = ~0U;
constexpr std::uint32_t kDeviceControl = pcie::kExpressCapability + pcie::kExpressDeviceControl;
constexpr std::uint32_t kLowHalf = 0xFFFF;

const char* text_of(std::uint8_t syndrome) {
  switch (syndrome) {
    case RNIC_SYNDROME_COMPLETION_TIMEOUT:
      return "completion timeout";
    case RNIC_SYNDROME_UNSUPPORTED_REQUEST:
      return "unsupported request";
    case RNIC_SYNDROME_POISONED_TLP:
      return "poisoned TLP";
    case RNIC_SYNDROME_ECC_CORRECTED:
      return "corrected ECC error";
    case RNIC_SYNDROME_ECC_UNCORRECTABLE:
      return "uncorrectable ECC error";
    default:
      return "unknown error";
  }
}

bool is_ecc(std::uint8_t syndrome) {
  return syndrome == RNIC_SYNDROME_ECC_CORRECTED || syndrome == RNIC_SYNDROME_ECC_UNCORRECTABLE;
}

}  // namespace

std::vector<Symptom> HealthPoll::poll() {
  const std::uint32_t counter = device_.read_register(RNIC_HEALTH_COUNTER);
  const std::uint32_t status = device_.read_register(RNIC_HEALTH_STATUS);
  const std::uint32_t errors = device_.read_register(RNIC_HEALTH_ERRORS);
  std::vector<Symptom> found;
  if (errors != kNoAnswer) read_records(errors, found);
  if (errors == kNoAnswer || (!found.empty() && found.back().source == UINT8_MAX)) {
    return {{Kind::kGone, "the health poll read all ones", true}};
  }
  misses_ = std::exchange(polled_, true) && counter == counter_ ? misses_ + 1 : 0;
  counter_ = counter;
  if (!found.empty() && found.back().fatal) return found;

  if ((status & RNIC_HEALTH_STATUS_FATAL) != 0) {
    found.push_back({Kind::kRecord, "the health status is fatal", true});
  } else if (misses_ >= kMostMisses) {
    found.push_back({Kind::kSilence,
                     fmt::format("the health counter stood still for {} polls", misses_), true});
  } else {
    read_events(found);
  }
  return found;
}

void HealthPoll::read_records(std::uint32_t errors, std::vector<Symptom>& found) {
  // Older ones have been overwritten.
  errors_ = errors - std::min<std::uint32_t>(errors - errors_, RNIC_HEALTH_CAUSE_COUNT);
  for (; errors_ != errors; ++errors_)
    found.push_back(read_record(errors_ % RNIC_HEALTH_CAUSE_COUNT));
}

Symptom HealthPoll::read_record(std::uint32_t record) {
  const std::uint64_t high = device_.read_register(RNIC_HEALTH_ADDRESS_HIGH(record));
  const std::uint64_t address =
      high << 32U | device_.read_register(RNIC_HEALTH_ADDRESS_LOW(record));
  const std::uint32_t cause = device_.read_register(RNIC_HEALTH_CAUSE(record));
  Symptom symptom{
      .fatal = (cause & RNIC_HEALTH_CAUSE_FATAL) != 0,
      .syndrome = static_cast<std::uint8_t>(RNIC_GET(RNIC_HEALTH_CAUSE_SYNDROME, cause)),
      .source = static_cast<std::uint8_t>(RNIC_GET(RNIC_HEALTH_CAUSE_SOURCE, cause))};
  const std::string place = is_ecc(symptom.syndrome)
                                ? fmt::format("line of object {}", address)
                                : fmt::format("address {:#x}{}", address, take_pcie_status());
  symptom.text = fmt::format("health record: {} in {}, {}", text_of(symptom.syndrome),
                             rnic_source_name(symptom.source), place);
  return symptom;
}

// Writing a word back clears the error bits that were set in it.
std::string HealthPoll::take_pcie_status() {
  const std::uint32_t command = platform_.config_read(pcie::kConfigCommand);
  const std::uint32_t control = platform_.config_read(kDeviceControl);
  std::vector<const char*> bits;
  if ((command >> 16U & pcie::kStatusReceivedMasterAbort) != 0) bits.push_back("master abort");
  if ((command >> 16U & pcie::kStatusDetectedParityError) != 0) bits.push_back("parity error");
  if ((control >> 16U & pcie::kDeviceStatusNonFatalError) != 0) bits.push_back("non-fatal error");
  if (bits.empty()) return {};
  platform_.config_write(pcie::kConfigCommand, command);
  platform_.config_write(kDeviceControl, control);
  return fmt::format("; PCIe status: {}", fmt::join(bits, ", "));
}

void HealthPoll::read_events(std::vector<Symptom>& found) {
  while (const std::optional<AsyncEvent> event = device_.poll_async_event()) {
    if (event->type == protocol::EventType::PortChange && event->subtype == protocol::kPortDown) {
      found.push_back({Kind::kLink, "asynchronous event: port down"});
    }
  }
}

void reset_function(Platform& platform) {
  const std::uint32_t control = platform.config_read(kDeviceControl) & kLowHalf;
  platform.config_write(kDeviceControl, control | pcie::kDeviceControlReset);
}

}  // namespace rnicsim::testbench
