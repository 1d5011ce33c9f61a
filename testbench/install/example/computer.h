#pragma once

#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "testbench/driver/platform.h"

/// The least computer that can run the driver: one thread, flat memory, and a PCIe slot.
class Computer final : public sc_core::sc_module, public rnicsim::testbench::Platform {
 public:
  using Buffer = rnicsim::testbench::Buffer;
  using Bytes = std::span<const std::uint8_t>;

  Computer(const sc_core::sc_module_name& name, std::function<void(Computer&)> software);

  tlm_utils::simple_initiator_socket<Computer> cpu{"cpu"};
  tlm_utils::simple_target_socket<Computer> memory{"memory"};

  std::uint32_t config_read(std::uint32_t offset) override;
  void config_write(std::uint32_t offset, std::uint32_t value) override;
  [[nodiscard]] std::uint64_t bar_window() const override { return 1ULL << 35U; }
  std::uint32_t mmio_read(std::uint64_t address) override;
  void mmio_write(std::uint64_t address, Bytes bytes) override;
  void mmio_push(std::uint64_t address, Bytes bytes) override;

  Buffer allocate_dma(std::uint64_t bytes) override;
  void free_dma(const Buffer& /*buffer*/) override {}
  /// `buffer` is from allocate_dma(): there is no virtual memory.
  rnicsim::testbench::PinnedPages pin(const Buffer& buffer) override;
  void unpin(std::uint64_t /*handle*/) override {}

  void spend(rnicsim::testbench::CpuWork /*work*/, std::uint32_t count) override;
  [[nodiscard]] std::uint64_t now_ns() const override;
  void sleep_ns(std::uint64_t nanoseconds) override;
  void wait_for_write(Bytes /*bytes*/, const char* /*what*/) override { wait(written_); }
  void wait_for_any_write(std::span<const std::uint8_t* const> /*bytes*/, std::uint64_t deadline_ns,
                          const char* /*what*/) override;

  rnicsim::testbench::InterruptMessage interrupt_message(std::uint32_t vector) override;
  [[nodiscard]] std::uint64_t interrupts(std::uint32_t vector) const override;
  void wait_for_interrupt(std::uint32_t vector, std::uint64_t seen, const char* /*what*/) override;

  void lock() override {}
  void unlock() override {}

 private:
  SC_HAS_PROCESS(Computer);

  void run() { software_(*this); }
  void access(tlm::tlm_command command, std::uint64_t address, std::span<std::uint8_t> bytes);
  void serve_dma(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  std::uint8_t* at(std::uint64_t address);

  std::function<void(Computer&)> software_;
  std::vector<std::uint8_t> ram_;
  std::uint64_t next_free_;
  std::map<std::uint32_t, std::uint64_t> interrupts_;
  sc_core::sc_event written_;
};
