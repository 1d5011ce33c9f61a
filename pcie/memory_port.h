#pragma once

#include <array>
#include <tlm>

#include "model/sim/block.h"
#include "model/sim/probe.h"
#include "model/sim/ring.h"
#include "pcie/cpu_port.h"
#include "pcie/direct_memory.h"
#include "pcie/function_extension.h"
#include "pcie/link.h"
#include "pcie/read_faults.h"
#include "pcie/root_transmitter.h"

namespace rnicsim::pcie {

/// The root complex's input: it carries out the device's requests on Subsystem::memory_socket, in
/// the order and at the time of their arrival. A request keeps its credits for the memory's latency
/// and the root's, so slow memory throttles the device.
///
/// With a DirectMemory it puts off reads and quiet writes until their effects could first show.
class MemoryPort final : public sim::Block, public TlpReceiver, public tlm::tlm_bw_transport_if<> {
 public:
  MemoryPort(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params,
             tlm::tlm_initiator_socket<>& socket, Direction& up, RootTransmitter& transmitter,
             CpuPort& cpu);
  ~MemoryPort() override;

  /// `core` is the clock of the device.
  void connect(DirectMemory& memory, const sim::Clock& core);
  void receive(Tlp&& tlp, sim::Time arrival) override;
  /// Carries out all that has arrived.
  void catch_up();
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
  enum class Way : std::uint8_t {
    kOnTime,
    kLateRead,
    kLateWrite,
    kInTrain,  // a late write that goes on where the one before it ends, in memory and in its
               // buffer
  };
  struct Arrival {
    sim::Cycle edge = 0;
    Way way = Way::kOnTime;
    Tlp tlp;
  };

  void step() override;
  void report(sim::Report& report) const override;
  Way way_for(const Tlp& tlp);
  [[nodiscard]] bool continues_train(const Tlp& tlp) const;
  [[nodiscard]] sim::Cycle deadline(const Arrival& arrival) const {
    return arrival.edge + slack_[static_cast<std::size_t>(arrival.way)];
  }
  void hurry_writes();
  void carry_out(Tlp&& tlp);
  void write(const Tlp& tlp);
  void read(const Tlp& tlp);
  void write_train(const Arrival& first, sim::Cycle present);
  void read_late(const Arrival& arrival);
  /// Returns when memory has finished. `words` is the TLP's payload.
  sim::Time access(tlm::tlm_command command, const Request& request, const sim::Slice& words);

  tlm::tlm_initiator_socket<>& socket_;
  Direction& up_;
  RootTransmitter& transmitter_;
  CpuPort& cpu_;
  sim::Time latency_;
  sim::Time link_latency_;
  TlmTime tlm_time_;
  ReadSpoiler spoiler_;
  FunctionExtension function_;
  tlm::tlm_generic_payload payload_;
  DirectMemory* direct_ = nullptr;
  std::array<sim::Cycle, 4> slack_{};  // by Way
  std::uint64_t train_end_ = 0;        // the address after the latest TLP, if that is a late write
  sim::Ring<Arrival> arrivals_;

  sim::Counter refused_reads_{*this, "refused_reads", "reads answered with Unsupported Request"};
  sim::Counter refused_writes_{*this, "refused_writes", "writes that memory refused"};
};

}  // namespace rnicsim::pcie
