// TCP and UDP between the simulated hosts. Each such socket is really a Unix one, named after the
// run, the host and the port: it delivers at once, and nothing can leave the machine or meet
// another run.
#pragma once

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

long create_socket(const SystemCall& call);
/// Any call that takes a socket first, whatever its family.
long use_socket(const SystemCall& call);
/// True once: TCP takes the first write after the peer has closed, and fails only the next.
bool loses_write(int fd);

}  // namespace rnicsim::preload
