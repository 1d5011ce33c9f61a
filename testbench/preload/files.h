// What a program learns of the machine that it runs on, which is the simulated one.
#pragma once

#include <cstdint>

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

/// open and openat, which make up /proc/cpuinfo and /etc/hosts.
long open_file(const SystemCall& call);
long name_machine(const SystemCall& call);
long list_cores(const SystemCall& call);
/// From the seed of the run. Returns `count`.
long fill_randomly(std::uint8_t* bytes, long count);

}  // namespace rnicsim::preload
