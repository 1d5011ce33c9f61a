#include "testbench/exec/machine.h"

#include "testbench/exec/stand_in.h"
#include "testbench/exec/task.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {

std::uint64_t Machine::now_ns() const { return host_.now(); }

void Machine::hear(std::uint32_t news, std::uint64_t delay_ns) {
  for (StandIn* thread : threads) thread->sleeper().hear(news, now_ns() + delay_ns);
}

void Machine::settle_memory() {
  for (Task* task : tasks) task->memory().settle();
}

}  // namespace rnicsim::exec
