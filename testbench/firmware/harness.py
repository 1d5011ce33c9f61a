"""What the firmware tests share."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import PROGRAM, ProgramTest  # noqa: E402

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


class FirmwareTest(ProgramTest):
    """Works in a folder of its own, which holds the kit that the program wrote."""

    kit: Path
    timeout_s = TIMEOUT_S

    @classmethod
    def setUpClass(cls) -> None:
        cls.kit = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([PROGRAM, "firmware-kit", "."], cwd=cls.kit, check=True,
                       stdout=subprocess.PIPE, timeout=TIMEOUT_S)

    def setUp(self) -> None:
        super().setUp()
        self.folder = self.kit

    def tool(self, *command: str) -> str:
        return self.call(command).stdout

    def require(self, tool: str) -> None:
        if shutil.which(tool) is None:
            self.skipTest(f"{tool} is not installed")

    def assemble(self, text: str, *flags: str) -> str:
        """A program without the run-time support, which starts at the start of the ROM."""
        self.tool(GCC, "-march=rv32imc", "-mabi=ilp32", "-misa-spec=2.2", "-nostdlib",
                  "-Wl,--no-relax", "-T", self.write("bare.ld", BARE_SCRIPT), *flags,
                  "-o", "bare.elf", self.write("bare.S", f".globl _start\n_start:\n{text}\n"))
        return "bare.elf"

    def compile(self, text: str, with_reference: bool = False) -> str:
        """A C program, whose line numbers are those of `text`."""
        if with_reference and not (self.folder / "reference.o").exists():
            sources = sorted(str(path) for path in self.folder.glob("model/firmware/*.c"))
            self.tool(GCC, "-march=rv32imc", "-mabi=ilp32", "-ffreestanding", "-nostdlib", "-I.",
                      "-Og", "-r", *sources, "-o", "reference.o")
        self.tool(GCC, f"@{RUNTIME}/options", "-Og", "-g", "-fno-inline", "-w", "-o", "test.elf",
                  self.write("test.c", f"{HEADERS}#line 1\n{text}\n"), f"{RUNTIME}/start.S",
                  f"{RUNTIME}/runtime.c", *(["reference.o"] if with_reference else []))
        return "test.elf"
