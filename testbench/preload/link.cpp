#include "testbench/preload/link.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "testbench/preload/client.h"
#include "testbench/preload/clock.h"
#include "testbench/preload/signals.h"
#include "testbench/preload/spin.h"

namespace rnicsim::preload {

constinit thread_local Link this_thread;

namespace {

using exec::Slot;

struct Simulator {
  int pid = 0;
  int fd = 0;
  std::array<char, 48> path{};  ///< of the channel
  exec::ChannelHeader* channel = nullptr;
  bool sought = false;
};
constinit Simulator simulator;

[[noreturn]] void give_up(std::string_view message) {
  kernel(SYS_write, STDERR_FILENO, message.data(), message.size());
  kernel(SYS_exit_group, 2);
  __builtin_unreachable();
}

void await_turn() {
  const timespec patience{1, 0};
  while (slot().turn.load(std::memory_order_acquire) != Slot::kProgram) {
    const long result = kernel(SYS_futex, &slot().turn, FUTEX_WAIT, Slot::kSimulator, &patience);
    const bool orphaned =
        result == -ETIMEDOUT && kernel(SYS_access, simulator.path.data(), F_OK) == -ENOENT;
    if (orphaned) kernel(SYS_kill, kernel(SYS_getpid), SIGKILL);
  }
  ++this_thread.turns;
}

std::int64_t exchange(std::uint32_t operation) {
  Slot& mine = slot();
  mine.operation = operation;
  mine.turn.store(Slot::kSimulator, std::memory_order_release);
  kernel(SYS_futex, &mine.turn, FUTEX_WAKE, 1);
  await_turn();
  return mine.result;
}

exec::ChannelHeader* map_channel() {
  std::snprintf(simulator.path.data(), simulator.path.size(), "/proc/%d/fd/%d", simulator.pid,
                simulator.fd);
  const long fd = kernel(SYS_open, simulator.path.data(), O_RDWR);
  if (fd < 0) return nullptr;
  const long address = kernel(SYS_mmap, 0, kernel(SYS_lseek, fd, 0, SEEK_END),
                              PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  kernel(SYS_close, fd);
  return address < 0 ? nullptr : pointer<exec::ChannelHeader>(address);
}

void attach() {
  simulator.sought = true;
  const char* setting = std::getenv(exec::kChannelVariable);
  unsigned index = 0;
  if (setting == nullptr ||
      std::sscanf(setting, "%d,%d,%u", &simulator.pid, &simulator.fd, &index) != 3) {
    return;
  }
  simulator.channel = map_channel();
  if (simulator.channel == nullptr) give_up("rnicsim: cannot map the simulator's memory\n");
  if (channel().format != exec::kChannelFormat) {
    give_up("rnicsim: the preloaded library is of another version\n");
  }
  // The child of a program without this library has inherited that program's slot.
  if (channel().slot(index).pid != kernel(SYS_getpid)) return;

  const SignalSet mask = set_signal_mask(kAllSignals);
  install_signal_handlers();
  take_slot(index);
  ask(Request::kHello, word(&simulator));
  set_signal_mask(mask & ~kOwnSignals);
}

// The constructors of other libraries may run before this one, and attach by reading the clock.
[[gnu::constructor]] void start() {
  // Output goes to a pipe, but is read as it comes, and must not be lost in a crash.
  if (attached()) std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace

exec::ChannelHeader& channel() { return *simulator.channel; }

std::int64_t ask(Request request, std::int64_t first, std::int64_t second, std::int64_t third,
                 std::int64_t fourth) {
  slot().arguments = {first, second, third, fourth};
  return exchange(static_cast<std::uint32_t>(request));
}

void take_slot(std::uint32_t index) {
  this_thread = {&channel().slot(index), index};
  await_turn();
  if (!trap_system_calls() || !trap_cycle_counter(true)) {
    give_up("rnicsim: this kernel cannot trap system calls and rdtsc; Linux 5.11 or later can\n");
  }
  start_watching_for_spins();
}

std::array<char, 64> channel_setting() {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), exec::kChannelPattern, simulator.pid, simulator.fd,
                this_thread.index);
  return text;
}

bool attached() {
  if (!simulator.sought) attach();
  return this_thread.slot != nullptr;
}

std::int64_t call(std::uint32_t operation, const void* request, std::size_t request_bytes,
                  void* reply, std::size_t reply_bytes) {
  if (!attached()) return -ENODEV;
  if (request_bytes > kMaxCallBytes || reply_bytes > kMaxCallBytes) return -E2BIG;
  const SignalsBlocked blocked;
  ++this_thread.other_work;
  Slot& mine = slot();
  mine.request_bytes = static_cast<std::uint32_t>(request_bytes);
  mine.reply_bytes = static_cast<std::uint32_t>(reply_bytes);
  if (request_bytes != 0) std::memcpy(mine.request.data(), request, request_bytes);
  const std::int64_t result = exchange(operation);
  if (reply_bytes != 0) std::memcpy(reply, mine.reply.data(), reply_bytes);
  return result;
}

// A pipe, because the simulator can open one through /proc, which it cannot do with an eventfd.
int make_event_fd() {
  std::array<int, 2> ends{};
  const long result = kernel(SYS_pipe2, ends.data(), O_CLOEXEC);
  if (result < 0) {
    errno = static_cast<int>(-result);
    return -1;
  }
  kernel(SYS_close, ends[1]);
  return ends[0];
}

bool take_event(int fd) {
  char event = 0;
  const ssize_t bytes = read(fd, &event, 1);
  if (bytes == 0) errno = EIO;
  return bytes == 1;
}

unsigned this_host() { return attached() ? slot().host : 0; }
unsigned host_count() { return attached() ? channel().hosts : 0; }
std::uint32_t host_ipv4(unsigned host) { return host < host_count() ? channel().ipv4[host] : 0; }

}  // namespace rnicsim::preload
