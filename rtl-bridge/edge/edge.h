// What crosses the boundary of one RTL module, in the golden block's terms. Plain C++.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/sim/time.h"
#include "rtl-bridge/edge/bit_field.h"

namespace rnicsim::rtl {

/// How a record lies on a parallel port. The first field has the highest bits, as in a packed
/// struct.
struct ItemLayout {
  std::vector<BitField> fields;

  /// From names and widths; works out each `lsb`.
  static ItemLayout of(const std::vector<std::pair<std::string, std::uint32_t>>& widths);

  [[nodiscard]] std::uint32_t bits() const { return fields.front().lsb + fields.front().bits; }
  [[nodiscard]] std::uint32_t bytes() const { return (bits() + 7) / 8; }
  /// Throws std::out_of_range if there is none.
  [[nodiscard]] const BitField& field(std::string_view name) const;
};

/// A module's SystemVerilog parameters, by name. `Width` is that of its packet interfaces, in bits.
using Geometry = std::map<std::string, std::uint64_t>;

struct Interface {
  enum class Direction : std::uint8_t { kInput, kOutput };
  enum class Kind : std::uint8_t {
    kPackets,  ///< NAME_tvalid, _tready, _tdata, _tkeep, _tlast, _tuser
    kRecords,  ///< NAME_valid, _ready, _data
    kPulses,   ///< NAME_valid, _data: records that cannot be refused
    kLevels,   ///< NAME_data: a record that stands, zero after reset; a transaction is a change
  };
  /// What a packet interface carries, which says how its bytes are named and may be cut.
  enum class Content : std::uint8_t { kBytes, kFrame, kFrameWithIcrc, kFrameWithFcs };

  std::string name;
  Direction direction = Direction::kInput;
  Kind kind = Kind::kRecords;
  ItemLayout layout;  ///< unless it carries packets
  Content content = Content::kBytes;
  std::string qp_field;  ///< the field that tells QPs (or tags) apart, for "in order per QP"
  /// An output on which many sequences are right, so that Predictor::judge() decides.
  bool judged = false;
};

struct Edge {
  std::vector<Interface> interfaces;

  /// Throws std::out_of_range if there is none.
  [[nodiscard]] std::uint32_t index_of(std::string_view name) const;
};

/// A whole packet, or one record.
struct Transaction {
  std::uint32_t interface = 0;      ///< its place in Edge::interfaces
  std::vector<std::uint8_t> bytes;  ///< a record's are ItemLayout::bytes(), lowest bits first
  bool bad = false;                 ///< tuser
  sim::Cycle first = 0;             ///< when its first and last beat were transferred
  sim::Cycle last = 0;
};

}  // namespace rnicsim::rtl
