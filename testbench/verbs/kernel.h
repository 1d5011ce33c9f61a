#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "testbench/net/connection_manager.h"
#include "testbench/verbs/objects.h"

namespace rnicsim::testbench {
class Thread;
}

namespace rnicsim::verbs {

struct CmId;

/// The hosts of a run.
struct Cluster {
  std::vector<testbench::Host*> hosts;
  std::vector<std::unique_ptr<Kernel>> kernels;  ///< null until a program of that host calls
  std::uint32_t link_gbps = 0;
  /// Hosts draw ephemeral ports from one sequence, so that one at a loopback address names its
  /// host.
  std::uint16_t last_port = 0;
};

/// What the processes of one host share: the driver, the network services, and the threads that
/// turn interrupts into events. They start when a program first needs the device.
class Kernel {
 public:
  Kernel(Cluster& cluster, testbench::Host& host);
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const testbench::PortAddress& address() const;
  /// RoCE has no LIDs, but qperf and others know no other address. Host N has LID N + 1.
  [[nodiscard]] std::uint16_t lid() const;
  testbench::Platform& platform() { return platform_; }
  /// No two processes of a host have the same, so a forked child cannot mistake its parent's.
  Handle new_handle() { return ++last_handle_; }

  testbench::Device& device();
  testbench::DeviceLimits limits();
  testbench::net::ConnectionManager& manager();
  /// After a step of the manager's, which may have started a timer.
  void check_timers();
  /// Refuses with ETIMEDOUT if nobody has the address.
  testbench::PortAddress resolve(const Gid& destination, std::uint8_t source_index = 0);
  testbench::AhAttributes path_of(const ibv_ah_attr& attributes);

  /// Its next event goes to its channel.
  void arm(Cq& cq, bool solicited_only);
  void forget(const Cq& cq, std::uint32_t number, std::uint32_t vector);

  // Who is told of asynchronous events, by the NIC's numbers.
  std::map<Handle, Context*> contexts;
  std::map<std::uint32_t, Object*> qps;
  std::map<std::uint32_t, Object*> srqs;
  std::map<std::uint32_t, Object*> cqs;

  std::multimap<std::uint64_t, CmId*> ports;  ///< by service ID

 private:
  void start();
  testbench::Thread& spawn(const char* name, std::function<void()> body);
  void serve_interrupts(std::uint32_t vector);
  void serve_async_events();
  void serve_timers();

  Cluster& cluster_;
  testbench::Host& host_;
  testbench::Platform& platform_;
  Handle last_handle_ = 0;
  testbench::Device* device_ = nullptr;
  std::unique_ptr<testbench::net::EthernetService> ethernet_;
  std::unique_ptr<testbench::net::ConnectionManager> manager_;
  std::map<std::uint32_t, std::map<std::uint32_t, Cq*>> armed_;  // by vector and number
  std::vector<testbench::Thread*> threads_;
  testbench::Thread* timer_ = nullptr;
};

}  // namespace rnicsim::verbs
