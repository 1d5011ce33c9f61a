#include "rtl-bridge/kits/edge_streams.h"

namespace rnicsim::rtl {

EdgeStreams::EdgeStreams(sim::Block& owner, Edge edge, std::uint32_t beat_bytes,
                         const std::function<sim::StreamConfig(const Interface&)>& config)
    : edge_(std::move(edge)), packets_(edge_.interfaces.size()), records_(edge_.interfaces.size()) {
  constexpr std::uint32_t kBottomless = 1U << 18U;
  for (std::size_t index = 0; index < edge_.interfaces.size(); ++index) {
    const Interface& interface = edge_.interfaces[index];
    if (interface.kind == Interface::Kind::kPackets) {
      own_packets_.push_back(
          std::make_unique<sim::ByteStream>(owner, interface.name, beat_bytes, config(interface)));
      packets_[index] = own_packets_.back().get();
    } else {
      const bool refusable = interface.kind == Interface::Kind::kRecords;
      records_[index] = std::make_unique<RecordStream>(
          owner, interface.name,
          refusable ? config(interface) : sim::StreamConfig{.depth = kBottomless});
    }
  }
}

}  // namespace rnicsim::rtl
