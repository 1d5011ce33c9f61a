// What the DMA engine's arbiter works on: requests without their bytes.
#pragma once

#include <cstdint>

#include "pcie/pcie_params.h"
#include "pcie/tlp.h"

namespace rnicsim::pcie {

/// The channel of the device's own TLPs, which goes before all others.
inline constexpr std::uint8_t kUrgentChannel = 0;

struct DmaJob {
  enum class Kind : std::uint8_t {
    kRead,
    kWrite,
    kFence,
    kAnswer,  // a completion; `address` holds the second and third word of its header
  };

  std::uint8_t channel = 0;
  Kind kind = Kind::kRead;
  std::uint16_t function = 0;
  std::uint32_t id = 0;  // a small number that no other unfinished job has
  std::uint64_t address = 0;
  std::uint32_t length = 0;
};

/// What the engine does in one turn: a TLP, or the end of a job that needs none.
struct DmaPiece {
  std::uint32_t id = 0;
  std::uint8_t channel = 0;
  bool has_tlp = false;
  bool last = false;     // the job leaves its queue
  bool ends = false;     // and no completion is awaited
  bool refused = false;  // bus mastering is off
  // The job's bytes that are the TLP's payload, where `lead` others come before them.
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t lead = 0;
  Tlp tlp;  // without that payload
};

/// What one completion means to its job.
struct DmaLanding {
  std::uint32_t id = 0;
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t lead = 0;
  std::uint16_t read = 0;  // for ReadTracker::release()
  bool ok = false;
  bool ends_read = false;
  bool ends_job = false;
  bool job_failed = false;
};

struct DmaSettings {
  DmaSettings() = default;
  explicit DmaSettings(const PcieParams& params)
      : ten_bit_tags(params.tags > PcieParams::kEightBitTags),
        mps(params.mps),
        mrrs(params.mrrs),
        tags(params.tags),
        reserved_tags(params.dma_reserved_tags),
        buffer_bytes(params.dma_completion_buffer_bytes),
        reserved_bytes(params.dma_reserved_bytes) {}

  bool bus_master = false;
  bool ten_bit_tags = false;
  std::uint32_t mps = 0;
  std::uint32_t mrrs = 0;
  std::uint32_t tags = 0;
  std::uint32_t reserved_tags = 0;
  std::uint32_t buffer_bytes = 0;
  std::uint32_t reserved_bytes = 0;
};

}  // namespace rnicsim::pcie
