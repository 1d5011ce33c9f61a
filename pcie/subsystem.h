#pragma once

#include <memory>
#include <tlm>

#include "model/sim/clock.h"
#include "pcie/dma.h"
#include "pcie/doorbells.h"
#include "pcie/pcie_params.h"
#include "pcie/read_faults.h"
#include "pcie/register_target.h"
#include "pcie/tlp_probe.h"

namespace rnicsim::pcie {

class DirectMemory;

/// Everything between a host's bus and the NIC's core: root complex, link, configuration space,
/// MSI-X, doorbell unit and DMA engine. Both sockets must be bound.
///
/// A delay on either socket counts from the kernel's time, so a caller on the wheel annotates
/// wheel.ahead_of_kernel(). DMI and debug transport are refused.
class Subsystem : public sc_core::sc_module {
 public:
  /// The core moves `width_bytes` a cycle each way. Throws InputError if `params` are not valid.
  Subsystem(const sc_core::sc_module_name& name, sim::Clock& core_clock, std::uint32_t width_bytes,
            const PcieParams& params);
  ~Subsystem() override;

  /// CPU accesses, at the addresses in address_map.h: 1 to 64 bytes within one 64-byte line, or
  /// within one word of configuration space, without byte enables. They reach the device in the
  /// order of the calls, except that writes pass a read that is blocked. A read that nothing
  /// answers gives all ones and an address error.
  ///
  /// b_transport waits, so it needs an SC_THREAD. nb_transport_fw(BEGIN_REQ) never goes through
  /// the kernel, and any number may be outstanding. It returns TLM_COMPLETED for a memory write
  /// that was posted at once, or for a malformed access. Otherwise (reads, configuration writes,
  /// memory writes held back for lack of credits) it returns TLM_UPDATED with END_REQ, and the
  /// payload must live until nb_transport_bw(BEGIN_RESP), which comes from the wheel, in
  /// Phase::kPorts, at the time when the access is over. Answer that with TLM_COMPLETED.
  tlm::tlm_target_socket<> cpu_socket{"cpu_socket"};

  /// DMA and MSI-X writes, one b_transport for each TLP, at its time and with a FunctionExtension.
  /// The target must not wait: it adds its latency to the delay. An error response to a read
  /// becomes Unsupported Request.
  tlm::tlm_initiator_socket<> memory_socket{"memory_socket"};

  Dma& dma();
  Doorbells& doorbells();
  void connect(RegisterTarget& registers);
  /// For speed: from now on DMA that nobody can see yet is put off, and then goes to `memory` in
  /// place of `memory_socket`. Probes and counters may lag by some hundred nanoseconds.
  void connect(DirectMemory& memory);
  /// After a run has broken off: does what was put off until before the present instant.
  void catch_up();

  /// TLPs from the device to the host, and from the host to the device.
  TlpProbe& upstream_probe();
  TlpProbe& downstream_probe();

  /// Fires on the core clock for each DMA request that the host has made fail.
  sim::Probe<const ReadError&>& on_read_error();
  /// Fires on the core clock, in Phase::kPorts, when the host resets the physical function.
  sim::Probe<>& on_reset();
  /// While DMA is held, every request fails in the device.
  void hold_dma(bool held);
  /// Faults, from the first cycle on: `spoiler` chooses the fate of each read.
  void spoil_reads(ReadSpoiler spoiler);
  /// For a spoiler: the name of the DMA channel that is reading `address`.
  [[nodiscard]] std::string_view reader_of(std::uint64_t address) const;

 private:
  struct Blocks;
  std::unique_ptr<Blocks> blocks_;
};

}  // namespace rnicsim::pcie
