/* From reset to main(), and from a trap to rnic_trap(). */
  .option norelax /* the debug information would keep the sizes from before relaxation */
  .cfi_sections .debug_frame
  .section .text.start, "ax"
  .globl _start
  .type _start, @function
_start:
  .cfi_startproc
  .cfi_undefined ra
  la gp, __global_pointer$
  la sp, __stack_top
  la tp, __tls_base
  la t0, trap_entry
  csrw mtvec, t0
  li t0, 1 << 11 /* an event ends wfi; it interrupts only once mstatus allows that */
  csrw mie, t0

  la a0, __data_start
  la a1, __data_source
  la a2, __bss_start
  j 2f
1:
  lw t0, 0(a1)
  sw t0, 0(a0)
  addi a0, a0, 4
  addi a1, a1, 4
2:
  bltu a0, a2, 1b

  la a2, __bss_end
  j 4f
3:
  sw zero, 0(a0)
  sw zero, 4(a0)
  addi a0, a0, 8
4:
  bltu a0, a2, 3b

  call __libc_init_array
  li a0, 0
  li a1, 0
  call main
  call exit
  .cfi_endproc
  .size _start, . - _start

/* What a C function may change. */
  .macro each_temporary operation
  .set offset, 0
  .irp name, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
  \operation \name
  .set offset, offset + 4
  .endr
  .endm
  .macro save name
  sw \name, offset(sp)
  .cfi_rel_offset \name, offset
  .endm
  .macro restore name
  lw \name, offset(sp)
  .cfi_same_value \name
  .endm

#define DWARF_MEPC 4929 /* 4096 and the CSR's number */

  .text
  .balign 4
  .type trap_entry, @function
trap_entry:
  .cfi_startproc
  .cfi_signal_frame
  .cfi_return_column DWARF_MEPC /* where a debugger finds the interrupted PC */
  addi sp, sp, -80
  .cfi_def_cfa_offset 80
  each_temporary save
  csrr a0, mcause
  csrr a1, mepc
  csrr a2, mtval
  sw a1, 64(sp)
  .cfi_rel_offset DWARF_MEPC, 64
  call rnic_trap
  csrw mepc, a0
  .cfi_same_value DWARF_MEPC
  each_temporary restore
  addi sp, sp, 80
  .cfi_def_cfa_offset 0
  mret
  .cfi_endproc
  .size trap_entry, . - trap_entry
