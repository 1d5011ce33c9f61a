#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pcie/address_map.h"
#include "pcie/config_space.h"

namespace rnicsim::pcie {

/// The MSI-X table and pending bits of one function.
class MsixTable {
 public:
  explicit MsixTable(const ConfigSpace& config);

  /// Masks and empties every entry.
  void reset();

  /// Words of BAR0, from kMsixTableOffset on. Only the table can be written.
  [[nodiscard]] std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value);

  /// By the vector's own mask or the function's.
  [[nodiscard]] bool masked(std::uint32_t vector) const {
    return config_.msix_masked() || (field(vector, kMsixEntryControl) & kMsixEntryMasked) != 0;
  }
  [[nodiscard]] std::uint64_t address(std::uint32_t vector) const {
    return std::uint64_t{field(vector, kMsixEntryAddress + 4)} << 32U |
           field(vector, kMsixEntryAddress);
  }
  [[nodiscard]] std::uint32_t data(std::uint32_t vector) const {
    return field(vector, kMsixEntryData);
  }

  void set_pending(std::uint32_t vector, bool pending);
  /// The lowest pending vector whose message may now be sent.
  [[nodiscard]] std::optional<std::uint32_t> released() const;

 private:
  [[nodiscard]] std::uint32_t field(std::uint32_t vector, std::uint32_t offset) const {
    return table_[(vector * kMsixEntryBytes + offset) / 4];
  }

  const ConfigSpace& config_;
  std::array<std::uint32_t, kMsixVectors * kMsixEntryBytes / 4> table_{};
  std::array<std::uint32_t, kMsixVectors / 32> pending_{};
};

}  // namespace rnicsim::pcie
