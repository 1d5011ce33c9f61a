#pragma once

#include <sysc/kernel/sc_module.h>

#include <memory>

#include "model/mac/mac.h"
#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "pcie/subsystem.h"

namespace rnicsim {

class FaultHandler;

/// A RoCE network adapter. It only makes its blocks and wires them; docs/architecture.md draws
/// them. Its edges are the TLM-2.0 sockets of pcie() and the frame stream of mac().
class Nic : public sc_core::sc_module {
 public:
  /// Throws sim::InputError if `params` are not valid.
  Nic(const sc_core::sc_module_name& name, sim::Wheel& wheel, const NicParams& params,
      BlockFactory& factory);
  ~Nic() override;

  pcie::Subsystem& pcie();
  Mac& mac();
  sim::Clock& core_clock();
  FaultHandler& faults();
  /// Fires with the number of a QP that is made, reset or destroyed, which no frame shows.
  sim::Probe<std::uint32_t>& on_qp_reset();

 private:
  struct Blocks;
  std::unique_ptr<Blocks> blocks_;
};

}  // namespace rnicsim
