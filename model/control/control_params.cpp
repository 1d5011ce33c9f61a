#include "model/control/control_params.h"

#include "model/sim/error.h"

namespace rnicsim {
namespace {

constexpr const char* kBuiltIn = "builtin";

}  // namespace

void ControlParams::declare(sim::ParamSet& params) {
  params.integer("nic.control.event_cycles", event_cycles, {1, 100000}, "cycles",
                 "firmware time for each run of its event handler, besides register accesses");
  params.integer("nic.control.access_cycles", access_cycles, {1, 1000}, "cycles",
                 "firmware time for each register access");
  params.add({.key = "nic.firmware",
              .range = "builtin, reference, FILE",
              .meaning = "the firmware compiled into the model, or an ELF for the RISC-V core",
              .get = [this] { return sim::Param::Value(firmware.empty() ? kBuiltIn : firmware); },
              .set =
                  [this](std::string_view text) {
                    if (text.empty()) throw sim::InputError("the name is empty");
                    firmware = sim::lower_case(text) == kBuiltIn ? "" : text;
                  },
              .keeps_case = true});
  params.flag("nic.control.mistakes_fail", mistakes_fail,
              "a mistake of the firmware on the RISC-V core fails the run, once that has ended");
}

}  // namespace rnicsim
