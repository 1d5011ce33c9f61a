#pragma once

#include <cstdint>
#include <vector>

#include "testbench/host/memory.h"

namespace rnicsim::testbench {

/// The IOMMU's protection: each mapping of a Memory answers to one requester, at first the PF.
class DmaDomains {
 public:
  /// Of the mapping that has this DMA address.
  void assign(std::uint64_t address, std::uint16_t function) {
    const std::uint64_t mapping = address / Memory::kFirstDmaAddress;
    if (mapping >= owners_.size()) owners_.resize(mapping + 1);
    owners_[mapping] = function;
  }
  [[nodiscard]] bool reaches(std::uint16_t function, std::uint64_t address) const {
    const std::uint64_t mapping = address / Memory::kFirstDmaAddress;
    return function == (mapping < owners_.size() ? owners_[mapping] : 0);
  }

 private:
  std::vector<std::uint16_t> owners_;
};

}  // namespace rnicsim::testbench
