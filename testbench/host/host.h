#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tlm>
#include <vector>

#include "model/sim/block.h"
#include "pcie/direct_memory.h"
#include "testbench/driver/device.h"
#include "testbench/host/host_params.h"
#include "testbench/host/memory.h"
#include "testbench/host/thread.h"

namespace rnicsim::testbench {

class DriverWatch;

namespace detail {
/// A base of Host, because a block needs its clock before its members exist.
struct HostClock {
  sim::Clock nanoseconds;
};
}  // namespace detail

/// A computer with one NIC: memory, CPU cores, interrupts, and threads that run blocking code.
///
///     Host host("host0", wheel, params, 0, nic.pcie().cpu_socket, nic.pcie().memory_socket);
///     host.spawn("main", [&] {
///       Device& device = host.device();
///       const Mr mr = device.reg_mr(device.alloc_pd(), host.memory().allocate(4096));
///     });
///     wheel.run_until(sim::kSecond);
class Host final : private detail::HostClock, public sim::Block {
 public:
  /// `index` gives the host its addresses.
  Host(const sc_core::sc_module_name& name, sim::Wheel& wheel, const HostParams& params,
       std::uint32_t index, tlm::tlm_target_socket<>& cpu_socket,
       tlm::tlm_initiator_socket<>& memory_socket,
       std::unique_ptr<MemoryBacking> backing = private_backing());
  /// Unwinds the threads that have not finished.
  ~Host() override;

  [[nodiscard]] const HostParams& params() const;
  [[nodiscard]] const PortAddress& address() const;
  /// Of a function of its NIC: 0 is the PF, and n is VF n.
  [[nodiscard]] PortAddress address(std::uint16_t function) const;
  Memory& memory();
  pcie::DirectMemory& direct_memory();
  /// For other hosts' threads, before they look at what has arrived here.
  void catch_up_dma();
  Platform& platform();

  /// Starts a thread on core number `core` modulo host.cores. What `body` throws comes out of the
  /// wheel. Until it returns, the thread appears in stall reports.
  Thread& spawn(std::string name, std::function<void()> body, std::uint32_t core = 0);
  /// Deals the cores out in turn.
  std::uint32_t next_core();
  [[nodiscard]] const std::vector<Core>& cores() const;
  /// Whether every thread has returned.
  [[nodiscard]] bool finished() const;

  /// Before the first cycle: from now on, a DriverWatch loads the driver and looks after the NIC.
  void watch_driver();
  /// Null without that.
  [[nodiscard]] DriverWatch* watch() const;

  // For threads only.

  /// The one that is running.
  Thread& thread();
  /// The NIC's driver, which the first call loads.
  Device& device();
  /// The same for any function. The first use of a VF enables it, and gives it its address, quotas
  /// and rate. Throws DriverError if the NIC has no such function.
  Device& device(std::uint16_t function);
  /// The same driver, which lasts while it is held, even if a DriverWatch gives it up.
  std::shared_ptr<Device> shared_device(std::uint16_t function);
  /// What that driver runs on.
  Platform& platform(std::uint16_t function);
  /// A function-level reset of a VF, at any time. When it returns, the VF's driver and its queues
  /// are gone, so no thread may still be using them. The next device() loads a new one.
  void reset_vf(std::uint16_t vf);

 private:
  class Machine;

  void report(sim::Report& report) const override;

  std::unique_ptr<Machine> machine_;
};

}  // namespace rnicsim::testbench
