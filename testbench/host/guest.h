#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "testbench/driver/platform.h"
#include "testbench/driver/vf_types.h"
#include "testbench/host/host.h"
#include "testbench/host/memory_port.h"
#include "testbench/host/thread_lock.h"

namespace rnicsim::testbench {

/// The machine as the driver of one VF sees it. As a hypervisor does, it makes up the identity and
/// the BAR registers that a VF lacks, lets the CPU reach those BARs alone, and puts memory and
/// interrupts into the VF's own domain. The cores are the host's.
class Guest final : public Platform {
 public:
  Guest(Host& host, MemoryPort& memory_port, const VfLayout& layout, std::uint16_t vf);

  std::uint32_t config_read(std::uint32_t offset) override;
  void config_write(std::uint32_t offset, std::uint32_t value) override;
  [[nodiscard]] std::uint64_t bar_window() const override { return machine_.bar_window(); }

  std::uint32_t mmio_read(std::uint64_t address) override;
  void mmio_write(std::uint64_t address, std::span<const std::uint8_t> bytes) override;
  void mmio_push(std::uint64_t address, std::span<const std::uint8_t> bytes) override;

  Buffer allocate_dma(std::uint64_t bytes) override;
  void free_dma(const Buffer& buffer) override { machine_.free_dma(buffer); }
  PinnedPages pin(const Buffer& buffer) override;
  void unpin(std::uint64_t handle) override { machine_.unpin(handle); }

  void spend(CpuWork work, std::uint32_t count) override { machine_.spend(work, count); }
  [[nodiscard]] std::uint64_t now_ns() const override { return machine_.now_ns(); }
  void sleep_ns(std::uint64_t nanoseconds) override { machine_.sleep_ns(nanoseconds); }
  void wait_for_write(std::span<const std::uint8_t> bytes, const char* what) override {
    machine_.wait_for_write(bytes, what);
  }
  void wait_for_any_write(std::span<const std::uint8_t* const> bytes, std::uint64_t deadline_ns,
                          const char* what) override {
    machine_.wait_for_any_write(bytes, deadline_ns, what);
  }

  InterruptMessage interrupt_message(std::uint32_t vector) override {
    return machine_.interrupt_message(vector);
  }
  [[nodiscard]] std::uint64_t interrupts(std::uint32_t vector) const override {
    return machine_.interrupts(MemoryPort::remap(vf_, vector));
  }
  void wait_for_interrupt(std::uint32_t vector, std::uint64_t seen, const char* what) override {
    machine_.wait_for_interrupt(MemoryPort::remap(vf_, vector), seen, what);
  }

  void lock() override { lock_.lock(host_.thread()); }
  void unlock() override { lock_.unlock(); }

 private:
  struct Bar {
    std::uint32_t offset = 0;  // in configuration space
    VfBar real;
    std::uint64_t placed = 0;  // by the guest
  };

  Bar* bar_at(std::uint32_t offset);
  /// The host's address for an access that lies within a BAR.
  [[nodiscard]] std::optional<std::uint64_t> translate(std::uint64_t address,
                                                       std::uint64_t bytes) const;

  Host& host_;
  Platform& machine_;
  DmaDomains& domains_;
  std::uint16_t vf_;
  std::uint16_t device_id_;
  std::array<Bar, 2> bars_;
  ThreadLock lock_;
};

}  // namespace rnicsim::testbench
