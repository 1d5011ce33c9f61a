// TLPs as they are on the wire, to and from the link side of module `dma`.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rtl-bridge/pins/exchange.h"

namespace rnicsim::rtl {

struct WireTlp {
  /// A memory request of 1 to 4,096 bytes. That of a write has room for them, after `address % 4`.
  static WireTlp request(bool write, std::uint64_t address, std::uint32_t bytes, std::uint8_t tag);

  /// What its first four bytes say.
  [[nodiscard]] std::uint32_t header_bytes() const { return (header[0] & 0x20U) != 0 ? 16 : 12; }
  [[nodiscard]] std::uint32_t payload_bytes() const;

  std::vector<std::uint8_t> header = std::vector<std::uint8_t>(16);  ///< zeros follow a short one
  std::vector<std::uint8_t> payload;                                 ///< whole dwords
};

/// The design has put out `bytes`, as the golden module would, between those two cycles.
void put_output(Exchange& exchange, std::uint32_t index, std::vector<std::uint8_t> bytes,
                sim::Cycle first, sim::Cycle last);

class Link {
 public:
  explicit Link(Exchange& exchange) : exchange_(exchange) {}

  [[nodiscard]] bool has_room() const;
  /// Throws RtlFailure.
  void send(WireTlp tlp, sim::Cycle first, sim::Cycle last);
  /// The next completion, once it is whole.
  std::optional<WireTlp> receive(sim::Cycle cycle);

 private:
  Exchange& exchange_;
  std::optional<WireTlp> arriving_;
};

}  // namespace rnicsim::rtl
