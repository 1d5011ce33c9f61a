// The buses of an instance, and the register writes of its set-up.
#include <fmt/core.h>

#include <algorithm>

#include "rtl-bridge/binding/expression.h"
#include "rtl-bridge/pins/axi_writer.h"
#include "rtl-bridge/pins/instance.h"

namespace rnicsim::rtl {
namespace {

/// A register has 32 bits, or 64 if its value needs them.
std::vector<std::uint8_t> register_value(const std::string& text) {
  std::vector<std::uint8_t> bytes = parse_constant(text, 64);
  if (text.starts_with('-') || parse_number(text) <= UINT32_MAX) bytes.resize(4);
  return bytes;
}

}  // namespace

void Instance::find_buses() {
  buses_.reserve(binding_.buses.size());
  for (const BusBinding& binding : binding_.buses) {
    const BusPins& bus = buses_.emplace_back(bank_, binding);
    const auto competes = [&bus](const BusPins& other) {
      const auto takes = [](const BusPins& one) {
        const bool axi = one.binding().type != BusBinding::Type::kTlp;
        return one.binding().use != BusBinding::Use::kRegisters && (axi || !one.master());
      };
      return takes(bus) && takes(other);
    };
    if (std::ranges::count_if(buses_, competes) > 1) {
      binding.section.refuse("another bus already brings the design the same traffic");
    }
  }
}

void Instance::find_writes(Step& step) const {
  const Entry& name = step.binding->bus;
  const auto fits = [&name](const BusPins& bus) {
    return bus.binding().type != BusBinding::Type::kTlp && !bus.master() &&
           (name.text.empty() || bus.binding().name == sim::lower_case(name.text));
  };
  for (const Assignment& write : step.binding->writes) {
    if (std::ranges::count_if(buses_, fits) != 1) {
      (name.text.empty() ? write : name)
          .refuse(
              "a write needs one AXI bus of which the design is the slave; bus = \"NAME\" "
              "chooses among several");
    }
    const BusPins& bus = *std::ranges::find_if(buses_, fits);
    const std::uint64_t address = bus.binding().base + write.read(parse_number, write.spelled);
    if (const std::uint32_t bits = bus["awaddr"].bits; bits < 64 && address >> bits != 0) {
      write.refuse(fmt::format("awaddr has only {} bits", bits));
    }
    step.writes.push_back({&bus, address, write.read(register_value, write.text), &write});
  }
}

void Instance::run(const RegisterWrite& write, sim::Cycle cycle) {
  const Place place{subject_, write.bus->binding().name};
  const std::string what =
      fmt::format("the write of {} at {}", write.binding->spelled, write.binding->place);
  AxiWriter writer(*write.bus, place);
  writer.start(write.address, write.value);
  for (std::uint32_t waited = 0; writer.busy() || writer.responses_owed() != 0; ++waited) {
    if (waited == binding_.hang_cycles) {
      fail(place, cycle, writer.busy() ? "ready" : "bvalid", "1, for " + what,
           fmt::format("0 for {} cycles", waited));
    }
    writer.drive({});
    settle(all_clocks_, cycle);
    writer.sample(cycle);
    rise(all_clocks_, cycle);
  }
  if (writer.error() != 0) fail(place, cycle, "bresp", "OKAY, for " + what, hex(writer.error()));
}

}  // namespace rnicsim::rtl
