"""What the firmware tests share. Each is run as: NAME_test.py RNICSIM [unittest flags]"""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

GCC = "riscv64-unknown-elf-gcc"
RUNTIME = "model/firmware/riscv"
TIMEOUT_S = 120
SHORT = ["perftest", "write_bw", "-s", "4096", "-n", "20"]
BARE_SCRIPT = """ENTRY(_start)
SECTIONS { .text 0x10000000 : { *(.text) } .data 0x20000000 : { *(.data) *(.bss) } }
"""
HEADERS = """#include <stdio.h>
#include <stdlib.h>
#include "model/firmware/firmware.h"
#include "model/firmware/riscv/runtime.h"
"""


class FirmwareTest(unittest.TestCase):
    """Works in a folder of its own, which holds the kit that the program wrote."""

    program = ""
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.call(cls.program, "firmware-kit", ".")

    @classmethod
    def call(cls, *command: str) -> str:
        return subprocess.run(command, cwd=cls.folder, check=True, stdout=subprocess.PIPE,
                              text=True, timeout=TIMEOUT_S).stdout

    def require(self, tool: str) -> None:
        if shutil.which(tool) is None:
            self.skipTest(f"{tool} is not installed")

    def rnicsim(self, *args: str, status: int = 0) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run([self.program, *args], cwd=self.folder, capture_output=True,
                              text=True, timeout=TIMEOUT_S, check=False)
        self.assertEqual(done.returncode, status, f"{args}: {done.stderr}")
        return done

    def result(self, *args: str) -> Any:
        return json.loads(self.rnicsim(*args, "--set", "sim.check=true", "--json", "-").stdout)

    def write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return name

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def assemble(self, text: str, *flags: str) -> str:
        """A program without the run-time support, which starts at the start of the ROM."""
        self.call(GCC, "-march=rv32imc", "-mabi=ilp32", "-misa-spec=2.2", "-nostdlib",
                  "-Wl,--no-relax", "-T", self.write("bare.ld", BARE_SCRIPT), *flags,
                  "-o", "bare.elf", self.write("bare.S", f".globl _start\n_start:\n{text}\n"))
        return "bare.elf"

    def compile(self, text: str, with_reference: bool = False) -> str:
        """A C program, whose line numbers are those of `text`."""
        if with_reference and not (self.folder / "reference.o").exists():
            sources = sorted(str(path) for path in self.folder.glob("model/firmware/*.c"))
            self.call(GCC, "-march=rv32imc", "-mabi=ilp32", "-ffreestanding", "-nostdlib", "-I.",
                      "-Og", "-r", *sources, "-o", "reference.o")
        self.call(GCC, f"@{RUNTIME}/options", "-Og", "-g", "-fno-inline", "-w", "-o", "test.elf",
                  self.write("test.c", f"{HEADERS}#line 1\n{text}\n"), f"{RUNTIME}/start.S",
                  f"{RUNTIME}/runtime.c", *(["reference.o"] if with_reference else []))
        return "test.elf"


def main() -> None:
    FirmwareTest.program = str(Path(sys.argv.pop(1)).resolve())
    unittest.main()
