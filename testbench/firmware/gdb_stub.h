#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/management_core.h"
#include "testbench/firmware/gdb_connection.h"
#include "testbench/firmware/monitor.h"

namespace rnicsim::testbench {

/// Lets gdb control a core. A halt blocks the simulation's one thread, so all of simulated time
/// stands still, and a run has the same result with and without it.
class GdbStub final : private core::HartObserver {
 public:
  /// Listens at once. The core must not run once this has gone. Throws sim::InputError.
  GdbStub(core::ManagementCore& core, Monitor monitor, std::uint16_t port,
          std::function<bool()> give_up);

  [[nodiscard]] std::uint16_t port() const { return connection_.port(); }
  /// Waits for gdb, which finds the core halted before its first instruction.
  void wait_for_debugger() { connection_.wait_for_debugger(); }
  /// Call it often, so that Ctrl-C reaches a core that sleeps.
  void poll();
  /// Tells gdb that the run has ended. If that is with an `error`, gdb first gets a last look.
  void finish(const std::string& error);

 private:
  struct Watchpoint {
    std::uint32_t type = 0;  // as in the Z packet
    std::uint32_t address = 0;
    std::uint32_t bytes = 0;

    bool operator==(const Watchpoint&) const = default;
  };

  void before_instruction() override;
  [[nodiscard]] std::optional<std::string> watchpoint_hit() const;
  void print(const std::string& text);
  void last_halt(const std::string& message);
  /// Serves gdb until it lets the core go on. `reason` is a stop reply.
  void halt(const std::string& reason);
  std::string answer(std::string_view packet);
  std::string change_stop_point(std::string_view packet);

  core::ManagementCore& core_;
  Monitor monitor_;
  GdbConnection connection_;
  std::set<std::uint32_t> breakpoints_;
  std::vector<Watchpoint> watchpoints_;
  bool halt_next_ = true;
  bool ended_ = false;
  bool running_ = false;  // gdb waits for a stop reply
};

}  // namespace rnicsim::testbench
