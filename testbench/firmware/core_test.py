"""The management core as a firmware engineer meets it."""

import random
import re
import subprocess
import unittest
from collections import Counter

import harness
from harness import SHORT

REFERENCE = ["--firmware", "reference"]
TESTS = [f"{verb}_{kind}" for verb in ("write", "read", "send", "atomic") for kind in ("bw", "lat")]
# A handler that prints each trap, lowers the interrupts and skips an instruction of four bytes.
HANDLER = r"""
uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) {
  printf("%lx %lx\n", cause, value);
  if (cause == RNIC_CAUSE_TIMER) rnic_set_timer(UINT64_MAX);
  if (cause == RNIC_CAUSE_SOFTWARE) RNIC_REGISTER(RNIC_CPU_SOFTWARE) = 0;
  if (cause == RNIC_CAUSE_EXTERNAL) RNIC_REGISTER(RNIC_CPU_EVENT_MASK) = 0;
  return cause >> 31 ? pc : pc + 4;
}
#define RAW(text) __asm__ volatile(".option push\n.option norvc\n" text "\n.option pop" ::: "t0")
"""


class CoreTest(harness.FirmwareTest):
    def fails(self, elf: str, *flags: str) -> str:
        return self.rnicsim(*SHORT, "--firmware", elf, *flags, status=1).stderr

    def uart(self, text: str) -> list[str]:
        return re.findall(r"^nic0 uart: (.*)", self.fails(self.compile(text)), re.MULTILINE)


class PrivilegedTest(CoreTest):
    def test_exceptions_have_their_cause_and_value(self) -> None:
        cases = {"ecall": "b 0", ".word 0xffffffff": "2 ffffffff",
                 "li t0, 0x20000002; lw t0, 0(t0)": "4 20000002",
                 "li t0, 0x20000001; sh t0, 0(t0)": "6 20000001",
                 "lw t0, 8(zero)": "5 8", "li t0, 0x10000000; sw t0, 0(t0)": "7 10000000",
                 "csrw mhartid, t0": "2 f1429073", "csrr t0, satp": "2 180022f3",
                 "sret": "2 10200073", ".word 0x0002a2af": "2 2a2af",  # amoadd.w
                 ".word 0x02029293": "2 2029293",  # slli by 32
                 ".half 0, 1": "2 0", ".half 0x6101, 1": "2 6101", ".half 0x8002, 1": "2 8002"}
        body = "".join(f'RAW("{code}");' for code in cases)
        self.assertEqual(self.uart(HANDLER + f"int main(void) {{ {body} }}"), [*cases.values()])

    def test_csrs(self) -> None:
        lines = self.uart(r"""
            #define TRY(name) (RNIC_WRITE_CSR_(name), RNIC_READ_CSR(name))
            #define RNIC_WRITE_CSR_(name) ({ RNIC_WRITE_CSR(name, ~0U); })
            int main(void) {
              RNIC_REGISTER(RNIC_CPU_EVENT_MASK) = 0;
              printf("%lx %lx %lx %lx\n", TRY(misa), TRY(mie), TRY(mepc), TRY(mip));
              printf("%lx %lx\n", TRY(mstatus), TRY(mscratch));
              RNIC_CLEAR_CSR(mscratch, 0xF0); RNIC_SET_CSR(mscratch, 0x10);
              printf("%lx\n", RNIC_READ_CSR(mscratch));
              uint32_t count, cycles;
              __asm__ volatile("csrwi minstret, 5; nop; csrr %0, minstret;"
                               "csrwi mcycle, 0; div t0, t0, t0; csrr %1, mcycle"
                               : "=r"(count), "=r"(cycles) :: "t0");
              printf("%lu %lu\n", count, cycles);
            }""")
        self.assertEqual(lines, ["40001104 888 fffffffe 0", "1888 ffffffff", "ffffff1f", "6 34"])

    def test_interrupts_wait_for_their_enable_and_come_by_priority(self) -> None:
        lines = self.uart(HANDLER + r"""int main(void) {
              RNIC_REGISTER(RNIC_CPU_SOFTWARE) = 1; rnic_set_timer(0); RNIC_WRITE_CSR(mie, ~0U);
              printf("mip %lx\n", RNIC_READ_CSR(mip));
              RNIC_SET_CSR(mstatus, RNIC_MSTATUS_MIE);
              printf("mstatus %lx\n", RNIC_READ_CSR(mstatus));
            }""")
        self.assertEqual(lines, ["mip 888", "8000000b 0", "80000003 0", "80000007 0",
                                 "mstatus 1888"])

    def trace_of(self, text: str) -> list[list[str]]:
        self.fails(self.assemble(text), "--firmware-trace", "trace")
        return [line.split() for line in self.read("trace").splitlines()[1:]]

    def test_each_instruction_takes_the_cycles_of_the_contract(self) -> None:
        costs = [("lui s0, 0x20000", 1), ("sw s0, 0(s0)", 1), ("lw a0, 0(s0)", 2),
                 ("mul a0, a0, a0", 2), ("remu a0, a0, s0", 34), ("beqz s0, 1f; 1:", 1),
                 ("bnez s0, 1f; 1:", 3), ("j 1f; 1:", 3), ("csrr a0, mcycle", 1),
                 ("lui s1, 0x40001", 1), ("lw a0, 4(s1)", 3)]
        trace = self.trace_of("\n".join(code for code, _ in costs) + "\necall")
        cycles = [int(line[0]) for line in trace[:len(costs) + 2]]
        self.assertEqual([b - a for a, b in zip(cycles, cycles[1:])], [c for _, c in costs] + [3])
        # TIMER_LOW is read in the very cycle of the instruction.
        self.assertIn(f"a0={cycles[len(costs) - 1]:#x}", trace[len(costs) - 1])

    def test_wfi_sleeps_until_the_timer_whose_trap_is_vectored(self) -> None:
        trace = self.trace_of("""
            la t0, table + 1; csrw mtvec, t0; li s0, 0x40006000; li t0, 1000000
            sw t0, 8(s0); sw zero, 12(s0); li t0, 0x80; csrw mie, t0; csrsi mstatus, 8; wfi
            .balign 4; table: .skip 28; timer: sw zero, 28(s0)""")
        self.assertEqual([line[4] for line in trace[-2:]], ["wfi", "timer"])
        self.assertEqual(trace[-1][0], "1000000")
        self.assertRegex(self.fails("bare.elf"), r"cycle 1000003, pc \w+ in timer: it stopped")

    def test_the_c_library_works_and_the_uart_sends_only_text(self) -> None:
        lines = self.uart(r"""
            #include <errno.h>
            int seven = 7; _Thread_local int own = 9; int zero;
            __attribute__((constructor)) static void early(void) { ++seven; }
            __attribute__((section(".data"))) int in_sram(void) { return 5; }
            int main(void) {
              strtol("99999999999999999999", NULL, 10);
              printf("%d %d %d %d %d %d\r\n\033[2J", seven, own, zero, errno == ERANGE,
                     malloc(100) != NULL, in_sram());
            }""")
        self.assertEqual(lines, ["8 9 0 1 1 5", r"\x1b[2J"])


class MistakeTest(CoreTest):
    def test_each_names_the_cycle_the_pc_and_the_symbol(self) -> None:
        cases = {
            "*(volatile int*)0x30000000 = 1": "write to unmapped address 0x30000000",
            "rnic_read(RNIC_BUS, 0xFFF0)": "read of unmapped address 0x4000fff0",
            "rnic_write(RNIC_BUS, RNIC_CORE_KHZ, 1)": "write to a read-only register: CORE_KHZ",
            "rnic_write(RNIC_BUS, RNIC_CPU_SOFTWARE, 2)": "write to reserved bits 0x2: CPU_SOFT",
            "*(volatile char*)0x40001004": "1-byte read of 0x40001004",
            "*(volatile int*)0x10000000 = 1": r"write to the ROM at 0x10000000 \(_start\)",
            "kept": r"read of uninitialised SRAM at \w+ \(kept\)",
            "volatile int local; local": "read of uninitialised SRAM"}
        functions = "".join(f"void f{n}(void) {{ {code}; }}\n" for n, code in enumerate(cases))
        # The stack is used just before the uninitialised local lies there.
        calls = "".join(f"dirty(); f{n}();" for n in range(len(cases)))
        said = self.fails(self.compile(f"""
            __attribute__((section(".noinit"))) volatile int kept;
            void dirty(void) {{ volatile int all[16]; for (int i = 0; i < 16; ++i) all[i] = i; }}
            uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) {{
              return pc + ((*(uint16_t*)pc & 3) == 3 ? 4 : 2); }}
            #line 1
            {functions} int main(void) {{ {calls} {calls} }}"""))
        for n, what in enumerate(cases.values()):
            place = rf"nic0 firmware, cycle \d+, pc 0x1\w+ in f{n}\+\w+ \(test.c:{n + 1}\): "
            self.assertEqual(len(re.findall(place + what, said)), 1, f"{what}\n{said}")

    def test_a_mistake_fails_a_run_that_went_well_unless_told_not_to(self) -> None:
        elf = self.compile("""static struct rnic_firmware fw;
            int main(void) {
              rnic_write(RNIC_BUS, RNIC_TIMER_LOW, 0);
              for (;;) { rnic_firmware_run(&fw, RNIC_BUS); rnic_wait(); }
            }""", with_reference=True)
        self.assertRegex(self.fails(elf), r"made 2 mistakes.*\n.*main.*test.c:3.*TIMER_LOW")
        lenient = self.result(*SHORT, "--firmware", elf, "--set", "nic.control.mistakes_fail=off")
        self.assertEqual(lenient["counters"]["nic1.control.core_mistakes"], 1)

    def test_a_bad_dma_points_to_the_write_that_started_it(self) -> None:
        said = self.fails(self.compile("""static struct rnic_firmware fw;
            void stray(void) {
              rnic_write(RNIC_BUS, RNIC_DMA_ADDRESS_HIGH, 0);
              rnic_write(RNIC_BUS, RNIC_DMA_ADDRESS_LOW, 0x1000);
              rnic_write(RNIC_BUS, RNIC_DMA_CONTROL, RNIC_DMA_CONTROL_START | 64);
              rnic_write(RNIC_BUS, RNIC_INIT_REVISION, 0);
            }
            int main(void) {
              while (!rnic_read(RNIC_BUS, RNIC_INIT_DOORBELL)) {
                if (rnic_read(RNIC_BUS, RNIC_CORE_EVENTS) & ~RNIC_CORE_EVENTS_DOORBELL)
                  rnic_firmware_run(&fw, RNIC_BUS);
              }
              stray();
              RNIC_WRITE_CSR(mie, 0);
              rnic_wait();
            }""", with_reference=True))
        self.assertRegex(said, r"in stray\S+ \(test.c:5\): DMA read outside mapped memory: "
                               "64 bytes at 0x1000")
        self.assertRegex(said, r"(?s)deadlock.*asleep in wfi")

    def test_firmware_that_cannot_go_on_ends_with_a_backtrace(self) -> None:
        cases = {
            "RNIC_REGISTER(RNIC_CPU_WATCHDOG) = 5000; for (;;);": "watchdog expired after 5000",
            "for (;;);": "still running",
            'RNIC_WRITE_CSR(mtvec, 0); __asm__("unimp");': "trap loop: .* illegal instruction",
            '__asm__("ebreak");': "status 128 after a trap: breakpoint",
            "((void (*)(void))0)();": "instruction fetch from unmapped address 0x00000000",
            "abort();": "status 134"}
        for code, what in cases.items():
            with self.subTest(code):
                said = self.fails(self.compile(f"void inner(void) {{ {code} }}\n"
                                               "void outer(void) { inner(); }\n"
                                               "int main(void) { outer(); }"),
                                  "--set", "sim.watchdog_us=200")
                self.assertRegex(said, rf"{what}.*(\n  #.*)* in inner\S* \(test.c:1\).*\n"
                                       r".* in outer\S+ \(test.c:2\)\n.* in main\S+ \(test.c:3\)")

    def test_a_stack_overflow_and_a_handler_that_retries_are_trap_loops(self) -> None:
        said = self.fails(self.compile("int main(void) { volatile int x = 1; return main() + x; }"))
        self.assertRegex(said, "(?s)the stack has overflowed.*trap loop")
        self.assertIn("trap loop", self.fails(self.compile(
            "uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) { return pc; }\n"
            'int main(void) { __asm__("unimp"); }')))
        many = HANDLER + 'int main(void) { for (int i = 0; i < 100; ++i) RAW("ecall"); }'
        self.assertEqual(len(self.uart(many)), 100)

    def test_a_handler_may_jump_back_to_the_main_loop(self) -> None:
        self.assertEqual(self.uart("""#include <setjmp.h>
            jmp_buf loop; volatile int traps;
            uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) { longjmp(loop, 1); }
            int main(void) {
              setjmp(loop);
              rnic_wait();
              if (++traps < 100) __asm__("ecall");
              puts("done");
            }"""), ["done"])

    def test_moving_to_another_stack_forgets_no_variable(self) -> None:
        said = self.fails(self.assemble("""
            .option norvc; li s0, 0x20000080; sw s0, 0(s0); li sp, 0x20000100; lw a0, 0(s0)
            sw s0, 0(s0); auipc sp, 0x10000; addi sp, sp, 0x100; lw a0, 0(s0)
            sw s0, 0(sp); addi sp, sp, 16; popped: lw a0, -16(sp); ecall"""))
        self.assertEqual(re.findall(r"nic0 .* in (\w+).*uninitialised", said), ["popped"])

    def test_the_watchdog_can_reboot_and_does_not_count_sleep(self) -> None:
        lines = self.uart(r"""__attribute__((section(".noinit"))) volatile int kept;
            int main(void) {
              if (RNIC_REGISTER(RNIC_CPU_BOOT)) return printf("again %d\n", kept);
              RNIC_REGISTER(RNIC_CPU_WATCHDOG) = RNIC_CPU_WATCHDOG_REBOOT | 1000;
              RNIC_WRITE_CSR(mie, RNIC_IRQ_TIMER); rnic_set_timer(50000); rnic_wait();
              kept = rnic_cycles() / 1000;
              for (;;);
            }""")
        self.assertEqual(lines, ["again 50"])


class ImageTest(CoreTest):
    def refused(self, name: str, why: str) -> None:
        for command in (SHORT, ["sweep", "demo"]):
            self.assertRegex(self.rnicsim(*command, "--firmware", name, status=2).stderr, why)

    def test_a_bad_file_says_what_is_wrong(self) -> None:
        self.refused("/bin/sh", "'/bin/sh' is for another architecture")
        self.refused(self.assemble("nop", "-march=rv64imc", "-mabi=lp64"), "64-bit RISC-V")
        self.refused(self.assemble("nop", "-march=rv32imfc", "-mabi=ilp32f"), "floating point")
        self.refused(self.assemble("nop", "-c"), "not a linked executable")
        self.refused(self.assemble("nop", "-Ttext=0x80000000"), "not fit the memory map.*0x8000")
        self.refused(self.assemble(".skip 0x40002"), "not fit the memory map.*0x1004000")
        self.refused(self.assemble("nop; .bss; .skip 0x100001"), "not fit the memory map")
        self.refused(self.assemble("nop", "-e", "0x10001000"), "entry point")
        self.refused("main.c", "not an ELF file")
        self.refused("none.elf", "none.elf")
        self.refused("referense", "the nearest is 'reference'")
        whole = (self.folder / "reference.elf").read_bytes()
        for length in (3, 40, 60, 5000, len(whole) - 1):
            (self.folder / "cut.elf").write_bytes(whole[:length])
            self.refused("cut.elf", "'cut.elf' is truncated")

    def test_aligned_variables_link_without_a_warning(self) -> None:
        self.write("aligned.c", """#include <stdio.h>
            _Alignas(64) int given[4] = {7};
            _Alignas(256) int cleared[4];
            int main(void) { printf("%d %d\\n", given[0], cleared[3]); }""")
        built = subprocess.run([harness.GCC, f"@{harness.RUNTIME}/options", "aligned.c",
                                f"{harness.RUNTIME}/start.S", f"{harness.RUNTIME}/runtime.c"],
                               cwd=self.folder, capture_output=True, text=True, check=True)
        self.assertEqual(built.stderr, "")
        self.assertRegex(self.fails("a.out"), "^nic0 uart: 7 0\n")

    def test_a_damaged_file_never_crashes_the_program(self) -> None:
        whole = (self.folder / self.compile("int main(void) { return 3; }")).read_bytes()
        rng = random.Random(1)
        for _ in range(30):
            damaged = bytearray(whole)
            for _ in range(rng.choice([2, 20])):
                at = rng.choice([rng.randrange(180), -rng.randrange(1, 900), -rng.randrange(9000)])
                damaged[at] = rng.randrange(256)
            (self.folder / "bad.elf").write_bytes(damaged)
            done = subprocess.run([harness.PROGRAM, *SHORT, "--firmware", "bad.elf", "--set",
                                   "sim.watchdog_us=200"], cwd=self.folder, capture_output=True,
                                  timeout=harness.TIMEOUT_S, check=False)
            self.assertIn(done.returncode, (1, 2), done.stderr)

    def test_the_tools_need_a_core_and_spare_the_image(self) -> None:
        for flags, why in ((["--gdb", "0"], "give --firmware"),
                           ([*REFERENCE, "--firmware-nic", "2", "--gdb", "0"], "no nic2"),
                           (["--firmware", "reference.elf", "--register-log", "reference.elf"],
                            "is an input")):
            self.assertIn(why, self.rnicsim(*SHORT, *flags, status=2).stderr)


class ReferenceTest(CoreTest):
    def test_perftest_moves_the_same_data_and_completions(self) -> None:
        same = re.compile(r"\.(cqes|payload_bytes|data_packets|doorbells)$")
        for test in TESTS:
            with self.subTest(test):
                command = ["perftest", test, "-n", "50"]
                builtin, core = self.result(*command), self.result(*command, *REFERENCE)
                counted = [{name: count for name, count in one["counters"].items()
                            if same.search(name)} for one in (builtin, core)]
                self.assertEqual(counted[0], counted[1])
                self.assertGreater(counted[0]["nic0.completion.cqes"], 0)
                self.assertAlmostEqual(core["results"][0]["gbps"], builtin["results"][0]["gbps"],
                                       delta=builtin["results"][0]["gbps"] / 50)
                self.assertGreater(core["counters"]["nic1.control.core_instructions"], 10000)
                self.assertEqual(core["counters"]["nic1.control.firmware_runs"], 0)
                self.assertNotIn("nic1.control.core_instructions", builtin["counters"])

    def test_the_digest_depends_on_no_tool_or_order(self) -> None:
        logs = ["--firmware-trace", "trace", "--firmware-profile", "profile",
                "--register-log", "log"]
        runs = [self.result(*SHORT, *REFERENCE, *flags) for flags in (
            [], ["--set", "sim.shuffle=5"], ["--set", "sim.lookahead_us=0"], logs)]
        self.assertEqual(len({run["sim"]["digest"] for run in runs}), 1)

        counters = runs[0]["counters"]
        trace = [line.split() for line in self.read("trace").splitlines()[1:]]
        self.assertEqual(len(trace), counters["nic0.control.core_instructions"])
        profile = [line.split() for line in self.read("profile").splitlines()[1:]]
        self.assertEqual(sum(int(row[0]) for row in profile), counters["nic0.control.core_cycles"])
        traced = Counter(line[3].split("+")[0] for line in trace)
        for row in profile:
            traced[row[3]] -= int(row[2])
        self.assertEqual(set(traced.values()), {0})
        self.assertRegex(self.read("log"), r"start_dma\S+ +write DMA_CONTROL = \w+ \(BYTES=0x40")

    def test_the_kit_builds_and_a_scenario_or_a_sweep_chooses_the_firmware(self) -> None:
        self.require("make")
        self.tool(harness.PROGRAM, "firmware-kit", "mine")
        self.write("mine/main.c", self.read("main.c").replace("reference firmware", "my own"))
        self.assertIn("Kept mine/main.c", self.tool(harness.PROGRAM, "firmware-kit", "mine"))
        self.tool("make", "-C", "mine")
        self.tool("riscv64-unknown-elf-strip", "mine/firmware.elf")
        flow = "[[flow]]\ntest = 'write_bw'\nsize = 64\niterations = 5\n"
        one = self.write("mine/one.toml",
                         flow + "[[hosts]]\nnumbers = [1]\nnic.firmware = 'firmware.elf'\n")
        self.assertEqual(self.rnicsim("run", one).stderr, "nic1 uart: my own\n")
        both = self.write("mine/both.toml", flow + "[settings]\nnic.firmware = 'firmware.elf'\n")
        self.assertEqual(self.rnicsim("run", both).stderr.count("my own"), 2)
        self.assertEqual(self.rnicsim("run", both, "--firmware", "Builtin").stderr, "")
        self.rnicsim("sweep", both, "--seeds", "1", "--firmware", "mine/firmware.elf")
        self.rnicsim("sweep", both, "--seeds", "1", "--firmware", self.assemble("ecall"), status=1)

    def test_firmware_that_polls_or_ticks_or_takes_interrupts_lets_the_run_end(self) -> None:
        start = """static struct rnic_firmware fw;
            uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) {
              if (cause == RNIC_CAUSE_TIMER) rnic_set_timer(rnic_cycles() + 3000);
              else rnic_firmware_run(&fw, RNIC_BUS);
              return pc;
            }
            int main(void) {"""
        enable = "RNIC_SET_CSR(mie, RNIC_IRQ_TIMER); RNIC_SET_CSR(mstatus, RNIC_MSTATUS_MIE);"
        for body in ("for (;;) rnic_firmware_run(&fw, RNIC_BUS);", enable + "for (;;);",
                     enable + "rnic_set_timer(0); for (;;) rnic_wait();"):
            elf = self.compile(start + body + "}", with_reference=True)
            self.assertEqual(self.result(*SHORT, "--firmware", elf)["results"][0]["messages"], 20)


if __name__ == "__main__":
    unittest.main()
