// What serves a program's calls inside the simulator. The calling side is preload/client.h.
//
// Each thread of a program is stood for by a thread of its simulated host, on which its calls run.
// The program's own code takes no simulated time, and nothing else runs while it does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "testbench/driver/platform.h"

namespace rnicsim::testbench {
class Host;
}

namespace rnicsim::exec {

/// A range of a program's memory, within the reach of DMA while this lives.
class DmaRange {
 public:
  virtual ~DmaRange() = default;

  /// For Device::reg_mr(). `address` is the program's; `data` only names the bytes, and does not
  /// hold them.
  [[nodiscard]] virtual testbench::Buffer buffer() const = 0;
};

/// The simulator's end of a descriptor from preload::make_event_fd(), which is readable while it
/// holds events. Any thread of the host may use it, and neither call blocks.
class EventFd {
 public:
  virtual ~EventFd() = default;

  virtual void post() = 0;
  /// Takes an event back. False if there is none.
  virtual bool take() = 0;
};

/// One process of a program. It outlives its Handler.
class Process {
 public:
  virtual ~Process() = default;

  [[nodiscard]] virtual testbench::Host& host() const = 0;
  [[nodiscard]] virtual unsigned host_index() const = 0;

  /// Any alignment, and ranges may overlap. Null (EFAULT) unless all of it is mapped, and writable
  /// if that is asked for.
  virtual std::unique_ptr<DmaRange> map(std::uint64_t address, std::uint64_t bytes,
                                        bool writable) = 0;
  /// Copies that take no simulated time, but a system call. False for a bad address.
  virtual bool read(std::uint64_t address, std::span<std::uint8_t> out) = 0;
  virtual bool write(std::uint64_t address, std::span<const std::uint8_t> bytes) = 0;

  /// `fd` is the program's number for it. Null if it is no such descriptor.
  virtual std::unique_ptr<EventFd> open_event_fd(int fd) = 0;

  // Only inside Handler::call().

  /// For a call that programs repeat until it finds something, such as polling a CQ. Returns what
  /// `look` last did. If the thread has been looking in vain, it sleeps until the device writes
  /// `byte` (which may be null), anything else happens to the process, or a bound; then it looks
  /// once more. Other threads run meanwhile, so `look` must find its objects afresh.
  virtual bool poll(const std::uint8_t* byte, const std::function<bool()>& look) = 0;
  /// Sleeps until `met`, which is asked again after each notify() and EventFd::post() on this host.
  /// False at the deadline, or if the process has ended. `what` completes "waits for". A wait that
  /// a signal or pthread_cancel() should end belongs in the program: see preload::take_event().
  virtual bool wait(const std::function<bool()>& met, const char* what,
                    std::uint64_t deadline_ns = testbench::Platform::kForever) = 0;

  /// From any thread of the host.
  virtual void notify() = 0;
};

/// One for each process, from its first call on. Calls of different threads overlap where they
/// block. What one throws ends the run.
class Handler {
 public:
  virtual ~Handler() = default;

  /// `request` and `reply` are aligned to 64 bytes, and `reply` has the size that the caller gave.
  /// The result is what preload::call() returns. It may block in simulated time.
  virtual std::int64_t call(std::uint32_t operation, std::span<const std::uint8_t> request,
                            std::span<std::uint8_t> reply) = 0;
  /// The handler of a child that the process has forked. With null, the child gets a new one.
  virtual std::unique_ptr<Handler> fork(Process& /*child*/) { return nullptr; }
  /// The process has ended or called exec(), and all its calls have returned: frees what it left.
  /// It runs on a thread of the host and may block. A run that is cut short skips it, so the
  /// destructor must not need a thread.
  virtual void exit() = 0;
};

/// One for each run. It is destroyed after the handlers and before the hosts, outside any thread,
/// and should cancel the threads that it has spawned. They do not keep the run alive.
class Service {
 public:
  virtual ~Service() = default;

  /// Runs on a thread of the process's host.
  virtual std::unique_ptr<Handler> attach(Process& process) = 0;
};

}  // namespace rnicsim::exec
