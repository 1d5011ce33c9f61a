// Transactors that stand between a design's buses and the golden interfaces behind them.
#pragma once

#include <memory>
#include <string>

#include "rtl-bridge/pins/bus_pins.h"
#include "rtl-bridge/pins/exchange.h"

namespace rnicsim::rtl {

struct BusSetting {
  std::string subject;
  const BusPins& pins;
  Exchange& exchange;
  const Edge& edge;

  /// The bus, or one of its channels such as ".aw".
  [[nodiscard]] Place place(const char* channel = "") const {
    return {subject, pins.binding().name + channel};
  }
};

/// Not for a bus that only the set-up uses. Throws InputError.
std::unique_ptr<Transactor> make_bus_transactor(const BusSetting& setting);

}  // namespace rnicsim::rtl
