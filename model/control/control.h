#pragma once

#include <cstdint>
#include <memory>

#include "model/cache/context_cache.h"
#include "model/completion/completion_unit.h"
#include "model/control/bring_up.h"
#include "model/control/context_window.h"
#include "model/control/control_params.h"
#include "model/control/dma_window.h"
#include "model/control/error_queue.h"
#include "model/control/function_window.h"
#include "model/control/port_window.h"
#include "model/control/processor.h"
#include "model/registers/qp_observer.h"
#include "model/registers/register_file.h"
#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/probe.h"
#include "pcie/dma_channel.h"
#include "pcie/register_target.h"

namespace rnicsim {

struct ControlPorts {
  ContextCache& qp_cache;    // lines of rnic_qp_context
  ContextCache& read_cache;  // lines of RNIC_READ_TABLE_BYTES, or an even part of that
  ContextCache& cq_cache;    // lines of rnic_cq_context
  ContextCache& key_cache;   // lines of rnic_key_context
  ContextCache& srq_cache;   // lines of rnic_srq_context
  pcie::DmaChannel& dma;
  CompletionUnit& completion;
  QpObserver& qp_observer;
  /// Called when the driver has set the port's address. May be empty.
  PortWindow::MacListener set_port_mac;
};

/// The register file, the firmware that serves the command queue, and the hardware behind the
/// firmware's registers. Runs in Phase::kControl.
class Control : public sim::Block, public pcie::RegisterTarget, public FirmwareBus {
 public:
  Control(const sc_core::sc_module_name& name, sim::Clock& clock, const ControlParams& params,
          const ControlPorts& ports);
  ~Control() override;

  std::uint32_t read(std::uint16_t function, std::uint32_t offset) override;
  void write(std::uint16_t function, std::uint32_t offset, std::uint32_t value) override;
  void reset_virtual_function(std::uint16_t function) override;

  /// For a NIC with VFs, before the first cycle.
  void connect(VirtualPorts& ports);
  [[nodiscard]] const PortTables& port_tables() const { return port_window_.tables(); }
  BringUp& bring_up() { return bring_up_; }
  /// From any clock domain. The link starts up; a change raises a port event.
  void link_changed(bool up) { link_changes_.send_across(clock().wheel().now(), up); }

  std::uint32_t firmware_read(std::uint32_t offset) override;
  void firmware_write(std::uint32_t offset, std::uint32_t value) override;
  std::uint32_t firmware_peek(std::uint32_t offset) override;

  /// Puts `processor` in place of the compiled-in firmware, before the first cycle.
  void set_processor(std::unique_ptr<Processor> processor);
  [[nodiscard]] Processor& processor() const { return *processor_; }
  /// The firmware stops where it is, until reset_processor().
  void halt_processor() {
    halted_ = true;
    processor_->halt();
  }
  /// The firmware boots again in the next cycle. Of the registers, only CORE_EVENTS is reset.
  void reset_processor();
  /// For hardware that sees the firmware misuse it. The simulation goes on as silicon would.
  void report_mistake(const Mistake& mistake);

  ErrorQueue& errors() { return errors_; }
  // A reset of the device: it begins, the windows finish what they have started, and it ends.
  void begin_reset();
  [[nodiscard]] bool windows_idle() const;
  void end_reset();
  /// A fault: the DMA window does nothing more until a reset, so no command gets through.
  void jam_dma_window() { dma_window_jammed_ = true; }

  sim::Probe<const Mistake&> on_mistake;
  /// Fires when the host rings the physical function's command doorbell.
  sim::Probe<> on_command;

 private:
  static constexpr std::uint16_t kFunction = 0;

  void step() override;
  void report(sim::Report& report) const override;
  void run_firmware();
  std::uint32_t read_register(RegisterFile::Side side, std::uint32_t offset);
  void follow_link();
  void load_eq();

  CompletionUnit& completion_;
  RegisterFile registers_;
  BringUp bring_up_{*this, registers_, completion_,
                    [this](const Mistake& mistake) { report_mistake(mistake); }};
  FunctionWindow functions_;
  PortWindow port_window_;
  DmaWindow dma_window_;
  ContextWindow context_window_;
  std::unique_ptr<Processor> processor_;
  ErrorQueue errors_{*this, registers_};
  bool halted_ = false;
  bool dma_window_jammed_ = false;
  sim::Cycle busy_until_ = 0;
  std::uint64_t completions_owed_ = 0;  // those posted before the latest write of a QP
  sim::Channel<bool> link_changes_{*this, "changes of the link queued"};

  sim::Counter doorbells_{*this, "doorbells", "writes to the command doorbell"};
  sim::Counter firmware_runs_{*this, "firmware_runs", "runs of the firmware's event handler"};
  sim::Counter firmware_cycles_{*this, "firmware_cycles", "cycles in which the firmware ran"};
  sim::Counter unmapped_{*this, "unmapped_accesses", "host accesses where it has no register"};
};

}  // namespace rnicsim
