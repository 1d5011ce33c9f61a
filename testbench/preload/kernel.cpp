#include "testbench/preload/kernel.h"

#include <sys/prctl.h>

asm(R"(
  .pushsection .text
  .macro rnicsim_entry name
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .endm

rnicsim_entry rnicsim_gate_begin
rnicsim_entry rnicsim_system_call
  .cfi_startproc
  mov %rdi, %rax
  mov %rsi, %r11
  mov (%r11), %rdi
  mov 8(%r11), %rsi
  mov 16(%r11), %rdx
  mov 24(%r11), %r10
  mov 32(%r11), %r8
  mov 40(%r11), %r9
  syscall
  ret
  .cfi_endproc

rnicsim_entry rnicsim_clone
  mov %rcx, %r10
  mov $56, %eax  # clone
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  mov %rsp, %rdi
  call *%r9
  ud2

rnicsim_entry rnicsim_resume
  mov %rdi, %rsp
rnicsim_entry rnicsim_signal_return
  movq $15, %rax  # rt_sigreturn, in the form that unwinders know
  syscall
  ud2
rnicsim_entry rnicsim_gate_end
  ud2
  .popsection
)");

extern "C" {
void rnicsim_gate_begin();
void rnicsim_gate_end();
}

namespace rnicsim::preload {

bool trap_system_calls() {
  const long begin = word(&rnicsim_gate_begin);
  return kernel(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, begin,
                word(&rnicsim_gate_end) - begin, nullptr) == 0;
}

}  // namespace rnicsim::preload
