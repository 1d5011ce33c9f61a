// Descriptors are the kernel's own. A call on one is tried without blocking, and tried again in
// simulated time whenever another thread has done something that may let it through.
#pragma once

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

/// read, readv, recvfrom, recvmsg, recvmmsg, accept and accept4.
long receive(const SystemCall& call);
/// write, writev, sendto, sendmsg, sendmmsg, sendfile and connect.
long transmit(const SystemCall& call);
/// close, shutdown, and whatever else may end a peer's wait.
long release(const SystemCall& call);

long wait_in_poll(const SystemCall& call);
long wait_in_select(const SystemCall& call);
long wait_in_epoll(const SystemCall& call);
/// flock and fcntl.
long control_file(const SystemCall& call);

}  // namespace rnicsim::preload
