#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pcie/address_map.h"
#include "pcie/pcie_params.h"

namespace rnicsim::pcie {

/// The configuration space of one function: a type-0 header, the PCI Express capability and the
/// MSI-X capability. Everything else reads as zero.
class ConfigSpace {
 public:
  explicit ConfigSpace(const PcieParams& params);
  /// Makes it a VF's, which leaves its identity, its BARs and the link to the PF.
  void make_virtual();

  /// `offset` is a multiple of four. A write changes the writable bits among `enabled`.
  [[nodiscard]] std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value, std::uint32_t enabled);

  /// Hardware sets error bits in the 16-bit status register at `offset`.
  void raise(std::uint32_t offset, std::uint16_t bits) {
    words_.at(offset / 4) |= std::uint32_t{bits} << 16U;
  }
  /// Every register returns to its first value.
  void reset();

  /// Where `address` lies within the BAR at kConfigBar0 or kConfigBar2, if that answers to it.
  [[nodiscard]] std::optional<std::uint32_t> decode(std::uint32_t bar, std::uint64_t address) const;

  [[nodiscard]] bool bus_master() const { return (at(kConfigCommand) & kCommandBusMaster) != 0; }
  [[nodiscard]] bool msix_enabled() const { return (msix_control() & kMsixEnable) != 0; }
  [[nodiscard]] bool msix_masked() const { return (msix_control() & kMsixFunctionMask) != 0; }
  /// What software has put in Device Control, but no more than `pcie.mrrs`.
  [[nodiscard]] std::uint32_t max_read_request() const { return max_read_request_; }

 private:
  static constexpr std::size_t kWords = 64;

  [[nodiscard]] std::uint32_t at(std::uint32_t offset) const { return words_[offset / 4]; }
  [[nodiscard]] std::uint32_t msix_control() const { return at(kMsixCapability) >> 16U; }
  void define(std::uint32_t offset, std::uint32_t value, std::uint32_t writable = 0);
  void define_header();
  void define_express(const PcieParams& params);

  std::array<std::uint32_t, kWords> words_{};
  std::array<std::uint32_t, kWords> first_words_{};
  std::array<std::uint32_t, kWords> writable_{};
  std::uint32_t read_request_limit_;
  std::uint32_t max_read_request_;
};

}  // namespace rnicsim::pcie
