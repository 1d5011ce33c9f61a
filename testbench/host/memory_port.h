#pragma once

#include <cstdint>
#include <span>
#include <tlm>
#include <vector>

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/direct_memory.h"
#include "pcie/tlm_time.h"
#include "testbench/host/dma_domains.h"
#include "testbench/host/host_params.h"
#include "testbench/host/memory.h"
#include "testbench/host/memory_path.h"
#include "testbench/host/thread.h"

namespace rnicsim::testbench {

/// Serves the device's DMA from memory, turns MSI-X writes into interrupts, and wakes the threads
/// that wait for either.
class MemoryPort final : private tlm::tlm_fw_transport_if<>,
                         private sim::Process,
                         public pcie::DirectMemory {
 public:
  /// A write here is an interrupt, and its data is the vector.
  static constexpr std::uint64_t kInterruptAddress = 0xFEE0'0000;
  static constexpr std::uint32_t kVectors = 256;

  MemoryPort(sim::Block& host, const HostParams& params, Memory& memory,
             tlm::tlm_initiator_socket<>& root_complex);

  /// Interrupts are told apart by their requester: the host's number for a function's vector.
  static std::uint32_t remap(std::uint16_t function, std::uint32_t vector) {
    return function * kVectors + vector % kVectors;
  }
  void accept_interrupts(std::uint16_t function);
  DmaDomains& domains() { return domains_; }

  void wait_for_write(Thread& thread, std::span<const std::uint8_t> bytes, const char* what);
  void wait_for_any_write(Thread& thread, std::span<const std::uint8_t* const> bytes,
                          const char* what);
  [[nodiscard]] std::uint64_t interrupts(std::uint32_t vector) const {
    return delivered_.at(vector);
  }
  void wait_for_interrupt(Thread& thread, std::uint32_t vector, std::uint64_t seen,
                          const char* what);

 private:
  struct Watch {
    [[nodiscard]] bool overlaps(const std::uint8_t* data, std::size_t bytes) const {
      const auto first = reinterpret_cast<std::uintptr_t>(data);
      return first < end && begin < first + bytes;
    }

    Thread* thread = nullptr;
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
  };
  struct Sleeper {
    Thread* thread = nullptr;
    std::uint32_t vector = 0;
  };
  struct Interrupt {
    sim::Cycle due = 0;
    std::uint32_t vector = 0;
  };

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override;
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }
  unsigned transport_dbg(tlm::tlm_generic_payload& /*payload*/) override { return 0; }
  void step() override;

  [[nodiscard]] bool is_quiet(const Range& range) const override;
  void write(std::uint64_t address, std::span<const std::uint8_t> bytes) override;
  bool read(std::uint16_t function, std::uint64_t address, std::span<std::uint8_t> out) override;
  sim::Time finish(const Range& range, bool write, sim::Time arrival) override;
  [[nodiscard]] sim::Time least_latency() const override {
    return params_.memory_ns * sim::kNanosecond;
  }

  bool write_and_wake(std::uint16_t function, std::uint64_t address,
                      std::span<const std::uint8_t> bytes, const sc_core::sc_time& delay);
  bool raise(std::uint16_t function, std::span<const std::uint8_t> message,
             const sc_core::sc_time& delay);
  [[nodiscard]] sim::Time time_of(const sc_core::sc_time& delay) const;
  [[nodiscard]] sim::Cycle cycle_after(const sc_core::sc_time& delay) const {
    return clock().after(time_of(delay));
  }

  const HostParams& params_;
  Memory& memory_;
  DmaDomains domains_;
  MemoryPath path_;
  sim::Random jitter_;
  pcie::TlmTime tlm_time_;
  tlm::tlm_target_socket<> socket_{"memory_socket"};
  std::vector<Watch> watches_;
  std::vector<Sleeper> sleepers_;
  sim::Ring<Interrupt> under_way_;
  std::vector<std::uint64_t> delivered_;

  sim::Counter read_bytes_{block(), "dma_read_bytes", "bytes that the NIC read from memory"};
  sim::Counter write_bytes_{block(), "dma_write_bytes", "bytes that the NIC wrote to memory"};
  sim::Counter faults_{block(), "dma_faults",
                       "DMA requests to addresses that are not mapped for their function"};
  sim::Counter interrupts_{block(), "interrupts", "MSI-X messages received"};
};

}  // namespace rnicsim::testbench
