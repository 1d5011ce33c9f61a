#include "model/firmware/riscv/runtime.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { STATUS_TRAP = 128 };

uint32_t rnic_read(struct rnic_bus* bus, uint32_t offset) {
  (void)bus;
  return RNIC_REGISTER(offset);
}

void rnic_write(struct rnic_bus* bus, uint32_t offset, uint32_t value) {
  (void)bus;
  RNIC_REGISTER(offset) = value;
}

uint64_t rnic_cycles(void) {
  for (;;) {
    const uint64_t high = RNIC_READ_CSR(timeh);
    const uint32_t low = RNIC_READ_CSR(time);
    if (RNIC_READ_CSR(timeh) == high) return high << 32U | low;
  }
}

void rnic_set_timer(uint64_t cycle) {
  /* In this order, no value in between is earlier than both the old and the new one. */
  RNIC_REGISTER(RNIC_CPU_COMPARE_LOW) = UINT32_MAX;
  RNIC_REGISTER(RNIC_CPU_COMPARE_HIGH) = (uint32_t)(cycle >> 32U);
  RNIC_REGISTER(RNIC_CPU_COMPARE_LOW) = (uint32_t)cycle;
}

__attribute__((weak)) uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) {
  printf("unhandled trap: mcause 0x%" PRIx32 ", mepc 0x%08" PRIx32 ", mtval 0x%08" PRIx32 "\n",
         cause, pc, value);
  _exit(STATUS_TRAP);
}

/* What picolibc asks of a system. */

static int uart_put(char byte, FILE* file) {
  (void)file;
  RNIC_REGISTER(RNIC_CPU_UART) = (uint8_t)byte;
  return (uint8_t)byte;
}

static FILE uart = FDEV_SETUP_STREAM(uart_put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE* const stdin = &uart;
FILE* const stdout = &uart;
FILE* const stderr = &uart;

void _exit(int status) {
  for (;;) RNIC_REGISTER(RNIC_CPU_STOP) = (uint32_t)status;
}

pid_t getpid(void) { return 1; }

int kill(pid_t process, int number) {
  (void)process;
  _exit(STATUS_TRAP + number);
}
