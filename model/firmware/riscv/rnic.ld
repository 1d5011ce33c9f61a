/* The management core's memory map: code and constants in the ROM, the rest in the SRAM. */
MEMORY {
  rom (rx) : ORIGIN = 0x10000000, LENGTH = 256K
  sram (rw) : ORIGIN = 0x20000000, LENGTH = 1M
}
ENTRY(_start)

/* Named, because strip makes a huge file of those that the linker would choose. */
PHDRS { text PT_LOAD; stack PT_LOAD; data PT_LOAD; tls PT_TLS; bss PT_LOAD; }

SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text .text.*) } > rom :text
  .rodata (READONLY) : ALIGN(8) {
    PROVIDE(__preinit_array_start = .);
    KEEP(*(.preinit_array))
    PROVIDE(__preinit_array_end = .);
    PROVIDE(__init_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    PROVIDE(__init_array_end = .);
    PROVIDE(__fini_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    PROVIDE(__fini_array_end = .);
    *(.rodata .rodata.* .srodata .srodata.*)
    . = ALIGN(8);
  } > rom

  /* The stack comes first, so that its overflow is a fault and not a damaged variable. */
  .stack (NOLOAD) : {
    . += DEFINED(__stack_size) ? __stack_size : 16K;
    __stack_top = .;
  } > sram :stack

  /* The start-up code copies .data and .tdata, and clears .tbss and .bss. */
  .data : ALIGN(8) {
    __data_start = .;
    *(.data .data.*)
    __global_pointer$ = . + 0x800;
    *(.sdata .sdata.*)
    . = ALIGN(8);
  } > sram AT> rom :data
  __data_source = LOADADDR(.data);
  .tdata : ALIGN(8) { *(.tdata .tdata.*) . = ALIGN(8); } > sram AT> rom :data :tls
  __tls_base = ADDR(.data) + SIZEOF(.data);
  __bss_start = __tls_base + SIZEOF(.tdata);
  .tbss (NOLOAD) : ALIGN(8) { *(.tbss .tbss.* .tcommon) } > sram :tls
  .bss (NOLOAD) : ALIGN(8) {
    . += SIZEOF(.tbss); /* to which the linker gives no room */
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    __bss_end = .;
  } > sram AT> sram :bss

  /* Not cleared, so it outlives a reboot. */
  .noinit (NOLOAD) : ALIGN(8) { *(.noinit .noinit.*) . = ALIGN(8); } > sram AT> sram
  __heap_start = .;
  __heap_end = ORIGIN(sram) + LENGTH(sram);
}
