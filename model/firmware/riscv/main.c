/* The reference firmware on the management core: it handles the events, and sleeps between them. */
#include <stdio.h>

#include "model/firmware/firmware.h"
#include "model/firmware/riscv/runtime.h"

enum { WATCHDOG_CYCLES = 1 << 23 };

static struct rnic_firmware firmware;

int main(void) {
  puts("reference firmware");
  for (;;) {
    rnic_write(RNIC_BUS, RNIC_CPU_WATCHDOG, RNIC_PUT(RNIC_CPU_WATCHDOG_CYCLES, WATCHDOG_CYCLES));
    rnic_firmware_run(&firmware, RNIC_BUS);
    rnic_wait();
  }
}
