// Streams of PCI Express TLPs, with the header in the first beats or on a port of its own.
#pragma once

#include <memory>

#include "rtl-bridge/buses/buses.h"

namespace rnicsim::rtl {

/// Takes a DMA engine's requests.
std::unique_ptr<Transactor> make_tlp_monitor(const BusSetting& setting);
/// Brings a DMA engine its completions, or a doorbell unit its writes.
std::unique_ptr<Transactor> make_tlp_driver(const BusSetting& setting);

}  // namespace rnicsim::rtl
