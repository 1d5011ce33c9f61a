#include "rtl-bridge/pins/bus_pins.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "rtl-bridge/binding/bus_signals.h"
#include "rtl-bridge/binding/expression.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using Use = BusBinding::Use;

constexpr std::uint32_t kMostDataBits = 1024;

PortRef port_for(const PinBank& bank, const BusBinding& bus, const BusSignal& signal) {
  for (const Entry& given : bus.ports) {
    if (plain(given.spelled) == signal.name) return given;
  }
  PortRef found = bus.section;
  for (const PinBank::Port& port : bank.ports()) {
    if (signal.names(port.name, bus.prefix)) found.text = port.name;
  }
  return found;
}

void check_signal_names(const BusBinding& bus, const std::vector<BusSignal>& signals) {
  std::vector<std::string> names;
  names.reserve(signals.size());
  for (const BusSignal& signal : signals) names.push_back(signal.name);
  for (const Entry& given : bus.ports) {
    if (std::ranges::count(names, plain(given.spelled)) != 0) continue;
    given.refuse("no signal of this bus; they are " + listed(names));
  }
}

/// Whether the design drives the signals of a master.
bool is_master(PinBank& bank, const BusBinding& bus, const std::vector<BusSignal>& signals) {
  for (const BusSignal& signal : signals) {
    const PortRef port = port_for(bank, bus, signal);
    if (port.text.empty() || !signal.name.ends_with("valid")) continue;
    bank.share(port, nullptr, 1);
    const auto found =
        std::ranges::find(bank.ports(), Selection::parse(port.text).name, &PinBank::Port::name);
    return (found->kind == SignalKind::kOutput) == signal.from_master;
  }
  bank.refuse(bus.section, fmt::format("there is no port {}{}; correct the prefix", bus.prefix,
                                       signals.front().name));
}

bool is_plain(const Pin& data) { return data.lsb == 0 && !data.inverted; }

}  // namespace

BusPins::BusPins(PinBank& bank, const BusBinding& binding) : binding_(binding) {
  const std::vector<BusSignal> signals = signals_of(binding.type);
  check_signal_names(binding, signals);
  bank.begin_group(binding.name);
  master_ = is_master(bank, binding, signals);
  for (const BusSignal& signal : signals) {
    const bool output = signal.from_master == master_;
    pins_[signal.name] = bank.take(port_for(bank, binding, signal),
                                   output ? SignalKind::kOutput : SignalKind::kInput, signal.bits);
  }
  bank.begin_group("");

  const Refuse refuse = [&](const std::string& cause) { bank.refuse(binding.section, cause); };
  for (const BusSignal& signal : signals) {
    if ((*this)[signal.name] || !(*this)[signal.needed_with]) continue;
    refuse(fmt::format("there is no port {0}{1}; name one with ports.{1}", binding.prefix,
                       signal.name));
  }
  binding.type == BusBinding::Type::kTlp ? check_tlp(refuse) : check_axi(refuse);
}

Pin BusPins::operator[](const std::string& signal) const {
  const auto found = pins_.find(signal);
  return found == pins_.end() ? Pin{} : found->second;
}

void BusPins::check_axi(const Refuse& refuse) const {
  const BusPins& bus = *this;
  const bool to_memory = binding_.use == Use::kHostMemory || binding_.use == Use::kCacheMemory;
  if (master_ != to_memory) {
    refuse(master_ ? "the design is the master of this bus, but must be its slave"
                   : "the design is the slave of this bus; one for the set-up needs registers = "
                     "true");
  }
  if (!bus["awvalid"] && !(master_ && bus["arvalid"])) {
    refuse(fmt::format("there is no port {}awvalid", binding_.prefix));
  }
  for (const char* name : {"wdata", "rdata"}) {
    const Pin data = bus[name];
    if (!data) continue;
    if (!std::has_single_bit(data.bits) || data.bits < 8 || data.bits > kMostDataBits ||
        !is_plain(data)) {
      refuse(fmt::format("{} has {} bits, but must be a plain 8, 16, 32 and so on to 1024", name,
                         data.bits));
    }
  }
  if (bus["wstrb"] && bus["wstrb"].bits * 8 != bus["wdata"].bits) {
    refuse(fmt::format("wstrb has {} bits, but wdata has {} bytes", bus["wstrb"].bits,
                       bus["wdata"].bits / 8));
  }
  for (const char* name : {"awaddr", "araddr", "awid", "arid", "bid", "rid"}) {
    if (bus[name].bits > 64) refuse(fmt::format("{} has more than 64 bits", name));
  }
  for (const char* name : {"awlen", "arlen"}) {
    if (bus[name].bits > 8) refuse(fmt::format("{} has more than 8 bits", name));
  }
}

void BusPins::check_tlp(const Refuse& refuse) const {
  const Pin data = (*this)["data"];
  const Pin header = (*this)["hdr"];
  const Pin keep = (*this)["keep"];
  if (master_ && binding_.use == Use::kDoorbells) refuse("a doorbell unit sends no TLPs");
  if (!data && !(header && master_)) {
    refuse(fmt::format("there is no port {}data; name one with ports.data", binding_.prefix));
  }
  if (data.bits % 32 != 0 || data.bits > kMostDataBits || !is_plain(data)) {
    refuse(fmt::format("data has {} bits, but must be 1 to 32 whole, plain dwords", data.bits));
  }
  const bool only_completions = !master_ && binding_.use == Use::kHostMemory;
  if (header &&
      (!is_plain(header) || (header.bits != 128 && (header.bits != 96 || !only_completions)))) {
    refuse(fmt::format("hdr has {} bits, but must be a plain 128, or 96 for completions",
                       header.bits));
  }
  if (keep && keep.bits * 8 != data.bits && keep.bits * 32 != data.bits) {
    refuse(
        fmt::format("keep has {} bits, but needs one for each byte or dword of data", keep.bits));
  }
  if (!header && binding_.header_order == BusBinding::Order::kMsbFirst) {
    refuse("msb-first is for a header on a port of its own");
  }
}

}  // namespace rnicsim::rtl
