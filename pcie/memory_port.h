#pragma once

#include <tlm>

#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/probe.h"
#include "pcie/cpu_port.h"
#include "pcie/function_extension.h"
#include "pcie/link.h"
#include "pcie/read_faults.h"
#include "pcie/root_transmitter.h"

namespace rnicsim::pcie {

/// The root complex's input: it carries out the device's requests on Subsystem::memory_socket, in
/// the order and at the time of their arrival. A request keeps its credits for the memory's latency
/// and the root's, so slow memory throttles the device.
class MemoryPort final : public sim::Block, public TlpReceiver, public tlm::tlm_bw_transport_if<> {
 public:
  MemoryPort(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params,
             tlm::tlm_initiator_socket<>& socket, Direction& up, RootTransmitter& transmitter,
             CpuPort& cpu);
  ~MemoryPort() override;

  void receive(Tlp&& tlp, sim::Time arrival) override;
  void spoil_reads(ReadSpoiler spoiler) { spoiler_ = std::move(spoiler); }

  // Only b_transport is used, so nothing comes back this way.
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*payload*/,
                                     tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    return tlm::TLM_COMPLETED;
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}

  /// A request that memory refused, and whether it was a write.
  sim::Probe<const Request&, bool> on_refused;

 private:
  void step() override;
  void write(const Tlp& tlp);
  void read(const Tlp& tlp);
  /// Returns when memory has finished. `words` is the TLP's payload.
  sim::Time access(tlm::tlm_command command, const Request& request, const sim::Slice& words);

  tlm::tlm_initiator_socket<>& socket_;
  Direction& up_;
  RootTransmitter& transmitter_;
  CpuPort& cpu_;
  sim::Time latency_;
  TlmTime tlm_time_;
  ReadSpoiler spoiler_;
  FunctionExtension function_;
  tlm::tlm_generic_payload payload_;
  sim::Channel<Tlp> arrivals_{*this, "TLPs on their way to the host"};

  sim::Counter refused_reads_{*this, "refused_reads", "reads answered with Unsupported Request"};
  sim::Counter refused_writes_{*this, "refused_writes", "writes that memory refused"};
};

}  // namespace rnicsim::pcie
