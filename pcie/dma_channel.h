#pragma once

#include <cstdint>

#include "model/sim/buffer.h"
#include "model/sim/countdown.h"
#include "model/sim/credit_pool.h"

namespace rnicsim::pcie {

struct DmaRequest {
  enum class Kind : std::uint8_t {
    kRead,       // fills `data`; done when its last byte is in
    kWrite,      // done when its last TLP is in the link's queue, where nothing can pass it
    kFence,      // moves nothing; done when all before it in the channel have been issued
    kInterrupt,  // raises MSI-X vector `address`, in order behind the channel's writes
    kRefused,    // what the engine makes of a transfer that a VF may not start: a fence that fails
  };

  Kind kind = Kind::kRead;
  std::uint16_t function = 0;
  std::uint64_t address = 0;
  /// Any alignment, and any length from one byte. Not to be touched until the request is done.
  sim::Slice data;
  /// May be null. submit() adds to it; it finishes with a failure if the host refuses a read.
  sim::Countdown* done = nullptr;
};

/// One queue of the DMA engine, on the core clock. Its requests are issued in order, from the
/// cycle after they are submitted; reads may finish in any order.
class DmaChannel {
 public:
  virtual ~DmaChannel() = default;

  /// Each request needs one slot, taken beforehand. The engine gives it back.
  virtual sim::CreditPool& slots() = 0;
  virtual void submit(DmaRequest request) = 0;
};

}  // namespace rnicsim::pcie
