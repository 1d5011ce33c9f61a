// The records on the edge of qp_cache. docs/blocks/cache.md describes their fields.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl::cache {

enum Port : std::uint32_t { kRequest, kResponse, kMemory, kFill, kWritten, kPorts };
enum class Kind : std::uint8_t { kAccess, kPrefetch, kHold, kRelease };
inline constexpr std::uint32_t kTags = 256;

/// A record of any of the ports, each of which has only some of these fields.
struct Fields {
  [[nodiscard]] std::uint64_t key() const { return std::uint64_t{function} << 32U | index; }
  [[nodiscard]] bool accesses() const { return kind == Kind::kAccess || kind == Kind::kHold; }

  Kind kind = Kind::kAccess;
  bool write = false;
  bool error = false;
  std::uint16_t tag = 0;
  std::uint16_t function = 0;
  std::uint32_t index = 0;
  std::span<const std::uint8_t> data;  ///< zeros follow it
};

/// Of the geometry, only LineBits matters.
Edge edge(const Geometry& geometry);

class Codec {
 public:
  explicit Codec(std::uint32_t line_bytes);

  [[nodiscard]] std::uint32_t line_bytes() const { return line_bytes_; }
  [[nodiscard]] Transaction pack(Port port, const Fields& fields) const;
  /// Its `data` lies in `record`.
  [[nodiscard]] Fields unpack(std::uint32_t port, const std::uint8_t* record) const;
  [[nodiscard]] Fields unpack(const Transaction& record) const {
    return unpack(record.interface, record.bytes.data());
  }

 private:
  struct Places {
    std::uint32_t bytes = 0;
    std::array<BitField, 6> fields;  // in the order of Fields; of no bits if absent
  };

  std::uint32_t line_bytes_;
  std::array<Places, kPorts> ports_;
};

}  // namespace rnicsim::rtl::cache
