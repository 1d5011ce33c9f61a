#include "testbench/host/hypervisor.h"

#include <fmt/core.h>

#include <mutex>

#include "model/sim/error.h"
#include "pcie/sriov.h"
#include "rnic_registers.h"

namespace rnicsim::testbench {
namespace {

/// The specification allows a function this long for its reset.
constexpr std::uint64_t kResetNs = 100'000'000;
constexpr std::uint64_t kResetPollNs = 2000;
constexpr unsigned kMostLoads = 16;

/// As opposed to a refusal by a device that works.
bool is_failure(const DriverError& error) {
  return error.code() == std::errc::io_error || error.code() == std::errc::timed_out ||
         error.code() == std::errc::no_such_device;
}

}  // namespace

Hypervisor::Tenant& Hypervisor::open(std::uint16_t vf, const std::shared_ptr<Device>& pf) {
  const auto exists = [&] { return vf != 0 && vf <= tenants_.size(); };
  if (pf == pf_ && exists() && tenants_[vf - 1].set_up) return tenants_[vf - 1];
  const std::lock_guard<Platform> guard(host_.platform());
  if (!pf->failure().empty()) throw DriverError(std::errc::io_error, pf->failure());
  if (pf != pf_) enable(pf);
  if (!exists()) {
    throw DriverError(std::errc::invalid_argument,
                      fmt::format("there is no VF {}: pcie.vfs is {}", vf, tenants_.size()));
  }
  Tenant& tenant = tenants_[vf - 1];
  if (!tenant.set_up) set_up(vf, *pf);
  if (!tenant.guest) tenant.guest = std::make_unique<Guest>(host_, memory_port_, layout_, vf);
  tenant.set_up = true;
  return tenant;
}

// Each of the PF's drivers puts the BARs in the same place, so the guests last.
void Hypervisor::enable(const std::shared_ptr<Device>& pf) {
  const VfLayout layout = pf->enable_vfs();
  if (tenants_.empty()) {
    layout_ = layout;
    tenants_.resize(layout.count);
  }
  for (Tenant& tenant : tenants_) {
    tenant.set_up = false;
    tenant.driver.reset();
  }
  pf_ = pf;
}

void Hypervisor::set_up(std::uint16_t vf, Device& pf) const {
  const VfParams& params = host_.params().vfs;
  pf.set_vf(vf, {host_.address(vf).mac, params.qps.of(vf), params.cqs.of(vf), params.mrs.of(vf),
                 params.srqs.of(vf)});
  pf.set_vf_rate(vf, params.mbps.of(vf), params.burst_bytes);
}

const std::shared_ptr<Device>& Hypervisor::load(std::uint16_t vf,
                                                const std::shared_ptr<Device>& pf) {
  Tenant& tenant = open(vf, pf);
  if (tenant.driver) return tenant.driver;
  const std::lock_guard<Platform> guard(*tenant.guest);
  if (!tenant.driver && pf->failure().empty()) {
    DriverParams params = host_.params().driver;
    params.commands_time_out = params.commands_time_out || host_.watch() != nullptr;
    auto driver = std::make_shared<Device>(*tenant.guest, params, host_.address(vf));
    if (pf == pf_) tenant.driver = std::move(driver);
  }
  if (!pf->failure().empty()) throw DriverError(std::errc::io_error, pf->failure());
  return tenant.driver;
}

const std::shared_ptr<Device>& Hypervisor::driver(std::uint16_t vf) {
  for (unsigned loads = 1;; ++loads) {
    const std::shared_ptr<Device> pf = host_.shared_device(0);
    std::string failure;
    try {
      const std::shared_ptr<Device>& loaded = load(vf, pf);
      if (host_.watch() == nullptr || loaded->failure().empty()) return loaded;
      failure = loaded->failure();
    } catch (const DriverError& error) {
      if (host_.watch() == nullptr || (!is_failure(error) && pf->failure().empty())) throw;
      failure = error.what();
    }
    if (loads == kMostLoads) {
      throw sim::CheckFailure(fmt::format("{}: VF {} has not come up after {} resets: {}",
                                          host_.name(), vf, loads - 1, failure));
    }
    if (pf->failure().empty()) pf->abandon(fmt::format("VF {}: {}", vf, failure));
  }
}

void Hypervisor::abandon(const std::string& cause) {
  for (const Tenant& tenant : tenants_) {
    if (tenant.driver) tenant.driver->abandon(cause);
  }
}

void Hypervisor::reset(std::uint16_t vf) {
  Tenant& tenant = open(vf, host_.shared_device(0));
  Platform& machine = host_.platform();
  tenant.guest->config_write(pcie::kExpressCapability + pcie::kExpressDeviceControl,
                             pcie::kDeviceControlReset);
  const std::uint64_t deadline = machine.now_ns() + kResetNs;
  const std::uint64_t status = layout_.registers.of(vf) + RNIC_INIT_STATUS;
  while ((machine.mmio_read(status) & RNIC_INIT_STATUS_INITIALIZING) != 0) {
    if (machine.now_ns() > deadline) {
      throw DriverError(std::errc::timed_out, fmt::format("VF {} was not reset within 100 ms", vf));
    }
    machine.sleep_ns(kResetPollNs);
  }
  tenant.driver.reset();
}

}  // namespace rnicsim::testbench
