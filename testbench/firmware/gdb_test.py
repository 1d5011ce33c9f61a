"""The real gdb-multiarch on the management core."""

import json
import re
import signal
import socket
import subprocess
import unittest
from collections.abc import Sequence

import harness
from harness import SHORT, TIMEOUT_S


class GdbTest(harness.FirmwareTest):
    def spawn(self, *command: str) -> "subprocess.Popen[str]":
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE,
                                   stderr=subprocess.STDOUT, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def read_until(self, process: "subprocess.Popen[str]", pattern: str) -> "re.Match[str]":
        assert process.stdout is not None
        for line in process.stdout:
            if found := re.search(pattern, line):
                return found
        self.fail(f"{process.args} ended without '{pattern}'")

    def simulate(self, firmware: str, *flags: str,
                 test: Sequence[str] = SHORT) -> "subprocess.Popen[str]":
        simulator = self.spawn(harness.PROGRAM, *test, "--firmware", firmware, "--gdb", "0",
                               "--json", "out.json", *flags)
        self.port = self.read_until(simulator, r"target remote 127\.0\.0\.1:(\d+)")[1]
        return simulator

    def gdb(self, *commands: str) -> "subprocess.Popen[str]":
        """It is given no file: the symbols come over the connection."""
        self.require("gdb-multiarch")
        script = ["set debuginfod enabled off", f"target remote 127.0.0.1:{self.port}", *commands]
        return self.spawn("gdb-multiarch", "-batch", "-nx", *(f"-ex={line}" for line in script))

    def session(self, *commands: str) -> str:
        return self.gdb(*commands).communicate(timeout=TIMEOUT_S)[0]

    def assert_in_order(self, text: str, *patterns: str) -> None:
        at = 0
        for pattern in patterns:
            found = re.compile(pattern).search(text, at)
            assert found is not None, f"no '{pattern}' after character {at} of:\n{text}"
            at = found.end()

    def test_break_in_create_qp_print_step_and_continue_to_a_verified_transfer(self) -> None:
        simulator = self.simulate("reference", "--set", "sim.check=true")
        said = self.session(
            "break rnic_create_qp", "continue", "print/x fw->in.create_qp",
            "print/x RNIC_OP_CREATE_QP + 0", "backtrace", "monitor time", "shell sleep 0.1",
            "x/8192xw 0x40000000", "monitor registers", "monitor time", "step", "step", "stepi",
            "finish", "delete", "break rnic_modify_qp", "ignore 2 2", "continue", "monitor qp",
            "monitor cq", "monitor caches", "monitor qp 999", "monitor qp x", "delete", "continue")
        opcode = re.search(r"\$2 = (\w+)", said)
        assert opcode is not None, said
        self.assert_in_order(
            said, r"_start \(\)", r"Breakpoint 1, rnic_create_qp \(fw=.*qp.c:\d+",
            rf"\$1 = \{{opcode = {opcode[1]}, pd = ", r"in rnic_firmware_run", r"in main \(\)",
            r"0x40002004 CORE_KHZ = ", r"rnic_exists \(", "Value returned is .* = true",
            r"QP \d+: RC RTR, cached", r"CQ \d+: idle", r"qp_cache: \d+ entries.*\n  hits=\d+",
            "there is no QP 999", "'x'", "exited normally")
        times = re.findall(r"cycle \d+, .* instructions", said)
        self.assertEqual(times, [times[0]] * 2)
        self.assertEqual(simulator.wait(TIMEOUT_S), 0)
        debugged = json.loads(self.read("out.json"))
        self.assertTrue(debugged["ok"])
        self.assertEqual(debugged["results"][0]["messages"], 20)
        plain = self.result(*SHORT, "--firmware", "reference")
        self.assertEqual((debugged["sim"], debugged["counters"]), (plain["sim"], plain["counters"]))

    def test_watchpoints_changes_mistakes_and_the_last_stop(self) -> None:
        simulator = self.simulate(self.compile(r"""volatile int seen, given;
            int twice(int x) { return 2 * x; }
            int main(void) {
              seen = 41;
              int sum = given; sum += twice(seen);
              printf("sum %d\n", sum);
              RNIC_REGISTER(RNIC_CORE_KHZ) = 0;
              RNIC_WRITE_CSR(mscratch, 0x1234);
              __asm__("unimp");
              return 0;
            }
            uint32_t rnic_trap(uint32_t cause, uint32_t pc, uint32_t value) {
              static volatile int slow;
              while (slow < 100 * (given == 0 ? 100 : 1)) ++slow;
              exit(7);
            }"""))
        said = self.session(
            "break main", "continue", "watch seen", "continue", "set var given = 1000",
            "rwatch given", "continue", "delete", "break *twice", "continue", "set $a0 = 3",
            "delete", "awatch *(int*)0x40006000", "continue", "delete", "print *(int*)8",
            "print twice(21)", "continue", "continue", "print/x $mscratch", "print $mcause",
            "backtrace", "continue")
        self.assert_in_order(
            said, "Old value = 0\nNew value = 41", "Value = 1000", r"Breakpoint \d, twice \(x=41\)",
            "New value = 115", "Cannot access memory at address 0x8", r"= 42\n",
            "write to a read-only register", "SIGTRAP", "status 7", "SIGABRT", "= 0x1234", "= 2\n",
            "in rnic_trap", r"main \(\) at test.c:9", "exited with code 01")
        self.assertIn("nic0 uart: sum 1006", simulator.communicate(timeout=TIMEOUT_S)[0])

    def test_a_backtrace_leads_from_a_null_pointer_to_the_caller(self) -> None:
        self.simulate(self.compile("int get(int* from, int n) { return *from + n; }\n"
                                   "int main(void) { return get(0, 77); }"))
        frames = r"get \(from=(from@entry=)?0x0, n=(n@entry=)?77\) at test.c:1\n.* in main \(\)"
        self.assert_in_order(self.session("continue", "backtrace", "continue", "backtrace", "kill"),
                             "SIGTRAP", frames, "SIGABRT", frames)

    def test_ctrl_c_reaches_a_sleeping_core_and_kill_ends_the_run(self) -> None:
        simulator = self.simulate("reference", "--firmware-nic", "1",
                                  test=["perftest", "write_bw", "-a", "-n", "2000"])
        gdb = self.gdb("continue", "monitor backtrace", "monitor qp",
                       "print rnic_read(0, 0x2004) > 0", "kill")
        self.read_until(simulator, r"^ *2 +2000 ")
        gdb.send_signal(signal.SIGINT)
        self.assert_in_order(gdb.communicate(timeout=TIMEOUT_S)[0], "SIGINT",
                             "nic1 firmware.*asleep in wfi", "RC RT[RS]", r"\$1 = 1")
        self.assertIn("gdb killed", simulator.communicate(timeout=TIMEOUT_S)[0])
        self.assertEqual(simulator.returncode, 1)

    def test_a_run_that_fails_stops_in_gdb_first(self) -> None:
        simulator = self.simulate(self.compile("int main(void) { for (;;); }"),
                                  "--set", "sim.watchdog_us=200")
        self.assert_in_order(self.session("continue", "backtrace", "kill"),
                             "stall", "SIGABRT", r"#0 .*main \(\)")
        self.assertIn("stall", simulator.communicate(timeout=TIMEOUT_S)[0])

    def test_the_run_goes_on_when_gdb_leaves_and_a_signal_ends_the_wait(self) -> None:
        simulator = self.simulate("reference")
        self.assertIn("detached", self.session("break rnic_create_cq", "continue"))
        self.assertEqual(simulator.wait(TIMEOUT_S), 0)

        simulator = self.simulate("reference")
        busy = self.rnicsim(*SHORT, "--firmware", "reference", "--gdb", self.port, status=2)
        self.assertIn("cannot listen", busy.stderr)
        simulator.send_signal(signal.SIGINT)
        self.assertEqual(simulator.wait(TIMEOUT_S), 128 + signal.SIGINT)

    def test_a_malformed_packet_is_answered_with_an_error(self) -> None:
        simulator = self.simulate("reference")
        with socket.create_connection(("127.0.0.1", int(self.port)), TIMEOUT_S) as link:
            for packet in (b"m", b"Pzz", b"M20000000,4:x", b"Z2,", b"p1000", b"M10000000,1:00"):
                link.sendall(b"$%s#%02x" % (packet, sum(packet) % 256))
                self.assertEqual(link.makefile("rb").read(8), b"+$E01#a6", packet)
        self.assertEqual(simulator.wait(TIMEOUT_S), 0)


if __name__ == "__main__":
    unittest.main()
