// Threads and processes: their births, ends and ids.
#pragma once

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

/// Negative for a group, as in kill(). Ids from outside the run are left as they are.
int real_pid(int pid);
long virtual_pid(long pid);

/// clone, fork and vfork.
long create_task(const SystemCall& call);
long replace_image(const SystemCall& call);
/// exit and exit_group.
long end_task(const SystemCall& call);
/// wait4 and waitid.
long wait_for_child(const SystemCall& call);
/// kill and its kin.
long send_signal(const SystemCall& call);

}  // namespace rnicsim::preload
