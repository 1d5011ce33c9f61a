#include "pcie/subsystem.h"

#include "pcie/cpu_port.h"
#include "pcie/dma_engine.h"
#include "pcie/doorbell_unit.h"
#include "pcie/endpoint.h"
#include "pcie/error_monitor.h"
#include "pcie/link.h"
#include "pcie/memory_port.h"
#include "pcie/root_transmitter.h"

namespace rnicsim::pcie {

struct Subsystem::Blocks {
  Blocks(Subsystem& top, sim::Clock& core, std::uint32_t width_bytes, const PcieParams& params)
      : clock(core.wheel(), std::uint64_t{params.clock_mhz} * 1'000'000),
        config(params),
        msix(config),
        vfs(params),
        link("link", clock, params),
        transmitter("root", clock, params, link.down),
        cpu("cpu_port", clock, top.cpu_socket, transmitter),
        memory("memory_port", clock, params, top.memory_socket, link.up, transmitter, cpu),
        dma("dma", core, width_bytes, params, link, config, msix, vfs),
        doorbells("doorbell", core, params),
        endpoint("endpoint", core, width_bytes, params, link.down, config, msix, vfs, dma,
                 doorbells),
        errors("errors", core, params, link, config, dma, endpoint) {}

  sim::Clock clock;
  ConfigSpace config;
  MsixTable msix;
  VirtualFunctions vfs;
  Link link;
  RootTransmitter transmitter;
  CpuPort cpu;
  MemoryPort memory;
  DmaEngine dma;
  DoorbellUnit doorbells;
  Endpoint endpoint;
  ErrorMonitor errors;
};

Subsystem::Subsystem(const sc_core::sc_module_name& name, sim::Clock& core_clock,
                     std::uint32_t width_bytes, const PcieParams& params)
    : sc_module(name) {
  params.validate();
  blocks_ = std::make_unique<Blocks>(*this, core_clock, width_bytes, params);
}

Subsystem::~Subsystem() = default;

Dma& Subsystem::dma() { return blocks_->dma; }
Doorbells& Subsystem::doorbells() { return blocks_->doorbells; }
void Subsystem::connect(RegisterTarget& registers) { blocks_->endpoint.connect(registers); }

void Subsystem::connect(DirectMemory& memory) {
  blocks_->memory.connect(memory, blocks_->dma.clock());
  blocks_->dma.allow_sleep();
}

void Subsystem::catch_up() {
  blocks_->memory.catch_up();
  const sim::Clock& core = blocks_->dma.clock();
  blocks_->dma.take_turns_before(core.at_or_after(core.wheel().now()));
}

TlpProbe& Subsystem::upstream_probe() { return blocks_->link.up.probe(); }
TlpProbe& Subsystem::downstream_probe() { return blocks_->link.down.probe(); }

sim::Probe<const ReadError&>& Subsystem::on_read_error() { return blocks_->errors.on_error; }
sim::Probe<>& Subsystem::on_reset() { return blocks_->endpoint.on_reset; }
void Subsystem::hold_dma(bool held) { blocks_->dma.hold(held); }

void Subsystem::spoil_reads(ReadSpoiler spoiler) {
  blocks_->memory.spoil_reads(std::move(spoiler));
  blocks_->errors.watch_reads();
}

std::string_view Subsystem::reader_of(std::uint64_t address) const {
  return blocks_->dma.jobs().reader_of(address);
}

}  // namespace rnicsim::pcie
