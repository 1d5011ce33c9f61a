# Builds firmware.elf for the management core: the C files of this folder, with the run-time support
# and whatever they use of the reference firmware. Run it with `rnicsim ... --firmware firmware.elf`.
CROSS = riscv64-unknown-elf-
CFLAGS = -Og -g -Wall -Wextra
SOURCES = $(wildcard *.c)

RUNTIME = model/firmware/riscv
LIBRARY = $(RUNTIME)/start.S $(RUNTIME)/runtime.c $(wildcard model/firmware/*.c)

firmware.elf: $(SOURCES) $(wildcard *.h) $(shell find model -type f) Makefile
	$(CROSS)gcc @$(RUNTIME)/options $(CFLAGS) $(SOURCES) $(LIBRARY) -o $@
