"""Debian's own verbs programs under `rnicsim exec`, and DMA on a program's memory."""

import itertools
import json
import re
import unittest
from typing import Sequence

from exec_rig import GUEST, PROGRAM, ExecTest, Run

PROFILE = ["--profile", "cx5-100g"]
OPERATIONS = ["write", "read", "send", "atomic"]


class PairTest(ExecTest):
    def pair(self, line: str, server: str = "127.0.0.1", flags: Sequence[str] = PROFILE) -> Run:
        return self.exec(line.split(), [*line.split(), server], flags=flags)

    def row(self, run: Run) -> list[float]:
        """The last result that a perftest client has printed."""
        rows = [line for line in run.lines(1) if re.fullmatch(r"(\s+[\d.]+){5,}\s*", line)]
        self.assertTrue(rows, run.text)
        return [float(word) for word in rows[-1].split()]


class Memory(ExecTest):
    def test_dma_reaches_any_memory_at_its_own_time(self) -> None:
        self.assert_figures(self.exec([GUEST, "dma"]).figures(), {"mixed": 2000}, delta=1)


class Pingpong(PairTest):
    def test_each_transport(self) -> None:
        for kind, mode in itertools.product(["rc", "uc", "ud", "srq"], ["", "-e"]):
            with self.subTest(kind=kind, mode=mode):
                run = self.pair(f"ibv_{kind}_pingpong -g 0 -s 1024 -n 50 -c {mode}")
                self.assertRegex("\n".join(run.lines(1)), r"\n50 iters in ")
                self.assertNotIn("invalid data", run.text)
                self.assertGreaterEqual(run.json["sim"]["data_packets"], 100)


class Perftest(PairTest):
    def built_in(self, test: str, flags: str) -> dict[str, float]:
        words = [PROGRAM, "perftest", test, *flags.split(), *PROFILE, "--json", "-"]
        result = json.loads(self.call(words).stdout)["results"][0]
        return {"mpps": result["mpps"], "latency": result["latency_us"]["p50"]}

    def test_bandwidth_is_that_of_the_built_in_workload(self) -> None:
        cases = [(name, "-n 1000" if name == "atomic" else "-n 200") for name in OPERATIONS]
        cases += [("write", "-s 64 -n 2000"), ("write", "-s 4096 -n 300 -q 4"),
                  ("write", "-n 200 -b"), ("read", "-n 200 -e")]
        for name, flags in cases:
            with self.subTest(name=name, flags=flags):
                mpps = self.row(self.pair(f"ib_{name}_bw {flags}"))[4]
                self.assertAlmostEqual(mpps / self.built_in(f"{name}_bw", flags)["mpps"], 1,
                                       delta=0.03)

    def test_latency_is_that_of_the_built_in_workload(self) -> None:
        cases = [(name, "-n 200") for name in OPERATIONS]
        for name, flags in [*cases, ("write", "-n 50 -s 65536"), ("send", "-n 200 -e")]:
            with self.subTest(name=name, flags=flags):
                typical = self.row(self.pair(f"ib_{name}_lat {flags}"))[4]
                self.assertAlmostEqual(typical / self.built_in(f"{name}_lat", flags)["latency"], 1,
                                       delta=0.03)

    def test_variants(self) -> None:
        lines = [f"ib_{name}_{kind} -R" for name in OPERATIONS for kind in ["bw", "lat"]]
        lines += [f"ib_{name}_bw {flag}" for name in OPERATIONS for flag in ["-q 3", "-b"]]
        lines += [f"ib_{name}_{kind} -e" for name in OPERATIONS[1:] for kind in ["bw", "lat"]]
        for line in lines:
            with self.subTest(line=line):
                run = self.pair(f"{line} -n 20", "192.0.2.1")
                self.assertGreater(self.row(run)[4], 0)
                self.assertGreaterEqual(run.json["sim"]["data_packets"], 20)

    def test_runs_repeat_exactly(self) -> None:
        for line in ["ib_write_lat -n 100", "ib_send_bw -R -b -n 50"]:
            first = self.pair(line)
            again = self.pair(line)
            self.assertEqual(first.text, again.text)
            self.assertEqual(first.json, again.json)
            literal = self.pair(line, flags=[*PROFILE, "--set", "sim.beat_by_beat=true"])
            self.assertEqual(first.json["sim"]["digest"], literal.json["sim"]["digest"])

    def test_rtl_and_firmware(self) -> None:
        line = "ib_write_bw -s 4096 -n 20"
        plain = self.pair(line, flags=[])
        with_rtl = self.pair(line, flags=["--rtl", "icrc"])
        self.assertEqual(with_rtl.json["sim"]["digest"], plain.json["sim"]["digest"])
        self.assertGreaterEqual(with_rtl.json["cosim"]["icrc"]["compared"], 40)
        with_core = self.pair(line, flags=["--firmware", "reference"])
        self.assertGreater(with_core.json["sim"]["cycles"], plain.json["sim"]["cycles"])
        self.assertAlmostEqual(self.row(with_core)[4] / self.row(plain)[4], 1, delta=0.03)

    def test_a_scenario_gives_the_fabric_and_the_faults(self) -> None:
        (self.folder / "lossy.toml").write_text(
            "format = 1\n[settings]\nfabric.hosts = 4\n"
            "[[fault]]\naction = 'drop'\noperation = 'write'\nnth = 5\nfrom = 3\n")
        line = "ib_write_bw -n 20".split()
        run = self.exec(line, line, [*line, "host0"], [*line, "host1"], flags=[
            "--scenario", "lossy.toml", "--pcap", "a.pcap", "--timeline", "a.json"])
        self.assertEqual(run.json["faults"][0]["fired"], 1)
        self.assertEqual([p["status"] for p in run.json["programs"]], [0] * 4)
        self.call([PROGRAM, "check", "a.pcap"])
        self.assertIn("host3 requester", (self.folder / "a.json").read_text())


class Analysis(PairTest):
    def test_each_burst_is_a_period_and_nothing_is_disturbed(self) -> None:
        script = "sleep $0; ib_write_bw -n 50 $1 && sleep $0 && ib_read_lat -s 8 -n 30 $1"
        programs = ["sh", "-c", script, "0"], ["sh", "-c", script, "1", "host0"]
        run = self.exec(*programs, flags=[*PROFILE, "--report", "a.html"])
        writes, reads = run.json["analysis"]["periods"]
        self.assertEqual([(one["flow"], one["bytes"], one["requests"])
                          for one in writes["latency"] + reads["latency"]],
                         [("host1 WRITE", 65536, 50), ("host1 READ", 8, 30)])
        self.assertEqual([writes["bottleneck"], reads["bottleneck"]], ["nic1.wire", "latency"])
        # 800 packets of 4,096 bytes and 82 of overhead, at 100 Gb/s.
        self.assertAlmostEqual(writes["end_us"] - writes["start_us"], 267.4, delta=5)
        self.assertAlmostEqual(reads["latency"][0]["mean_us"], self.row(run)[5], delta=0.1)
        self.assertTrue(run.json["analysis"]["caches"])
        self.assertNotIn("Rate of each flow: none", (self.folder / "a.html").read_text())
        plain = self.exec(*programs, flags=PROFILE)
        self.assertEqual(plain.json["sim"]["digest"], run.json["sim"]["digest"])

    def test_connecting_is_no_burst(self) -> None:
        line = "ucmatose -C 0".split()
        run = self.exec(line, [*line, "-s", "192.0.2.1"], flags=["--analyse"])
        self.assertEqual(run.json["analysis"]["periods"], [])


class Qperf(ExecTest):
    def test_rc_and_ud(self) -> None:
        tests = ["rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat",
                 "rc_rdma_write_bw", "rc_rdma_write_lat", "rc_rdma_write_poll_lat",
                 "rc_compare_swap_mr", "rc_fetch_add_mr", "ver_rc_compare_swap",
                 "ver_rc_fetch_add", "ud_bw", "ud_bi_bw", "ud_lat"]
        # Each lasts 10 ms, which is one tick of qperf's clock.
        run = self.exec(["qperf"], ["qperf", "host0", "-t", "1", "-uu", *tests, "quit"],
                        flags=["--alarm-scale", "100", "--profile", "cx5-25g"])
        found = dict(re.findall(r"(\w+):\n +\w+ += +(\d+)", "\n".join(run.lines(1))))
        self.assertEqual(list(found), tests, run.text)
        self.assertNotIn("0", found.values())
        self.assertAlmostEqual(int(found["rc_bw"]) * 8 / 25e9, 0.95, delta=0.05)


if __name__ == "__main__":
    unittest.main()
