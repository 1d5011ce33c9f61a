#pragma once

#include <ucontext.h>

namespace rnicsim::preload {

/// Serves the system call that has trapped. Those that neither wait nor tell the time go to the
/// kernel as they are.
void dispatch(ucontext_t& context);

}  // namespace rnicsim::preload
