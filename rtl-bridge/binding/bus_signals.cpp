#include "rtl-bridge/binding/bus_signals.h"

#include <algorithm>

#include "rtl-bridge/binding/port_names.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using Signals = std::vector<BusSignal>;

void add_address_channel(Signals& signals, const std::string& channel, bool bursts) {
  const std::string valid = channel + "valid";
  signals.push_back({valid, true, 1});
  signals.push_back({channel + "ready", false, 1, valid});
  signals.push_back({channel + "addr", true, 0, valid});
  signals.push_back({channel + "prot"});
  if (!bursts) return;
  signals.push_back({channel + "len", true, 0, valid});
  signals.push_back({channel + "size", true, 3});
  signals.push_back({channel + "burst", true, 2});
  for (const char* name : {"id", "lock", "cache", "qos", "region", "user"}) {
    signals.push_back({channel + name});
  }
}

Signals axi_signals(bool bursts) {
  Signals signals;
  add_address_channel(signals, "aw", bursts);
  add_address_channel(signals, "ar", bursts);
  signals.insert(signals.end(), {{"wvalid", true, 1, "awvalid"},
                                 {"wready", false, 1, "awvalid"},
                                 {"wdata", true, 0, "awvalid"},
                                 {"wstrb"},
                                 {"bvalid", false, 1, "awvalid"},
                                 {"bready", true, 1},
                                 {"bresp", false, 2},
                                 {"rvalid", false, 1, "arvalid"},
                                 {"rready", true, 1},
                                 {"rdata", false, 0, "arvalid"},
                                 {"rresp", false, 2}});
  if (bursts) {
    signals.insert(signals.end(), {{"wlast", true, 1},
                                   {"wuser"},
                                   {"bid", false},
                                   {"buser", false},
                                   {"rlast", false, 1},
                                   {"rid", false},
                                   {"ruser", false}});
  }
  return signals;
}

}  // namespace

bool BusSignal::names(const std::string& port, const std::string& prefix) const {
  const auto is = [&](const std::string& each) {
    return plain(port) == prefix + each || bare_name(port) == prefix + each;
  };
  return is(name) || std::ranges::any_of(aliases, is);
}

Signals signals_of(BusBinding::Type type) {
  if (type != BusBinding::Type::kTlp) return axi_signals(type == BusBinding::Type::kAxi);
  return {{"valid", true, 1, "", {"tvalid"}},         {"ready", false, 1, "", {"tready"}},
          {"data", true, 0, "", {"tdata"}},           {"hdr", true, 0, "", {"header"}},
          {"keep", true, 0, "", {"tkeep", "strb"}},   {"first", true, 1, "", {"sop"}},
          {"last", true, 1, "data", {"tlast", "eop"}}};
}

}  // namespace rnicsim::rtl
