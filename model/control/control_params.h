#pragma once

#include <cstdint>
#include <string>

#include "model/sim/params.h"

namespace rnicsim {

struct ControlParams {
  std::uint32_t event_cycles = 20;
  std::uint32_t access_cycles = 2;
  /// An image for the management core, by name or path. Empty: the compiled-in firmware.
  std::string firmware;
  bool mistakes_fail = true;

  void declare(sim::ParamSet& params);
};

}  // namespace rnicsim
