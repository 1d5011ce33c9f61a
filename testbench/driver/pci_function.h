#pragma once

#include <cstdint>

#include "testbench/driver/platform.h"
#include "testbench/driver/vf_types.h"

namespace rnicsim::testbench {

/// The NIC as a PCIe function: what an operating system does before a driver's own work starts.
class PciFunction {
 public:
  /// Checks the identity, sizes and places the BARs, and enables MSI-X, memory and bus mastering.
  explicit PciFunction(Platform& platform);

  /// Words of BAR0.
  [[nodiscard]] std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value) const;

  [[nodiscard]] std::uint64_t doorbell_page(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t vectors() const { return vectors_; }
  /// Points a vector at the platform's interrupt of the same number, and unmasks it.
  void enable_vector(std::uint32_t vector) const;

  [[nodiscard]] bool is_virtual() const { return virtual_; }
  /// Places the BARs of all the VFs that it has, which may be none, and enables them.
  VfLayout enable_vfs();
  void disable_vfs() const;

 private:
  /// Makes room for `copies` of it.
  VfBar place_bar(std::uint32_t offset, std::uint32_t copies = 1);
  /// 0 if there is none.
  [[nodiscard]] std::uint32_t find_sriov() const;
  [[nodiscard]] std::uint32_t find_capability(std::uint8_t id) const;
  void enable_msix();

  Platform& platform_;
  std::uint64_t window_;
  std::uint64_t registers_ = 0;
  std::uint64_t doorbells_ = 0;
  std::uint32_t msix_table_ = 0;
  std::uint32_t vectors_ = 0;
  bool virtual_ = false;
};

}  // namespace rnicsim::testbench
