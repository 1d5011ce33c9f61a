#include "testbench/analysis/load_meter.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include "model/sim/report.h"
#include "testbench/fabric/fabric.h"

namespace rnicsim::analysis {
namespace {

using Kind = Load::Kind;

constexpr sim::Time kShortestGap = 20 * sim::kNanosecond;

template <class T>
double real(T value) {
  return static_cast<double>(value);
}

/// `bytes` include the FCS.
double wire_ps(std::uint64_t bytes, std::uint64_t frames, std::uint32_t gbps) {
  return real(bytes + frames * (protocol::kWireOverheadBytes - protocol::kFcsBytes)) * 8000 / gbps;
}

/// What a line of a stall report waits for; empty if it says something else.
std::string cause_in(const std::string& line) {
  constexpr std::string_view kLead = " waits for ";
  const std::size_t at = line.find(kLead);
  return at == std::string::npos ? "" : line.substr(at + kLead.size());
}

template <class Engines>
auto look_at(const Engines& engines) {
  return [&engines](auto& gauge, double weight) {
    for (const auto& engine : engines) {
      if (!engine.busy()) continue;
      sim::Report report;
      engine.report(report);
      gauge.sampled_busy += weight;
      // An engine is not woken before it has the context of the QP that it was given.
      gauge.waits[report.lines().empty() ? "a QP context" : cause_in(report.lines().front())] +=
          weight;
    }
  };
}

auto look_at_channels(const sim::Block& dma) {
  return [&dma](auto& gauge, double weight) {
    sim::Report report;
    dma.inspect(report);
    std::set<std::string> causes;
    for (const std::string& line : report.lines()) {
      const std::string cause = cause_in(line);
      if (!cause.empty()) causes.insert(cause.substr(0, cause.find(" on channel ")));
    }
    if (!causes.empty()) gauge.sampled_busy += weight;
    causes.erase("its turn");
    for (const std::string& cause : causes) gauge.waits[cause] += weight;
  };
}

/// The time that the frames of a probe take on the core's datapath.
std::function<double()> datapath_ps(sim::Probe<const Frame&>& frames, const NicParams& params) {
  const auto beats = std::make_shared<std::uint64_t>();
  frames.listen([beats, width = params.width_bits / 8](const Frame& frame) {
    *beats += sim::ceil_div<std::uint64_t>(frame.without_fcs().size(), width);
  });
  return [beats, mhz = params.core_mhz] { return real(*beats) * 1e6 / mhz; };
}

}  // namespace

LoadMeter::LoadMeter(const testbench::System& system, const std::vector<NicParts>& nics)
    : resolution_(std::max<std::uint64_t>(2048 / nics.size(), 32)) {
  for (std::uint32_t host = 0; host < nics.size(); ++host) {
    const NicParts& parts = nics[host];
    add_links(parts);
    add_engines(host, parts);
    add_caches(parts);
    const std::vector<testbench::Core>& cores = parts.host->cores();
    for (std::size_t core = 0; core < cores.size(); ++core) {
      add(parts.host->name() + (".core" + std::to_string(core)), Kind::kCore).busy.read =
          [&one = cores[core]] { return real(one.busy_ns * sim::kNanosecond); };
    }
  }
  if (system.fabric() != nullptr) add_ports(*system.fabric());
}

LoadMeter::Gauge& LoadMeter::add(std::string name, Kind kind) {
  Gauge& gauge = gauges_.emplace_back();
  gauge.name = std::move(name);
  gauge.kind = kind;
  return gauge;
}

void LoadMeter::add_links(const NicParts& parts) {
  const std::string nic = parts.nic->name();
  Mac& mac = parts.nic->mac();
  Gauge& wire = add(nic + ".wire", Kind::kLink);
  wire.busy.read = [&mac] {
    return wire_ps(count_of(mac, "tx_bytes"), count_of(mac, "tx_frames"), mac.params().gbps);
  };
  wire.paused.read = [&parts] { return real(parts.paused_time()); };
  add(nic + ".datapath.out", Kind::kLink).busy.read = datapath_ps(mac.on_transmit, parts.params);
  add(nic + ".datapath.in", Kind::kLink).busy.read = datapath_ps(mac.on_receive, parts.params);
  for (const bool upstream : {true, false}) {
    const PcieMeter& lanes = lanes_.emplace_back(parts, upstream);
    add(nic + (upstream ? ".pcie.up" : ".pcie.down"), Kind::kLink).busy.read = [&lanes] {
      return lanes.busy_ps();
    };
  }
  add(nic + ".pcie.dma", Kind::kDma).look = look_at_channels(*parts.dma);
  Gauge& limiter = add(nic + ".rate_limiter", Kind::kLimiter);
  limiter.part.read = [&parts] { return real(count_of(*parts.dcqcn, "rp_limited_packets")); };
  limiter.whole.read = [&mac] { return real(count_of(mac, "tx_frames")); };
}

void LoadMeter::add_engines(std::uint32_t host, const NicParts& parts) {
  const std::string nic = parts.nic->name();
  Gauge& send = add(nic + ".send_engines", Kind::kSend);
  send.look = look_at(parts.transmitter->engines());
  send.engines = parts.params.transmit.engines + 1;
  Gauge& receive = add(nic + ".receive_engines", Kind::kReceive);
  receive.look = look_at(parts.receiver->engines());
  receive.engines = parts.params.receive.engines;
  send.host = receive.host = host;
}

void LoadMeter::add_caches(const NicParts& parts) {
  for (ContextCache* cache : parts.caches) {
    Gauge& gauge = add(cache->name(), Kind::kCache);
    gauge.part.read = [cache] {
      return real(count_of(*cache, "misses") + count_of(*cache, "merged_misses"));
    };
    gauge.whole.read = [cache, missed = gauge.part.read] {
      return missed() + real(count_of(*cache, "hits"));
    };
    gauge.busy.read = [lookups = gauge.whole.read, mhz = parts.params.core_mhz] {
      return lookups() * 1e6 / mhz;
    };
    gauge.look = [cache](Gauge& self, double weight) {
      if (!cache->core().quiet()) self.waits["host memory"] += weight;
    };
  }
}

void LoadMeter::add_ports(testbench::Fabric& fabric) {
  for (const testbench::Switch& one : fabric.switches()) {
    for (const testbench::SwitchPort& port : one.ports()) {
      Gauge& gauge = add(port.name(), Kind::kLink);
      gauge.busy.read = [&counters = port.counters(),
                         gbps = fabric.topology().cable(port.link()).gbps] {
        return wire_ps(counters.tx_bytes.value(), counters.packet_hops.value(), gbps);
      };
      gauge.paused.read = [&port] { return real(port.paused_time()); };
    }
  }
}

void LoadMeter::begin(sim::Time now) {
  start_ = sampled_ = now;
  due_ = now + kShortestGap;
  for (PcieMeter& lanes : lanes_) lanes.restart();
  for (Gauge& gauge : gauges_) {
    for (Total* total : {&gauge.busy, &gauge.paused, &gauge.part, &gauge.whole}) {
      if (total->read) total->start = total->read();
    }
    gauge.sampled_busy = 0;
    gauge.waits.clear();
  }
}

// The gaps grow with the time so far, so that a long run takes few more samples than a short one.
// They are random, so as not to fall in step with the packets.
sim::Time LoadMeter::sample(sim::Time now) {
  if (now < due_) return due_;
  const double weight = real(now - std::exchange(sampled_, now));
  for (Gauge& gauge : gauges_) {
    if (gauge.look) gauge.look(gauge, weight);
  }
  const sim::Time gap = std::max(kShortestGap, (now - start_) / resolution_);
  return due_ = now + gap / 2 + random_.next() % gap;
}

std::vector<Load> LoadMeter::loads(sim::Time end, const std::vector<std::uint64_t>& qps) const {
  const auto share = [](double part, double whole) {
    return whole > 0 ? std::min(part / whole, 1.0) : 0;
  };
  const double time = real(end - std::min(end, start_));
  std::vector<Load> all;
  for (const Gauge& gauge : gauges_) {
    const double busy = gauge.busy.gain() + gauge.sampled_busy;
    Load load{gauge.name, gauge.kind, share(busy, time * gauge.engines)};
    load.pressure = share(gauge.part.gain(), gauge.whole.gain());
    if (gauge.kind == Kind::kLimiter) load.utilisation = load.pressure;
    if (gauge.kind == Kind::kSend || gauge.kind == Kind::kReceive) {
      load.pressure =
          share(busy, time * real(std::min<std::uint64_t>(gauge.engines, qps[gauge.host])));
    }
    for (const auto& [cause, waited] : gauge.waits) {
      load.stalls.push_back({cause, share(waited, time * gauge.engines)});
    }
    if (const double paused = gauge.paused.gain(); paused > 0) {
      load.stalls.push_back({"the end of a pause", share(paused, time)});
    }
    std::ranges::stable_sort(load.stalls, std::greater<>(), &Stall::share);
    if (load.utilisation > 0 || !load.stalls.empty()) all.push_back(std::move(load));
  }
  std::ranges::stable_sort(all, std::greater<>(), &Load::utilisation);
  return all;
}

}  // namespace rnicsim::analysis
