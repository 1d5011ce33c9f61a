#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pcie/config_space.h"
#include "pcie/msix_table.h"
#include "pcie/sriov.h"

namespace rnicsim::pcie {

/// The PF's extended capabilities, ARI and SR-IOV, and the VFs that they have enabled. With
/// `pcie.vfs` zero there are neither.
class VirtualFunctions {
 public:
  struct Function {
    explicit Function(const PcieParams& params) : config(params) { config.make_virtual(); }

    ConfigSpace config;
    MsixTable msix{config};
  };
  /// A place in BAR0 or BAR2 of a function.
  struct Place {
    std::uint16_t function = 0;
    bool doorbells = false;
    std::uint32_t offset = 0;
  };

  explicit VirtualFunctions(const PcieParams& params);

  /// Whether the number is that of a VF, enabled or not.
  [[nodiscard]] bool is_vf(std::uint16_t function) const {
    return function != 0 && function <= params_.vfs;
  }
  [[nodiscard]] std::uint16_t enabled() const { return static_cast<std::uint16_t>(vfs_.size()); }
  /// Null unless it is an enabled VF. A reset replaces it.
  [[nodiscard]] Function* find(std::uint16_t function) const {
    return function != 0 && function <= enabled() ? vfs_[function - 1].get() : nullptr;
  }
  /// False for a VF that may not use the bus.
  [[nodiscard]] bool may_master(std::uint16_t function) const {
    return !is_vf(function) || (function <= enabled() && find(function)->config.bus_master());
  }

  /// As in ConfigSpace: any word of an enabled VF, or an extended one of the PF.
  [[nodiscard]] std::uint32_t read(std::uint16_t function, std::uint32_t offset) const;
  void write(std::uint16_t function, std::uint32_t offset, std::uint32_t value,
             std::uint32_t enabled_bits);
  [[nodiscard]] std::optional<Place> decode(std::uint64_t address) const;

  /// The capability's part in a reset of the PF: it is as new, and the VFs are gone.
  void disable();

  /// Called for a VF that has been reset, enabled or disabled.
  std::function<void(std::uint16_t)> on_reset = [](std::uint16_t) {};

 private:
  [[nodiscard]] std::uint32_t at(std::uint32_t offset) const { return words_[offset / 4]; }
  [[nodiscard]] std::uint32_t writable(std::uint32_t offset) const;
  /// The bytes from one VF's BAR to the next one's.
  [[nodiscard]] std::uint32_t aperture(std::uint32_t bar) const;
  [[nodiscard]] std::uint32_t read_sriov(std::uint32_t offset) const;
  void write_sriov(std::uint32_t offset, std::uint32_t value, std::uint32_t enabled_bits);
  void set_enabled(std::uint32_t count);
  void reset(std::uint16_t function);

  PcieParams params_;
  std::array<std::uint32_t, kSriovBytes / 4> words_{};
  std::vector<std::unique_ptr<Function>> vfs_;
};

}  // namespace rnicsim::pcie
