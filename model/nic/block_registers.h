#pragma once

#include "model/control/bring_up.h"
#include "model/nic/firmware_congestion.h"
#include "model/nic/nic_params.h"

namespace rnicsim {

class Mac;
class Scheduler;
class TransmitQueue;

/// The wires between the firmware's registers and the blocks of the datapath. It puts those blocks
/// in their state after reset: off, and with the registers' reset values for settings.
class BlockRegisters final : private BringUp::Blocks {
 public:
  struct Ports {
    Mac& mac;
    Scheduler& scheduler;
    TransmitQueue& transmit_queue;
    Dcqcn& dcqcn;
  };

  /// `params` outlives it.
  BlockRegisters(BringUp& bring_up, const NicParams& params, const Ports& ports);

 private:
  void describe_board() override;
  void load_mac() override;
  void load_transmit() override;
  void load_dcqcn() override;
  void load_congestion() override { congestion_.load(); }
  void answer_congestion() override { congestion_.answer(); }
  void enable(std::uint32_t blocks) override;

  RegisterFile& registers_;
  const NicParams& params_;
  Ports ports_;
  FirmwareCongestion congestion_;
};

}  // namespace rnicsim
