#pragma once

#include <cstdint>

#include "testbench/driver/driver_params.h"
#include "testbench/host/vf_params.h"

namespace rnicsim::testbench {

struct HostParams {
  enum class Placement : std::uint8_t { kLocal, kFar, kGpu };
  struct Link {
    std::uint32_t round_trip_ns = 0;
    std::uint32_t gbps = 0;
    std::uint32_t reads = 0;
  };
  struct Iommu {
    bool on = false;
    std::uint32_t entries = 64;
    std::uint32_t walk_ns = 330;
    std::uint32_t walkers = 4;
  };

  std::uint32_t cores = 1;
  std::uint32_t post_ns = 130;
  std::uint32_t post_next_ns = 25;
  std::uint32_t post_recv_ns = 20;
  std::uint32_t poll_ns = 20;
  std::uint32_t completion_ns = 10;
  std::uint32_t mmio_ns = 15;
  std::uint32_t write_combine_ns = 20;
  std::uint32_t interrupt_ns = 500;
  std::uint32_t wake_up_ns = 2500;
  std::uint32_t page_bytes = 4096;
  std::uint32_t memory_ns = 90;
  std::uint32_t memory_jitter_ns = 20;
  std::uint32_t out_of_band_ns = 10000;
  Placement buffers = Placement::kLocal;
  Link far{106, 256, 128};
  Link gpu{600, 220, 64};
  Iommu iommu;
  DriverParams driver;
  VfParams vfs;

  /// Declares the driver's parameters too.
  void declare(sim::ParamSet& params);
};

}  // namespace rnicsim::testbench
