#pragma once

#include <cstdint>

#include "model/sim/params.h"

namespace rnicsim::pcie {

/// The receive buffers that one end of the link advertises. A data credit is 16 bytes.
struct CreditParams {
  static constexpr std::uint32_t kInfinite = 0;

  std::uint32_t posted_headers = kInfinite;
  std::uint32_t posted_data = kInfinite;
  std::uint32_t non_posted_headers = kInfinite;
  std::uint32_t non_posted_data = kInfinite;
  std::uint32_t completion_headers = kInfinite;
  std::uint32_t completion_data = kInfinite;
};

/// Each field is described in declare().
struct PcieParams {
  enum class CompletionSplit : std::uint8_t { kMps, kRcb };
  static constexpr std::uint32_t kFirstFlitGen = 6;
  static constexpr std::uint32_t kEightBitTags = 256;
  static constexpr std::uint32_t kCompletionLineBytes = 64;

  std::uint32_t gen = 3;
  std::uint32_t lanes = 16;
  std::uint32_t mps = 256;
  std::uint32_t mrrs = 512;
  std::uint32_t rcb = 64;
  CompletionSplit completion_split = CompletionSplit::kMps;
  std::uint32_t tags = 256;
  std::uint32_t vfs = 0;

  std::uint32_t clock_mhz = 1000;
  std::uint32_t link_latency_ns = 130;
  std::uint32_t dllp_interval_symbols = 0;
  std::uint32_t device_align_bytes = 32;
  CreditParams root_credits{128, 1024, 128, 16};
  CreditParams device_credits{64, 256, 16, 16};

  std::uint32_t root_latency_ns = 55;
  std::uint32_t root_write_queue = 16;
  std::uint32_t register_cycles = 4;

  std::uint32_t completion_timeout_us = 50;
  std::uint32_t dma_pipeline_cycles = 4;
  std::uint32_t dma_transmit_buffer_bytes = 0;
  std::uint32_t dma_completion_buffer_bytes = 16384;
  std::uint32_t dma_reserved_tags = 8;
  std::uint32_t dma_reserved_bytes = 2048;

  std::uint32_t doorbell_cycles = 2;
  std::uint32_t push_buffers = 16;
  std::uint32_t push_timeout_ns = 1000;

  void declare(sim::ParamSet& params);
  /// Throws InputError if a buffer cannot hold the largest TLP that it may be given.
  void validate() const;
};

}  // namespace rnicsim::pcie
