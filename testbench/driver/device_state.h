#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "testbench/driver/device.h"
#include "testbench/driver/event_queue.h"

namespace rnicsim::testbench {

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw DriverError(std::errc::invalid_argument, otherwise);
}

/// Of a power of two.
inline std::uint8_t log2_of(std::uint64_t power) {
  return static_cast<std::uint8_t>(std::countr_zero(power));
}

struct Device::State {
  /// A memory region's pinned pages, and the list of them that the NIC reads.
  class PageList {
   public:
    PageList(Platform& platform, const PinnedPages& pages);
    ~PageList() { platform_.unpin(handle_); }
    PageList(const PageList&) = delete;
    PageList& operator=(const PageList&) = delete;

    [[nodiscard]] std::uint64_t address() const { return list_.address; }

   private:
    Platform& platform_;
    std::uint64_t handle_;
    DmaMemory list_;
  };

  struct Region {
    std::uint32_t max_pages = 0;  ///< of a fast region; 0 for a plain one
    std::unique_ptr<PageList> pages;
  };

  State(Platform& machine, const DriverParams& params, const PortAddress& port);

  void lend_context_memory(const DriverParams& params);
  void set_address(const DriverParams& params);
  void set_source(std::uint8_t index, const std::optional<SourceAddress>& source);
  void open_eq(std::uint32_t vector);
  void serve_completion_eq(std::uint32_t vector);
  /// The vector of an EQ with room for one more CQ, from the one that `wanted` stands for.
  std::uint32_t choose_completion_eq(std::uint32_t wanted);

  Platform& platform;
  PortAddress address;
  PciFunction function;
  CommandQueue commands;
  rnic_capabilities_out capabilities;
  QueueContext context;
  std::uint32_t uar = 0;
  std::unique_ptr<DmaMemory> context_memory;
  std::vector<std::unique_ptr<EventQueue>> eqs;  // by vector; 0 has the asynchronous events
  std::deque<AsyncEvent> async_events;
  std::vector<std::optional<SourceAddress>> addresses;
  std::map<std::uint32_t, Region> regions;  // by key, without its variant
  std::vector<std::unique_ptr<Cq>> cqs;     // by number, as are the next
  std::vector<std::unique_ptr<Srq>> srqs;
  std::vector<std::unique_ptr<Qp>> qps;
};

}  // namespace rnicsim::testbench
