#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "testbench/host/guest.h"

namespace rnicsim::testbench {

/// A host's use of its NIC's VFs. The first use of any enables them all; the first use of each
/// gives it the address, quotas and rate of the host's settings. For threads only.
class Hypervisor {
 public:
  Hypervisor(Host& host, MemoryPort& memory_port) : host_(host), memory_port_(memory_port) {}

  Platform& platform(std::uint16_t vf) { return *open(vf, host_.shared_device(0)).guest; }
  /// Under a DriverWatch it waits for one that works. If a VF's has failed, so has the device.
  const std::shared_ptr<Device>& driver(std::uint16_t vf);
  void reset(std::uint16_t vf);
  /// The device has failed, and its VFs with it.
  void abandon(const std::string& cause);

 private:
  struct Tenant {
    std::unique_ptr<Guest> guest;
    std::shared_ptr<Device> driver;
    bool set_up = false;
  };

  Tenant& open(std::uint16_t vf, const std::shared_ptr<Device>& pf);
  void enable(const std::shared_ptr<Device>& pf);
  void set_up(std::uint16_t vf, Device& pf) const;
  const std::shared_ptr<Device>& load(std::uint16_t vf, const std::shared_ptr<Device>& pf);

  Host& host_;
  MemoryPort& memory_port_;
  std::shared_ptr<Device> pf_;  // the driver that enabled the VFs
  VfLayout layout_;
  std::vector<Tenant> tenants_;  // from VF 1
};

}  // namespace rnicsim::testbench
