/* What firmware on the management core has besides the C library and rnic_registers.h. Standard
 * output and standard error go to the UART. exit(), abort() and a failed assert() end the run. */
#ifndef RNICSIM_MODEL_FIRMWARE_RISCV_RUNTIME_H
#define RNICSIM_MODEL_FIRMWARE_RISCV_RUNTIME_H

#include <stdint.h>

#include "rnic_registers.h"

/* The core has one bus, so rnic_read() and rnic_write() ignore which one they are given. */
#define RNIC_BUS ((struct rnic_bus*)0)
#define RNIC_REGISTER(offset) (*(volatile uint32_t*)(0x40000000U + (offset)))

#define RNIC_READ_CSR(name)                            \
  __extension__({                                      \
    uint32_t value;                                    \
    __asm__ volatile("csrr %0, " #name : "=r"(value)); \
    value;                                             \
  })
#define RNIC_WRITE_CSR(name, value) __asm__ volatile("csrw " #name ", %0" : : "r"(value) : "memory")
#define RNIC_SET_CSR(name, bits) __asm__ volatile("csrs " #name ", %0" : : "r"(bits) : "memory")
#define RNIC_CLEAR_CSR(name, bits) __asm__ volatile("csrc " #name ", %0" : : "r"(bits) : "memory")

#define RNIC_MSTATUS_MIE (1U << 3U)
/* Bits of mie and mip. */
#define RNIC_IRQ_SOFTWARE (1U << 3U)
#define RNIC_IRQ_TIMER (1U << 7U)
#define RNIC_IRQ_EXTERNAL (1U << 11U)
/* Values of mcause. */
#define RNIC_CAUSE_SOFTWARE 0x80000003U
#define RNIC_CAUSE_TIMER 0x80000007U
#define RNIC_CAUSE_EXTERNAL 0x8000000BU

/* Sleeps until a line in mie is raised. From the start, that is any bit of CORE_EVENTS. */
static inline void rnic_wait(void) { __asm__ volatile("wfi" : : : "memory"); }

/* The cycles since power-on. */
uint64_t rnic_cycles(void);
/* Raises the timer interrupt from that cycle on. UINT64_MAX lowers it. */
void rnic_set_timer(uint64_t cycle);

/* Called for every exception and interrupt, with mcause, mepc and mtval. Returns where to go on.
 * Define it to take the place of the one that prints them and ends the run. */
uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value);

#endif
