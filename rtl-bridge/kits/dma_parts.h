// The parts of the kit of block `dma`.
#pragma once

#include <memory>

#include "pcie/dma_arbiter.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/kits/value_limits.h"
#include "rtl-bridge/predictors/dma_edge.h"

namespace rnicsim::rtl::dma {

const ModuleKit& module_kit();

/// `arbiter` is the one of a NIC's engine, or null for one of its own.
std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                        const Geometry& geometry, EdgeStreams& streams,
                                        pcie::DmaArbiter* arbiter);
std::unique_ptr<sim::Block> splice(const WiredBlocks& blocks, Site& site);

std::unique_ptr<Generator> make_generator(const NicParams& params, const Limits& limits);
std::unique_ptr<Environment> make_host(const NicParams& params, sim::Random random);
std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage);

ValueLimits read_limits(const Limits& limits);
/// With infinite credits.
Settings settings_record(const pcie::DmaSettings& settings, std::uint32_t transmit_buffer_bytes);

/// The credits and the transmit buffer that a TLP takes.
Returned cost_of(const pcie::Tlp& tlp, std::uint32_t payload_bytes);

/// The bench's memory refuses to read one page in sixteen.
constexpr bool is_refused(std::uint64_t address) { return (address >> 12U) % 16 == 15; }

/// Converts between a header's bytes on the wire and on a port, where the first is the highest.
template <class Bytes>
Bytes header_record(const pcie::Tlp& tlp, std::ptrdiff_t bytes) {
  return Bytes(tlp.header.rend() - bytes, tlp.header.rend());
}
template <class Bytes>
pcie::Tlp header_from(const Bytes& record) {
  pcie::Tlp tlp;
  std::copy(record.rbegin(), record.rend(), tlp.header.begin());
  return tlp;
}
inline constexpr std::ptrdiff_t kTxHeaderBytes = 16;
inline constexpr std::ptrdiff_t kRxHeaderBytes = 12;

}  // namespace rnicsim::rtl::dma
