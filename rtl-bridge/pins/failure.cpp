#include "rtl-bridge/pins/failure.h"

#include <fmt/core.h>

namespace rnicsim::rtl {
namespace {

std::string describe(const RtlFailure::Details& details) {
  const Place& place = details.place;
  std::string where = fmt::format("RTL mismatch in {} at cycle {}", place.block, details.cycle);
  if (!place.interface.empty()) {
    where += fmt::format(", interface {}, transaction {}", place.interface, place.transaction);
  }
  return fmt::format("{}, field {}: expected {}, actual {}", where, details.field, details.expected,
                     details.actual);
}

}  // namespace

RtlFailure::RtlFailure(Details details)
    : CheckFailure(describe(details)), details_(std::move(details)) {}

void fail(const Place& place, sim::Cycle cycle, std::string field, std::string expected,
          std::string actual) {
  throw RtlFailure({place, cycle, std::move(field), std::move(expected), std::move(actual)});
}

}  // namespace rnicsim::rtl
