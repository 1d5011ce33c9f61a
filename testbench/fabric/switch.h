#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "testbench/fabric/directory.h"
#include "testbench/fabric/routes.h"
#include "testbench/fabric/switch_port.h"

namespace rnicsim::testbench {

/// What the switches of a fabric share.
struct SwitchContext {
  const SwitchParams& params;
  const Topology& topology;
  const Routes& routes;
  const Directory& directory;
  SwitchCounters& totals;
  std::function<void(std::uint32_t edge, bool up)> on_carrier;
  /// Another switch has paused a port.
  std::function<void()> on_trunk_paused;
};

/// A store-and-forward, output-queued switch with a shared buffer. See docs/blocks/switch.md.
class Switch final : public sim::Block {
 public:
  /// After the carriers of links, and before their late frames and the fabric's own process.
  static constexpr sim::Phase kPhase = sim::Phase::kReceive;

  /// `clock` counts nanoseconds. The ports are those of `node`, in the topology's order.
  Switch(const sc_core::sc_module_name& name, sim::Clock& clock, const SwitchContext& context,
         std::uint32_t node);

  [[nodiscard]] const SwitchContext& context() const { return context_; }
  [[nodiscard]] const SwitchParams& params() const { return context_.params; }
  [[nodiscard]] std::uint32_t node() const { return node_; }
  [[nodiscard]] std::deque<SwitchPort>& ports() { return ports_; }
  [[nodiscard]] const std::deque<SwitchPort>& ports() const { return ports_; }
  [[nodiscard]] const SharedBuffer& buffer() const { return buffer_; }

 private:
  friend class SwitchPort;

  struct Arrival {
    sim::Cycle due = 0;
    std::uint64_t lot = 0;  // drawn for the port and the cycle

    SwitchPort* port = nullptr;
    sim::Slice bytes;
    bool sound = false;
    bool fcs_implied = false;
  };
  struct Flowlet {
    sim::Cycle expires = 0;
    std::uint32_t port = 0;
  };

  Switch(const sc_core::sc_module_name& name, sim::Clock& clock, const SwitchContext& context,
         std::uint32_t node, const BufferPlan& plan);

  void expect(SwitchPort& port, Frame&& frame);
  void step() override;
  void accept(SwitchPort& from, Frame&& frame);
  /// False if the frame is not for the hosts on this switch.
  bool bridge(SwitchPort& from, Frame& frame);
  /// Null unless it is the address of a host on this switch.
  SwitchPort* port_of(const protocol::MacAddress& address);
  void route(SwitchPort& from, Frame&& frame);
  std::uint32_t choose(std::span<const std::uint32_t> ports, std::uint64_t flow);
  std::uint32_t least_loaded(std::span<const std::uint32_t> ports);
  void admit(SwitchPort& from, SwitchPort& to, Frame&& frame, bool routed);
  bool admit_trimmed(SwitchPort& to, const Frame& whole, bool routed);
  void report(sim::Report& report) const override;

  const SwitchContext& context_;
  std::uint32_t node_;
  protocol::MacAddress address_;
  SharedBuffer buffer_;
  sim::Probability pmax_;
  std::uint64_t salt_ = random("hash").next();
  sim::Random paths_ = random("paths");
  sim::Ring<Arrival> arrivals_;  // by `due`, then `lot`
  std::vector<Flowlet> flowlets_;
  std::deque<SwitchPort> ports_;
  sim::Counter peak_{*this, "peak_pool_bytes", "most of the shared pool that was in use"};
};

}  // namespace rnicsim::testbench
