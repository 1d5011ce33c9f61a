#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "testbench/analysis/nic_parts.h"

namespace rnicsim::analysis {

/// How long one direction of a PCIe link has been occupied, by TLPs and by the link layer.
class PcieMeter {
 public:
  PcieMeter(const NicParts& parts, bool upstream)
      : params_(parts.params.pcie), align_(upstream ? params_.device_align_bytes : 4) {
    const std::string prefix = upstream ? "up_" : "down_";
    acks_ = find_counter(*parts.pcie_link, prefix + "acks");
    updates_ = find_counter(*parts.pcie_link, prefix + "updates");
    skps_ = find_counter(*parts.pcie_link, prefix + "skps");
    pcie::Subsystem& pcie = parts.nic->pcie();
    (upstream ? pcie.upstream_probe() : pcie.downstream_probe())
        .listen(
            [this](sim::Time, auto header, auto payload) { add(header.size() + payload.size()); });
  }
  PcieMeter(const PcieMeter&) = delete;
  PcieMeter& operator=(const PcieMeter&) = delete;

  /// The link layer's counters catch up with an idle time at the next TLP, which is left out.
  void restart() { fresh_ = true; }
  [[nodiscard]] double busy_ps() const {
    constexpr double kFlitBytePs = 125.0 * 256 / 236;
    constexpr double kGen3BytePs = 125.0 * 65 / 8;
    const double byte_ps = has_flits() ? kFlitBytePs : kGen3BytePs / (1U << (params_.gen - 3));
    return static_cast<double>(bytes_) * byte_ps / params_.lanes;
  }

 private:
  static constexpr std::uint64_t kFramingBytes = 8;  // of a TLP, and the size of a DLLP

  [[nodiscard]] bool has_flits() const { return params_.gen >= pcie::PcieParams::kFirstFlitGen; }
  void add(std::uint64_t bytes) {
    if (has_flits()) {
      bytes_ += bytes;
      return;
    }
    bytes_ += sim::ceil_div(bytes + kFramingBytes, align_) * align_;
    const std::uint64_t overhead = (acks_->value() + updates_->value()) * kFramingBytes +
                                   skps_->value() * (4 + 16 * params_.lanes);
    if (!std::exchange(fresh_, false)) bytes_ += overhead - overhead_;
    overhead_ = overhead;
  }

  pcie::PcieParams params_;
  std::uint64_t align_;
  const sim::Counter* acks_;
  const sim::Counter* updates_;
  const sim::Counter* skps_;
  std::uint64_t bytes_ = 0;
  std::uint64_t overhead_ = 0;
  bool fresh_ = true;
};

}  // namespace rnicsim::analysis
