// What only the PF's driver can do: make VFs, and set their addresses, quotas and rates.
#include <algorithm>
#include <mutex>

#include "testbench/driver/device_state.h"

namespace rnicsim::testbench {

VfLayout Device::enable_vfs() {
  const std::lock_guard<Platform> guard(state_->platform);
  return state_->function.enable_vfs();
}

void Device::disable_vfs() {
  const std::lock_guard<Platform> guard(state_->platform);
  state_->function.disable_vfs();
}

void Device::set_vf(std::uint16_t vf, const VfConfig& config) {
  rnic_set_vf_in input{RNIC_OP_SET_VF, vf, config.qps, config.cqs, config.keys, config.srqs};
  std::ranges::copy(config.mac, input.mac);
  state_->commands.run("set_vf", input);
}

void Device::set_vf_rate(std::uint16_t vf, std::uint32_t mbps, std::uint32_t burst_bytes) {
  state_->commands.run("set_vf_rate",
                       rnic_set_vf_rate_in{RNIC_OP_SET_VF_RATE, vf, mbps, burst_bytes});
}

}  // namespace rnicsim::testbench
