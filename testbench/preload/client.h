// How code inside a program calls the simulator. The serving side is exec/handler.h.
//
// Only one thread of all the programs runs at a time, and it gives way only inside call(), a system
// call that waits, a reading of the clock, or a spin on memory. Data needs no lock between those.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rnicsim::preload {

inline constexpr std::size_t kMaxCallBytes = 128U << 10U;

/// False if the program was not started by `rnicsim exec`; call() then returns -ENODEV.
bool attached();

/// Runs Handler::call() of this process, and returns its result. Simulated time may pass.
/// Operations are below 2^31. All of `reply` is overwritten. More than kMaxCallBytes either way is
/// -E2BIG.
std::int64_t call(std::uint32_t operation, const void* request, std::size_t request_bytes,
                  void* reply = nullptr, std::size_t reply_bytes = 0);

/// A descriptor for Process::open_event_fd(), or -1 and errno. The program may poll, select or
/// epoll it, make it non-blocking, and close() it.
int make_event_fd();
/// Takes one event, waiting as read() does: it is a cancellation point, and fails with errno EAGAIN
/// or EINTR.
bool take_event(int fd);

/// Simulated hosts are numbered from 0, and the first program runs on host 0.
unsigned this_host();
unsigned host_count();
/// In network byte order.
std::uint32_t host_ipv4(unsigned host);

}  // namespace rnicsim::preload
