// One stream for each interface of a module's edge. What is written to an input in cycle c is on
// offer to the module from c + 1; what the module puts out in cycle c can be read from c + 1.
// Pulses and levels have streams without stalls, deep enough never to refuse.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "model/sim/block.h"
#include "model/sim/stream.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

/// The ItemLayout::bytes() of one record, lowest bits first.
using Record = boost::container::small_vector<std::uint8_t, 64>;
using RecordStream = sim::ItemStream<Record>;

class EdgeStreams {
 public:
  /// `config` gives the depth and stalls of each interface's stream. Streams are reported under
  /// `owner`, which outlives them.
  EdgeStreams(sim::Block& owner, Edge edge, std::uint32_t beat_bytes,
              const std::function<sim::StreamConfig(const Interface&)>& config);

  /// From now on an interface is carried by a stream that someone else owns.
  void use(std::string_view name, sim::ByteStream& stream) {
    packets_[edge_.index_of(name)] = &stream;
  }

  [[nodiscard]] const Edge& edge() const { return edge_; }
  [[nodiscard]] sim::ByteStream& packets(std::uint32_t index) const { return *packets_[index]; }
  [[nodiscard]] RecordStream& records(std::uint32_t index) const { return *records_[index]; }
  [[nodiscard]] sim::StreamBase& stream(std::uint32_t index) const {
    if (packets_[index] != nullptr) return *packets_[index];
    return *records_[index];
  }
  [[nodiscard]] sim::ByteStream& packets(std::string_view name) const {
    return packets(edge_.index_of(name));
  }
  [[nodiscard]] RecordStream& records(std::string_view name) const {
    return records(edge_.index_of(name));
  }

 private:
  Edge edge_;
  std::vector<std::unique_ptr<sim::ByteStream>> own_packets_;
  std::vector<sim::ByteStream*> packets_;
  std::vector<std::unique_ptr<RecordStream>> records_;
};

}  // namespace rnicsim::rtl
