#!/usr/bin/env python3
"""Measures the RISC-V core: instructions per CPU second, and the time from boot to a packet."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from measuring import measure

ONE_PACKET = ["perftest", "write_bw", "-s", "64", "-n", "1", "--json", "-"]
# Calls, branches, loads, stores and arithmetic from the C library, before each boot.
BUSY = r"""
#include <stdio.h>
#include <stdlib.h>
static int numbers[1000];
static char text[64];
static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
__attribute__((constructor)) static void work(void) {
  for (int round = 0; round < 80; ++round) {
    for (int i = 0; i < 1000; ++i) numbers[i] = rand() % 100000;
    qsort(numbers, 1000, sizeof numbers[0], compare);
    for (int i = 0; i < 100; ++i) snprintf(text, sizeof text, "%d %x", numbers[i], i);
  }
}
"""


def fastest(rnicsim: Path, flags: list[str], repeats: int) -> tuple[float, int]:
    """The least CPU seconds of a whole run, and the instructions of both its cores."""
    runs = [measure([str(rnicsim), *ONE_PACKET, *flags]) for _ in range(repeats)]
    counters = runs[0].output["counters"]
    return (min(run.cpu_seconds for run in runs),
            sum(counters[f"nic{nic}.control.core_instructions"] for nic in (0, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rnicsim", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    seconds, instructions = fastest(args.rnicsim, ["--firmware", "reference"], args.repeats)
    print(f"start, boot, set-up, one packet and exit: {seconds:.3f} CPU s, "
          f"{instructions} instructions")
    with tempfile.TemporaryDirectory() as kit:
        subprocess.run([args.rnicsim, "firmware-kit", kit], check=True, capture_output=True)
        Path(kit, "busy.c").write_text(BUSY)
        subprocess.run(["make", "-s", "-C", kit], check=True)
        # At this clock the work is over before the driver gives up.
        flags = ["--firmware", f"{kit}/firmware.elf", "--set", "nic.core_mhz=1000"]
        seconds, instructions = fastest(args.rnicsim, flags, args.repeats)
    print(f"busy firmware: {instructions} instructions in {seconds:.3f} CPU s, "
          f"{instructions / seconds / 1e6:.1f} million a second")


if __name__ == "__main__":
    main()
