"""Congestion control as a user meets it. Usage: congestion_test.py RNICSIM [unittest flags]"""

import json
import os
import shutil
import struct
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import ProgramTest, sets  # noqa: E402

HERE = Path(__file__).resolve().parent
WRITES = ["perftest", "write_bw", "-s", "65536", "-n", "100"]
WIRE_BYTES = 4096 + 82

FIXED = """#include <rnic_cc.h>
static void on_event(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) {
  if (event->kind != event->parameters[2]) return;
  if (event->parameters[0]) flow->rate_kbps = (uint32_t)event->parameters[0];
  if (event->parameters[1]) flow->window_bytes = (uint32_t)event->parameters[1];
}
RNIC_CC_ALGORITHM(RNIC_CC_WANTS_SENDS | RNIC_CC_WANTS_ACKS | RNIC_CC_WANTS_CNPS, on_event)
"""


def frames(path: Path) -> list[bytes]:
    data, offset, found = path.read_bytes(), 24, []
    while offset < len(data):
        length = struct.unpack_from("<I", data, offset + 8)[0]
        found.append(data[offset + 16:offset + 16 + length])
        offset += 16 + length
    return found


class CongestionTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["RNICSIM_CACHE"] = str(self.folder / "cache")

    def gbps(self, *settings: str) -> float:
        return float(self.result(*WRITES, *sets(*settings))["results"][0]["gbps"])


class OwnAlgorithm(CongestionTest):
    def test_a_rate_and_a_window_hold(self) -> None:
        own = "nic.cc=" + self.write("Fixed rate.c", "\ufeff" + FIXED.replace("\n", "\r\n"))
        self.assertAlmostEqual(self.gbps(own, "nic.congestion.p0=10000000"),
                               10 * 4096 / WIRE_BYTES, delta=0.05)
        # Ten packets in each round trip of 100 us, and the 2 us or so that the NICs add.
        slow = self.gbps(own, f"nic.congestion.p1={10 * WIRE_BYTES}", "link.length_m=10000")
        self.assertAlmostEqual(slow, 10 * 4096 * 8 / 102_000, delta=0.1)

    def test_each_event_reaches_it(self) -> None:
        own = ["nic.cc=" + self.write("fixed.cpp", FIXED), "nic.congestion.p0=5000000"]
        causes: dict[int, list[str]] = {1: [], 2: [], 3: ["link.ecn=0.01"], 4: ["link.loss=0.01"],
                                        6: ["link.loss=0.05"]}
        for kind, cause in causes.items():
            with self.subTest(kind=kind):
                run = [*WRITES, *sets(*own, f"nic.congestion.p2={kind}")]
                paced = "nic0.dcqcn.rp_limited_packets"
                self.assertGreater(self.result(*run, *sets(*cause))["counters"][paced], 0)
                if cause:
                    self.assertEqual(self.result(*run)["counters"][paced], 0)

    def test_the_example_beside_a_scenario_and_as_a_library(self) -> None:
        (self.folder / "work").mkdir()
        shutil.copy(HERE / "example/dctcp.c", self.folder / "work")
        flow = "[[flow]]\ntest = 'write_bw'\nsize = '64KiB'\niterations = 100\n"
        scenario = self.write("work/own.toml", "[settings]\nnic.cc = 'dctcp.c'\n" + flow)
        self.assertGreater(self.result("run", scenario)["results"][0]["gbps"], 90)
        marked = self.result("run", scenario, *sets("link.ecn=0.3"))
        self.assertLess(marked["results"][0]["gbps"], 60)
        subprocess.run(["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-I",
                        str(HERE.parents[1] / "model/protocol"), "work/dctcp.c", "-o", "own.so"],
                       cwd=self.folder, check=True)
        ready = self.result("run", scenario, *sets("link.ecn=0.3", "nic.cc=own.so"))
        self.assertEqual(ready["sim"]["digest"], marked["sim"]["digest"])

    def test_it_is_compiled_again_only_when_it_changes(self) -> None:
        own = sets("nic.cc=" + self.write("own.c", FIXED))
        self.rnicsim("params", *own)
        self.environment["PATH"] = ""
        self.rnicsim("params", *own)
        self.write("own.c", FIXED + "\n")
        self.assertIn("cannot compile", self.rnicsim("params", *own, status=2).stderr)

    def test_bad_files_are_named(self) -> None:
        old = "const struct { int version; } rnic_cc = {7};\n"
        for name, text, message in [("absent.c", None, "no file 'absent.c'"),
                                    ("bbr", None, "none, dcqcn, timely, nscc"),
                                    ("own.py", "", "no .c, .cc, .cpp or .so"),
                                    ("own.so", "text", "cannot load 'own.so'"),
                                    ("empty.c", "", "no RNIC_CC_ALGORITHM"),
                                    ("old.c", old, "version 7"),
                                    ('a"b.c', "\n\nint x = ;\n", 'a"b.c:3')]:
            with self.subTest(name):
                if text is not None:
                    self.write(name, text)
                error = self.rnicsim(*WRITES, *sets("nic.cc=" + name), status=2).stderr
                self.assertIn(message, error)
                self.assertIn("nic.cc", error)


class BuiltIn(CongestionTest):
    def test_only_an_algorithm_that_wants_it_has_marks_echoed(self) -> None:
        for algorithm in ["dcqcn", "timely", "nscc"]:
            counters = self.result(*WRITES, *sets("nic.cc=" + algorithm, "link.ecn=0.05"),
                                   "--pcap", "run.pcap")["counters"]
            acks = [frame for frame in frames(self.folder / "run.pcap") if frame[42] == 0x11]
            echoes = sum(1 for ack in acks if ack[46] & 0x40)
            marks = counters["nic1.dcqcn.np_ecn_marked_roce_packets"]
            self.assertEqual(marks > 0, algorithm != "timely")
            self.assertEqual(echoes, marks if algorithm == "nscc" else 0)
            self.assertEqual(counters["nic0.dcqcn.rp_ecn_echoes"], echoes)

    def test_all_deliver_under_faults_in_any_order_of_blocks(self) -> None:
        faults = sets("link.ecn=0.05", "link.loss=0.01", "link.reorder=0.01", "link.duplicate=0.01",
                      "nic.qp_cache.entries=4", "nic.qp_cache.ways=2", "nic.nscc.base_rtt_ns=1000",
                      "nic.timely.low_ns=0", "nic.dcqcn.min_rate_mbps=1000")
        for chosen in ["nic.cc=timely", "nic.cc=nscc", "nic.dcqcn.variant=connectx"]:
            for test in ["write_bw", "read_bw", "send_bw"]:
                with self.subTest(chosen=chosen, test=test):
                    run = ["perftest", test, "-s", "9000", "-n", "30", "-q", "8", "-b", *faults,
                           *sets(chosen)]
                    self.assertEqual(self.result(*run)["sim"]["digest"],
                                     self.result(*run, *sets("sim.shuffle=5"))["sim"]["digest"])


class Incast(CongestionTest):
    def test_each_algorithm_shares_a_port_without_pauses(self) -> None:
        flows = "".join(f"[[flow]]\ntest = 'write_bw'\nclient = {host}\nserver = 0\n"
                        "iterations = 600\n" for host in range(1, 5))
        scenario = self.write("incast.toml", "[settings]\nfabric.hosts = 5\n" + flows)

        def run(*args: str) -> Any:
            done = self.rnicsim("run", scenario, *sets("link.gbps=40"), *args, "--json", "-")
            return json.loads(done.stdout)

        def end_us(result: Any) -> Any:  # not cycles, since the profiles' clocks differ
            return max(flow["end_us"] for flow in result["results"])

        free = run(*sets("nic.cc=none"))
        self.assertGreater(free["counters"]["fabric.pause_frames"], 1000)
        paper = sets("switch.ecn_kmin_bytes=5000", "switch.ecn_kmax_bytes=200000",
                     "switch.ecn_pmax=0.01")
        timely = sets("nic.cc=timely", "nic.timely.low_ns=15000")
        for chosen in [paper, ["--profile", "cx5-ecn-100g"], timely, sets("nic.cc=nscc"),
                       sets(f"nic.cc={HERE}/example/dctcp.c")]:
            with self.subTest(chosen):
                result = run(*chosen)
                rates = [flow["gbps"] for flow in result["results"]]
                self.assertEqual(result["counters"]["fabric.pause_frames"], 0)
                self.assertGreater(sum(rates) ** 2 / (4 * sum(rate ** 2 for rate in rates)), 0.95)
                self.assertGreater(end_us(free) / end_us(result), 0.8)


@unittest.skipUnless(shutil.which("verilator"), "needs Verilator")
class Rtl(CongestionTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment = dict(os.environ)

    def test_the_digest_is_that_of_the_model(self) -> None:
        run = ["perftest", "write_bw", "-s", "9000", "-n", "60", "-q", "8", "-b", "--json", "-",
               *sets("link.ecn=0.05", "link.loss=0.005", "nic.qp_cache.entries=4",
                     "nic.qp_cache.ways=2", "nic.dcqcn.cnp_interval_ns=2000",
                     "nic.dcqcn.increase_period_ns=3000", "nic.dcqcn.increase_bytes=8000",
                     "nic.dcqcn.min_rate_mbps=1000", "pcie.lanes=2", "nic.mac.xoff_bytes=16384",
                     "nic.mac.xon_bytes=8192")]
        for setting in ["nic.dcqcn.cnp_scope=qp", "nic.dcqcn.cnp_scope=port", "sim.shuffle=3",
                        "cosim.scoreboard=false", "nic.cc=none"]:
            with self.subTest(setting):
                plain = json.loads(self.rnicsim(*run, *sets(setting)).stdout)
                rtl = json.loads(self.rnicsim(*run, *sets(setting), "--rtl", "dcqcn").stdout)
                self.assertEqual(rtl["sim"]["digest"], plain["sim"]["digest"])
                for name, count in plain["counters"].items():
                    self.assertEqual(rtl["counters"][name], count, name)
                if setting.startswith("nic.dcqcn"):
                    self.assertGreater(rtl["cosim"]["dcqcn"]["compared"], 1000)
                    self.assertGreater(rtl["counters"]["nic0.mac.tx_pause_frames"], 0)

    def test_what_it_does_not_implement_is_named(self) -> None:
        for key, value in [("nic.cc", "nscc"), ("nic.dcqcn.variant", "connectx")]:
            done = self.rnicsim(*WRITES, *sets(f"{key}={value}"), "--rtl", "dcqcn", status=2)
            self.assertRegex(done.stderr, f"{key}: .* not {value}")


if __name__ == "__main__":
    unittest.main()
