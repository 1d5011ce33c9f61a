#pragma once

#include <cstdint>
#include <memory>

#include "model/control/control_params.h"
#include "model/control/processor.h"

struct rnic_firmware;

namespace rnicsim {

/// The reference firmware, compiled into the model. Its event handler runs to completion. It takes
/// `event_cycles`, and `access_cycles` for each register that it reads or writes; what it has
/// started begins when that time is over.
class NativeProcessor final : public Processor {
 public:
  NativeProcessor(FirmwareBus& bus, const ControlParams& params);
  ~NativeProcessor() override;

  sim::Cycle run(sim::Cycle now) override;

 private:
  FirmwareBus& bus_;
  ControlParams params_;
  std::unique_ptr<rnic_firmware> firmware_;
};

}  // namespace rnicsim
