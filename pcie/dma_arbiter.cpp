#include "pcie/dma_arbiter.h"

namespace rnicsim::pcie {

DmaArbiter::DmaArbiter(sim::Block& owner)
    : reads_(owner, settings_),
      read_bytes_(owner, "read_bytes", "bytes asked of host memory"),
      write_bytes_(owner, "write_bytes", "bytes written to host memory"),
      stalls_{{
          {owner, "tag_stalls", "reads that waited for a tag"},
          {owner, "buffer_stalls", "reads that waited for room in the completion buffer"},
          {owner, "read_credit_stalls", "reads that waited for non-posted credits"},
          {owner, "write_credit_stalls", "writes that waited for posted credits"},
      }} {}

const char* DmaArbiter::awaited(std::size_t channel) const {
  static constexpr std::array<const char*, 5> kAwaited{
      "a tag", "room in the completion buffer", "non-posted credits", "posted credits", "its turn"};
  return kAwaited.at(static_cast<std::size_t>(queues_.at(channel).stall));
}

}  // namespace rnicsim::pcie
