"""The core against qemu-riscv32: the PC and every register, before each instruction.

RNICSIM_PROGRAMS sets how many random programs are run.
"""

import os
import random
import re
import unittest

import harness

NAMES = ("zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 "
         "t3 t4 t5 t6").split()
REGISTER_OPS = "add sub sll slt sltu xor srl sra or and mul mulh mulhsu mulhu div divu rem remu"
IMMEDIATE_OPS = "addi slti sltiu xori ori andi"
SHIFTS = "slli srli srai"
BRANCHES = "beq bne blt bge bltu bgeu"
ACCESSES = {"lb": 1, "lbu": 1, "lh": 2, "lhu": 2, "lw": 4, "sb": 1, "sh": 2, "sw": 4}
COMPRESSED = ("addi4spn lw sw addi jal li addi16sp lui srli srai andi sub xor or and j beqz bnez "
              "slli lwsp jr mv jalr add swsp")
EDGES = [0, 1, 2, 31, 32, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFFFE, 0xFFFFFFFF]
DATA = 0x20000000
DATA_BYTES = 4608
PIECES = 1500

State = tuple[int, list[int]]


class Generator:
    """Each piece falls through to the next. The assembler compresses whatever it can."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def register(self) -> str:
        return f"x{self.rng.randrange(*self.rng.choice([(0, 32), (8, 16)]))}"

    def base(self) -> str:
        return f"x{self.rng.choice([2, self.rng.randrange(1, 32), self.rng.randrange(8, 16)])}"

    def number(self, bits: int) -> int:
        bits = self.rng.choice([6, bits])
        return self.rng.randrange(-1 << bits - 1, 1 << bits - 1)

    def value(self) -> int:
        return self.rng.choice([self.rng.choice(EDGES), self.rng.getrandbits(32)])

    def pick(self, words: str) -> str:
        return self.rng.choice(words.split())

    def arithmetic(self) -> str:
        rd, other = self.register(), self.register()
        rs = self.rng.choice([rd, self.register()])
        return self.rng.choice([
            f"{self.pick(REGISTER_OPS)} {rd}, {rs}, {other}",
            f"li {rs}, {self.value()}; li {other}, {self.value()};"
            f"{self.pick(REGISTER_OPS)} {rd}, {rs}, {other}",
            f"{self.pick(IMMEDIATE_OPS)} {rd}, {rs}, {self.number(12)}",
            f"{self.pick(SHIFTS)} {rd}, {rs}, {self.rng.randrange(32)}"])

    def rare(self) -> str:
        return self.rng.choice([
            f"{self.pick('lui auipc')} {self.register()}, {self.number(20) & 0xFFFFF}",
            f"addi sp, sp, {16 * self.number(6)}",
            f"addi {self.register()}, sp, {4 * self.rng.randrange(256)}",
            f"mv {self.register()}, {self.register()}",
            f"li t0, 1 << 31; li t1, -1; {self.pick('div rem mulh')} {self.register()}, t0, t1",
            "fence; fence.i"])

    def access(self) -> str:
        op = self.rng.choice([*ACCESSES, "lw", "sw"])
        size, base = ACCESSES[op], self.base()
        offset = self.rng.choice([self.number(12), self.rng.randrange(256)]) & -size
        address = DATA + 2048 + size * self.rng.randrange(8)
        return f"li {base}, {address}; {op} {self.register()}, {offset}({base})"

    def transfer(self) -> str:
        base, link = self.base(), self.pick(f"zero ra {self.register()}")
        offset = self.rng.choice([0, self.number(12)])
        op, reach = self.rng.choice([
            (f"{self.pick(BRANCHES)} {self.register()}, {self.register()}, 1T", 4000),
            (f"{self.pick('beq bne')} {self.register()}, zero, 1T", 240),
            (self.rng.choice([f"jal {link}, 1T", "j 1T", ".option rvc; c.jal 1T"]), 2000),
            (f"la {base}, 1T + {self.rng.randrange(2) - offset}; jalr {link}, {offset}({base})", 8),
            (f"la {base}, 1T; {self.pick('jr jalr')} {base}", 8)])
        gap = f".skip {2 * self.rng.randrange(1, self.rng.choice([4, 4, reach // 2]))}"
        if self.rng.random() < 0.5:
            return f"{op.replace('T', 'f')}; {self.arithmetic()}; j 1f; {gap}; 1:"
        return f"j 2f; 1: j 3f; {gap}; 2: {op.replace('T', 'b')}; {self.arithmetic()}; 3:"

    def program(self) -> str:
        lines = [f"li x{number}, {self.value()}" for number in range(2, 32)] + ["li x1, 0"]
        for _ in range(PIECES):
            make = self.rng.choices([self.arithmetic, self.rare, self.access, self.transfer],
                                    [8, 2, 3, 2])[0]
            lines += [self.rng.choice([".option rvc"] * 3 + [".option norvc"]), make()]
        data = ", ".join(str(self.rng.getrandbits(32)) for _ in range(DATA_BYTES // 4))
        # To QEMU this is exit(0); on the core it is a trap loop.
        return "\n".join([*lines, "li a0, 0; li a7, 93; ecall", ".data", f".word {data}"])


class QemuTest(harness.FirmwareTest):
    def qemu_states(self, elf: str) -> list[State]:
        self.tool("qemu-riscv32", "-singlestep", "-d", "cpu,nochain", "-D", "qemu.log", elf)
        dumps = self.read("qemu.log").split(" pc ")[1:]
        return [(int(dump.split()[0], 16),
                 [int(word, 16) for word in re.findall(r"x\d+/\w+ +(\w+)", dump)])
                for dump in dumps]

    def core_states(self, elf: str, seen: dict[str, str]) -> list[State]:
        """Adds the bits and the mnemonic of each instruction to `seen`."""
        self.rnicsim(*harness.SHORT, "--firmware", "./" + elf, "--firmware-trace", "trace",
                     "--set", "nic.control.mistakes_fail=false", status=1)
        states, registers = [], [0] * 32
        for line in self.read("trace").splitlines()[1:]:
            _, pc, bits, _, mnemonic, *_ = line.split()
            states.append((int(pc, 16), registers.copy()))
            if bits == "trap":
                return states
            seen[bits] = mnemonic
            if written := re.search(r"; (\w+)=(\w+)", line):
                registers[NAMES.index(written[1])] = int(written[2], 16)
        return states

    def test_random_programs(self) -> None:
        self.require("qemu-riscv32")
        seen: dict[str, str] = {}
        compared = 0
        for seed in range(int(os.environ.get("RNICSIM_PROGRAMS", 8))):
            elf = self.assemble(Generator(seed).program())
            expected, found = self.qemu_states(elf), self.core_states(elf, seen)
            # Linux starts a program with a stack pointer, which the first instruction replaces.
            expected[0][1][2] = 0
            for number, (theirs, ours) in enumerate(zip(expected, found)):
                self.assertEqual(ours, theirs, f"seed {seed}, instruction {number}")
            self.assertEqual(len(found), len(expected), f"seed {seed}")
            compared += len(found)
        print(f"{compared} instructions compared")
        every = f"{REGISTER_OPS} {IMMEDIATE_OPS} {SHIFTS} {BRANCHES} lui auipc jal jalr fence"
        self.assertEqual(set(seen.values()), {*every.split(), *ACCESSES})
        (self.folder / "short").write_bytes(
            b"".join(int(bits, 16).to_bytes(2, "little") for bits in seen if len(bits) == 4))
        listing = self.tool("riscv64-unknown-elf-objdump", "-D", "-b", "binary", "-m", "riscv:rv32",
                            "-M", "no-aliases", "short")
        self.assertLessEqual(set(COMPRESSED.split()), set(re.findall(r"\tc\.(\w+)", listing)))


if __name__ == "__main__":
    unittest.main()
