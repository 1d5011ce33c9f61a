#include "testbench/fabric/deadlock.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace rnicsim::testbench {
namespace {

// For a pause to get past the longest frame on the slowest link, and for what it let by to arrive.
constexpr std::uint64_t kSettlingBytes = 32'768;

/// The paused queues of one priority, from which those that may yet move are struck out.
class WaitGraph {
 public:
  WaitGraph(const std::deque<Switch>& switches, unsigned priority)
      : switches_(switches), priority_(priority) {
    for (const Switch& one : switches) {
      for (const SwitchPort& port : one.ports()) {
        if (is_held_by_switch(port)) stuck_.push_back(&port);
      }
    }
    while (strike_out()) {
    }
  }

  /// Each queue that is left waits for another, so a walk among them must come round.
  [[nodiscard]] std::vector<const SwitchPort*> cycle() const {
    if (stuck_.empty()) return {};
    std::vector<const SwitchPort*> walk;
    const SwitchPort* next = stuck_.front();
    while (std::ranges::find(walk, next) == walk.end()) {
      walk.push_back(next);
      next = held_.at(&far_end(*next)).waits_in;
    }
    return {std::ranges::find(walk, next), walk.end()};
  }

 private:
  /// What came in by one port and sits in stuck queues.
  struct Held {
    std::uint64_t bytes = 0;
    const SwitchPort* waits_in = nullptr;
  };

  [[nodiscard]] const SwitchPort& far_end(const SwitchPort& port) const {
    return switches_[port.link().peer - switches_.front().node()].ports()[port.link().peer_port];
  }

  /// And for so long that no earlier resume can still be on the wire.
  [[nodiscard]] bool is_held_by_switch(const SwitchPort& port) const {
    const Switch& owner = port.owner();
    const Topology& topology = owner.context().topology;
    if (((port.paused() >> priority_) & 1U) == 0 || port.queued_bytes(priority_) == 0 ||
        topology.is_host(port.link().peer)) {
      return false;
    }
    const sim::Time since = far_end(port).holding_since(priority_);
    const sim::Time trip =
        topology.cable(port.link()).link.delay() + owner.params().latency_ns * sim::kNanosecond;
    return since != sim::kNever &&
           owner.wheel().now() - since > 2 * trip + port.clock().time_of(kSettlingBytes);
  }

  /// Removes the queues whose peer would resume once all but the stuck ones had drained.
  bool strike_out() {
    held_.clear();
    for (const SwitchPort* port : stuck_) {
      const sim::Ring<SwitchPort::Packet>& packets = port->packets(priority_);
      for (std::size_t i = 0; i < packets.size(); ++i) {
        if (packets[i].charged == nullptr) continue;
        Held& held = held_[packets[i].charged];
        held = {held.bytes + packets[i].bytes.length, port};
      }
    }
    const auto in_pool = [this](const SwitchPort& port, const Held& held) {
      return std::min(held.bytes, port.ingress(priority_).shared);
    };
    std::map<const Switch*, std::uint64_t> pools;
    for (const auto& [port, held] : held_) pools[&port->owner()] += in_pool(*port, held);
    return 0 != std::erase_if(stuck_, [&](const SwitchPort* port) {
             const SwitchPort& peer = far_end(*port);
             const Held& held = held_[&peer];
             return peer.owner().buffer().may_resume(held.bytes,
                                                     pools[&peer.owner()] - in_pool(peer, held));
           });
  }

  const std::deque<Switch>& switches_;
  unsigned priority_;
  std::vector<const SwitchPort*> stuck_;
  std::map<const SwitchPort*, Held> held_;
};

}  // namespace

std::string WaitCycle::text() const {
  std::string lines;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    lines += fmt::format("\n  {} holds {} bytes and waits for {}", ports[i]->name(),
                         ports[i]->queued_bytes(priority), ports[(i + 1) % ports.size()]->name());
  }
  return lines;
}

WaitCycle find_deadlock(const std::deque<Switch>& switches) {
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    WaitCycle found{priority, WaitGraph(switches, priority).cycle()};
    if (!found.ports.empty()) return found;
  }
  return {};
}

}  // namespace rnicsim::testbench
