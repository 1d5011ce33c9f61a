// Alarms, POSIX timers and timer descriptors, all of which the simulator keeps.
#pragma once

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

/// alarm, setitimer and getitimer.
long use_alarm(const SystemCall& call);
long use_posix_timer(const SystemCall& call);
long use_timer_descriptor(const SystemCall& call);

}  // namespace rnicsim::preload
