#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/sim/probe.h"

namespace rnicsim::testbench {

/// Bytes that software reaches through `data`, and names by `address`: a DMA address for rings
/// and tables, a virtual one for an application's buffer.
struct Buffer {
  std::uint8_t* data = nullptr;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] Buffer part(std::uint64_t offset, std::uint64_t length) const {
    return {data + offset, address + offset, length};
  }
};

struct PinnedPages {
  std::uint32_t page_bytes = 0;
  std::vector<std::uint64_t> addresses;  ///< for DMA, from the page that holds the first byte
  std::uint64_t handle = 0;              ///< for unpin()
};

struct InterruptMessage {
  std::uint64_t address = 0;
  std::uint32_t data = 0;
};

/// What the driver spends CPU time on, for a number of requests or entries.
enum class CpuWork : std::uint8_t { kPostSend, kPostReceive, kPoll, kTakeCompletions };

/// All that the driver needs of the machine it runs on. Calls block the calling thread, and
/// threads give way to each other only inside them. `what` completes "waits for" in a stall report.
class Platform {
 public:
  static constexpr std::uint64_t kForever = UINT64_MAX;

  Platform() = default;
  virtual ~Platform() = default;
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;

  /// Configuration space of the NIC's function, in aligned little-endian words.
  virtual std::uint32_t config_read(std::uint32_t offset) = 0;
  virtual void config_write(std::uint32_t offset, std::uint32_t value) = 0;
  /// The start of the bus addresses in which BARs may be placed.
  [[nodiscard]] virtual std::uint64_t bar_window() const = 0;

  virtual std::uint32_t mmio_read(std::uint64_t address) = 0;
  /// One posted write of 4 or 8 bytes. It never gives way to another thread.
  virtual void mmio_write(std::uint64_t address, std::span<const std::uint8_t> bytes) = 0;
  /// Whole 64-byte lines, through write-combining buffers. It never gives way either.
  virtual void mmio_push(std::uint64_t address, std::span<const std::uint8_t> bytes) = 0;

  /// Zeroed memory that is contiguous in DMA space and starts a 4 KiB page of it.
  virtual Buffer allocate_dma(std::uint64_t bytes) = 0;
  virtual void free_dma(const Buffer& buffer) = 0;
  /// `buffer.data` and `buffer.address` are equal modulo 4 KiB.
  virtual PinnedPages pin(const Buffer& buffer) = 0;
  virtual void unpin(std::uint64_t handle) = 0;

  virtual void spend(CpuWork work, std::uint32_t count) = 0;
  [[nodiscard]] virtual std::uint64_t now_ns() const = 0;
  virtual void sleep_ns(std::uint64_t nanoseconds) = 0;
  /// Stands for a polling loop: returns once the device has written to `bytes`, or earlier.
  virtual void wait_for_write(std::span<const std::uint8_t> bytes, const char* what) = 0;
  /// The same for any of several bytes. It returns by the time now_ns() is `deadline_ns`.
  virtual void wait_for_any_write(std::span<const std::uint8_t* const> bytes,
                                  std::uint64_t deadline_ns, const char* what) = 0;

  virtual InterruptMessage interrupt_message(std::uint32_t vector) = 0;
  /// How many interrupts the vector has delivered.
  [[nodiscard]] virtual std::uint64_t interrupts(std::uint32_t vector) const = 0;
  /// Sleeps until that count is above `seen`.
  virtual void wait_for_interrupt(std::uint32_t vector, std::uint64_t seen, const char* what) = 0;

  /// One recursive mutex, for the driver's control path.
  virtual void lock() = 0;
  virtual void unlock() = 0;

  /// Fires for each request that post_send() accepts: the QP, the WQE's index, and now_ns() at the
  /// start of the call.
  sim::Probe<std::uint32_t, std::uint16_t, std::uint64_t> on_post;
  /// Fires with the QP and the WQE's index when a request's completion is polled.
  sim::Probe<std::uint32_t, std::uint16_t> on_poll;
};

/// DMA memory that is freed with its owner.
class DmaMemory : public Buffer {
 public:
  DmaMemory(Platform& platform, std::uint64_t size)
      : Buffer(platform.allocate_dma(size)), platform_(platform) {}
  ~DmaMemory() { platform_.free_dma(*this); }
  DmaMemory(const DmaMemory&) = delete;
  DmaMemory& operator=(const DmaMemory&) = delete;

 private:
  Platform& platform_;
};

}  // namespace rnicsim::testbench
