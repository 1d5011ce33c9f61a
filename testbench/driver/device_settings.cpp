// The port's PFC, ETS and DCQCN settings.
#include "testbench/driver/device_state.h"

namespace rnicsim::testbench {

rnic_pfc_settings Device::query_pfc() {
  const rnic_object_in input{RNIC_OP_QUERY_PFC, 0};
  return state_->commands.query<rnic_pfc_out>("query_pfc", input).settings;
}

void Device::set_pfc(const rnic_pfc_settings& settings) {
  state_->commands.run("set_pfc", rnic_set_pfc_in{RNIC_OP_SET_PFC, settings});
}

rnic_ets_settings Device::query_ets() {
  const rnic_object_in input{RNIC_OP_QUERY_ETS, 0};
  return state_->commands.query<rnic_ets_out>("query_ets", input).settings;
}

void Device::set_ets(const rnic_ets_settings& settings) {
  state_->commands.run("set_ets", rnic_set_ets_in{RNIC_OP_SET_ETS, settings});
}

rnic_dcqcn_settings Device::query_dcqcn() {
  const rnic_object_in input{RNIC_OP_QUERY_DCQCN, 0};
  return state_->commands.query<rnic_dcqcn_out>("query_dcqcn", input).settings;
}

void Device::set_dcqcn(const rnic_dcqcn_settings& settings) {
  state_->commands.run("set_dcqcn", rnic_set_dcqcn_in{RNIC_OP_SET_DCQCN, settings});
}

}  // namespace rnicsim::testbench
