// The blocks of a system, for those who watch them.
#pragma once

#include <string_view>
#include <vector>

#include "model/nic/nic.h"
#include "model/nic/streams.h"
#include "model/receive/receiver.h"
#include "model/transmit/transmitter.h"
#include "testbench/host/host.h"
#include "testbench/system/system.h"

namespace rnicsim::analysis {

struct NicParts {
  NicParams params;
  Nic* nic = nullptr;
  testbench::Host* host = nullptr;
  Scheduler* scheduler = nullptr;
  Transmitter* transmitter = nullptr;
  Receiver* receiver = nullptr;
  Streams* streams = nullptr;
  const sim::Block* dcqcn = nullptr;
  const sim::Block* dma = nullptr;
  const sim::Block* pcie_link = nullptr;
  std::vector<ContextCache*> caches;

  /// The longest that the peer has paused any priority.
  [[nodiscard]] sim::Time paused_time() const;
};

/// By host.
std::vector<NicParts> find_parts(const testbench::System& system);

/// Null if the block has none of that name.
const sim::Counter* find_counter(const sim::Block& block, std::string_view name);
/// Throws std::logic_error if it has none.
std::uint64_t count_of(const sim::Block& block, std::string_view name);

}  // namespace rnicsim::analysis
