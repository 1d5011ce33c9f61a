"""The analysis as a user meets it. Usage: analysis_test.py RNICSIM [unittest flags]"""

import csv
import html
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import unittest
from collections import defaultdict
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import PROGRAM, TIMEOUT_S, ProgramTest  # noqa: E402

EVERYTHING = "--report r.html --timeline t.json --series s.csv --prometheus p.txt"
THRASH = "write_bw -s 64 -q 512 -t 1 -n 8 --set host.cores=8 --set nic.qp_cache.entries=32"
ODD_NAME = '<b>"x",&'
INCAST = "[settings]\nfabric.hosts = 15\nnic.cc = 'dcqcn'\n" + "".join(
    f"[[flow]]\nname = '{ODD_NAME}{host}'\ntest = 'write_bw'\nclient = {host}\nserver = 0\n"
    "iterations = 6\n" for host in range(1, 15))


class AnalysisTest(ProgramTest):
    def command(self, line: str, **options: Any) -> "subprocess.CompletedProcess[str]":
        return self.rnicsim(*line.split(), **options)

    def report(self, line: str) -> Any:
        return self.json_of(*line.split())

    def perftest(self, line: str) -> Any:
        return self.report(f"perftest {line} --analyse")

    def period(self, line: str) -> Any:
        return self.perftest(line)["analysis"]["periods"][0]

    def scenario(self, text: str) -> str:
        (self.folder / "s.toml").write_text(text)
        return "run s.toml"


class Latency(AnalysisTest):
    def stages(self, line: str) -> dict[str, float]:
        """The mean of each stage up to the completion, in nanoseconds."""
        sums = self.period(line)["latency"][-1]
        return {name: ps / sums["requests"] / 1000 for name, ps in sums["stages_ps"].items()}

    def test_stages_sum_to_what_the_workload_measures(self) -> None:
        for line in ["write_lat -n 30", "send_lat -s 9000 -n 30", "read_lat -s 20000 -n 30",
                     "atomic_lat -n 30", "send_lat -c UD -n 30", "write_bw -s 64 -n 500 -q 3",
                     "send_bw -s 16K -n 100 -b", "read_bw -s 16K -n 100 -q 2 --warmup 20%",
                     "write_bw -c UC -n 30", "write_bw -n 40 --loopback", "send_bw -n 64 -l 8 -e",
                     "read_bw -n 60 --set link.loss=0.01 -u 8", "read_lat -n 9 --set pcie.gen=6",
                     "write_bw -s 512 -q 40 --qp-pattern zipf --messages 900 --warmup 25%",
                     "write_bw -s 4K --outstanding 32 --messages 900 --warmup 25%"]:
            with self.subTest(line):
                run = self.perftest(line)
                period, = run["analysis"]["periods"]
                for sums in period["latency"]:
                    self.assertEqual(sum(sums["stages_ps"].values()), sums["total_ps"])
                self.assertAlmostEqual(period["latency"][0]["mean_us"],
                                       run["results"][0]["latency_us"]["average"], delta=1e-9)

    def test_a_delay_shows_in_its_own_stage(self) -> None:
        test = "read_lat -s 4096 -n 40 --warmup 10% --set link.length_m=0 --set host.post_ns=100"
        before = self.stages(test)
        for setting, expected in [
                ("link.length_m=200", {"network": 1000, "return": 1000}),
                ("host.post_ns=600", {"post": 500}),
                # The responder's read crosses the link twice.
                ("pcie.link_latency_ns=430", {"doorbell": 300, "responder": 600, "poll": 300})]:
            after = self.stages(f"{test} --set {setting}")
            for stage, time in after.items():
                with self.subTest(setting=setting, stage=stage):
                    self.assertAlmostEqual(time - before[stage], expected.get(stage, 0), delta=25)
        # Headers, AETH, ICRC, FCS and preamble, at 100 Gb/s.
        self.assertAlmostEqual(before["response"], (4096 + 54 + 4 + 4 + 4 + 8) * 0.08, delta=1)

    def test_misses_show_in_the_context_stage(self) -> None:
        fits = self.stages(THRASH + " --set nic.qp_cache.entries=1024")
        self.assertLess(fits["context"], 30)
        self.assertGreater(self.stages(THRASH)["context"], 260)  # two crossings of PCIe

    def test_each_size_is_a_period_without_its_warm_up(self) -> None:
        run = self.report(self.scenario("[[flow]]\ntest = 'read_lat'\nsize = [8, 4096]\n"
                                        "iterations = 20\nwarmup = '50%'\n") + " --analyse")
        for period, result in zip(run["analysis"]["periods"], run["results"], strict=True):
            self.assertEqual((period["start_us"], period["end_us"]),
                             (result["start_us"], result["end_us"]))
            self.assertEqual(period["latency"][0]["requests"], 20)
        self.assertEqual({cache["cold"] for cache in run["analysis"]["caches"]
                          if cache["name"].endswith(("qp_cache", "key_cache"))}, {0})


class Loads(AnalysisTest):
    def test_known_bottlenecks(self) -> None:
        for line, name in [
                ("write_bw -n 100", "nic0.wire"),
                ("read_bw -n 100", "nic1.wire"),
                ("write_bw -n 50 --set pcie.lanes=4", "nic[01].pcie.(up|down)"),
                ("write_bw -n 50 --set nic.width_bits=128", "nic[01].datapath.(in|out)"),
                ("write_bw -s 64 -n 2000 --set host.post_ns=400", "host0.core0"),
                ("write_bw -n 50 --set pcie.tags=16", "nic0.pcie.dma"),
                (THRASH + " --set nic.qp_cache.misses=2", "nic[01].qp_cache"),
                (THRASH, "nic0.qp_cache"),
                ("write_bw -s 64 -n 500 --set nic.receive.packet_cycles=200",
                 "nic[01].receive_engines"),
                ("write_lat -n 50", "latency")]:
            with self.subTest(line):
                self.assertRegex(self.period(line)["bottleneck"], f"^{name}$")

    def test_one_narrow_host_is_named(self) -> None:
        run = self.report(self.scenario("[[hosts]]\nnumbers = '1'\npcie.lanes = 4\n[[flow]]\n"
                                        "test = 'write_bw'\niterations = 60\n") + " --analyse")
        period = run["analysis"]["periods"][0]
        self.assertEqual(period["bottleneck"], "nic1.pcie.up")
        wire = next(block for block in period["blocks"] if block["name"] == "nic0.wire")
        self.assertGreater(wire["stalls"]["the end of a pause"], 0.5)

    def test_utilisation_follows_from_the_rate(self) -> None:
        run = self.perftest("write_bw -s 4096 -n 1000 --set host.post_ns=1000")
        busy = {one["name"]: one["utilisation"] for one in run["analysis"]["periods"][0]["blocks"]}
        gbps = run["results"][0]["gbps"]
        self.assertAlmostEqual(busy["nic0.wire"], gbps / 100 * (4096 + 98) / 4096, delta=0.001)
        self.assertAlmostEqual(busy["host0.core0"], 1, delta=0.02)
        # 16 lanes carry 126 Gb/s; a 256-byte TLP takes 288 bytes, and the link layer a little.
        self.assertAlmostEqual(busy["nic1.pcie.up"], gbps / 126 * 288 / 256 + 0.01, delta=0.01)


class Caches(AnalysisTest):
    def cache(self, line: str) -> Any:
        return next(cache for cache in self.perftest(line)["analysis"]["caches"]
                    if cache["name"] == "nic1.qp_cache")

    def test_one_run_predicts_another_size(self) -> None:
        line = ("write_bw -s 64 -q 300 --qp-pattern zipf --messages 1500 --outstanding 1 "
                "--warmup 20% --set nic.qp_cache.ways=0 --set nic.qp_cache.entries=")
        small, large = self.cache(line + "8"), self.cache(line + "100")
        predicted = [misses for size, misses in small["lru"] if size <= 100][-1]
        self.assertEqual(predicted, large["misses"])
        self.assertLess(dict(large["optimum"])[100], large["misses"])
        self.assertLess(large["misses"], small["misses"])
        self.assertEqual(large["conflict"], 0)
        self.assertEqual(large["sram_bits"]["data"], 100 * 320 * 8)
        self.assertGreater(self.cache(line + "100 --set nic.qp_cache.ways=1")["conflict"], 0)

    def test_the_cache_aware_scheduler(self) -> None:
        line = ("perftest write_bw -s 4096 -q 64 -n 30 -t 4 -Q 1 --set nic.qp_cache.entries=32 "
                "--set nic.transmit.quantum_bytes=1 --set nic.transmit.engines=3 "
                "--set sim.check=true --set nic.scheduler.policy=")
        fifo, aware = self.report(line + "fifo"), self.report(line + "cache-aware")
        rates = [run["counters"]["nic0.qp_cache.hits"] /
                 (run["counters"]["nic0.qp_cache.hits"] + run["counters"]["nic0.qp_cache.misses"])
                 for run in (fifo, aware)]
        self.assertGreater(rates[1], rates[0] + 0.15)
        for run in (fifo, aware):
            self.assertEqual(run["sim"]["bytes_verified"], 4096 * 64 * 30)
        for extra, same in [("--set sim.shuffle=5", aware), ("--set nic.scheduler.skips=0", fifo)]:
            self.assertEqual(self.report(f"{line}cache-aware {extra}")["sim"]["digest"],
                             same["sim"]["digest"])
        self.assertIn("cache-aware",
                      self.command(line + "cache-aware --rtl qp_cache", status=2).stderr)


class Files(AnalysisTest):
    def test_watching_changes_nothing(self) -> None:
        # The second waits 67 ms for each ACK timeout, and starts after a minute.
        for text in [INCAST, "[settings]\nlink.loss = 0.2\nsim.watchdog_us = 2000\n[[flow]]\n"
                     "test = 'send_bw'\nsize = 100\niterations = 30\nstart = '60s'\n"]:
            line = self.scenario(text)
            plain = self.report(line)
            watched = self.report(f"{line} {EVERYTHING} --interval 700ns")
            del watched["analysis"]
            # That is the simulator's effort, which is greater since it takes fewer shortcuts.
        self.assertGreater(watched["sim"].pop("wake_ups"), plain["sim"].pop("wake_ups"))
        self.assertEqual(watched, plain)

    def test_timeline(self) -> None:
        self.command("perftest read_bw -s 9000 -n 40 -q 2 --timeline t.json")
        events = json.loads(self.read("t.json"))["traceEvents"]
        rows = defaultdict(list)
        arrows = defaultdict(list)
        for event in events:
            if event["ph"] == "X":
                start = round(event["ts"] * 1000)
                rows[event["pid"], event["tid"]].append(
                    (start, start + round(event["dur"] * 1000), event["name"]))
            elif event["ph"] in "sf":
                arrows[event["id"]].append(event)
        for slices in rows.values():
            requests = [one for one in slices if one[2] == "READ 9000 B"]
            self.assertTrue(all(a[1] <= b[0] for a, b in zip(requests, requests[1:])))
            for start, end, _ in slices:
                self.assertTrue(any(a <= start and end <= b for a, b, _ in requests))
        self.assertEqual(len(arrows), 2 * 80)
        for tail, head in arrows.values():
            self.assertNotEqual(tail["pid"], head["pid"])
            self.assertLessEqual(tail["ts"], head["ts"])
            for event in (tail, head):
                self.assertTrue(any(a <= round(event["ts"] * 1000) < b
                                    for a, b, _ in rows[event["pid"], event["tid"]]))
        self.assertEqual(sum(event["name"] == "poll" for event in events), 80)

    def test_interrupt(self) -> None:
        line = self.scenario("[[flow]]\ntest = 'write_bw'\nsize = [2, '256M']\niterations = 300\n")
        with subprocess.Popen([PROGRAM, *f"{line} {EVERYTHING}".split()], cwd=self.folder,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            assert process.stdout is not None
            next(text for text in process.stdout if "#bytes" in text)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=TIMEOUT_S)
        self.assertEqual(process.returncode, 130)
        self.assertGreater(len(json.loads(self.read("t.partial.json"))["traceEvents"]), 3000)
        self.assertIn("interrupted", self.read("r.partial.html"))
        self.assertTrue(self.read("s.partial.csv").endswith("\n"))

    def test_series_ends_at_the_counters(self) -> None:
        run = self.report(self.scenario(INCAST) + " --series s.csv --interval 25us")
        rows = list(csv.DictReader(self.read("s.csv").splitlines()))
        last = {row["name"]: int(row["value"]) for row in rows}
        self.assertEqual({name: last.get(name, 0) for name in run["counters"]}, run["counters"])
        self.assertEqual(last[f"flow.{ODD_NAME}1.bytes"], 6 * 65536)
        times = sorted({float(row["time_us"]) for row in rows})
        self.assertEqual({time % 25 for time in times[:-1]}, {0})
        sent = [int(row["value"]) for row in rows
                if row["name"] == "fabric.switch0.to_host0.tx_bytes"]
        self.assertAlmostEqual((sent[2] - sent[1]) * 8 / 25_000, 99.5, delta=2)

    def test_prometheus(self) -> None:
        counters = self.report(self.scenario(INCAST) + " --prometheus p.txt")["counters"]
        samples = dict(line.rsplit(" ", 1) for line in self.read("p.txt").splitlines()
                       if not line.startswith("#"))
        self.assertEqual(len(samples), len(counters))
        self.assertEqual(int(samples['rnicsim_nic_mac_tx_bytes_total{host="12"}']),
                         counters["nic12.mac.tx_bytes"])
        port = 'rnicsim_fabric_switch_port_ecn_marked_total{switch="switch0",to="host0"}'
        self.assertEqual(int(samples[port]), counters["fabric.switch0.to_host0.ecn_marked"])

    @unittest.skipUnless(shutil.which("promtool"), "promtool (Debian: prometheus) is not installed")
    def test_promtool_accepts_it(self) -> None:
        for line in [self.scenario(INCAST), "perftest write_lat -n 5"]:
            self.command(line + " --prometheus p.txt")
            done = subprocess.run(["promtool", "check", "metrics"], input=self.read("p.txt"),
                                  capture_output=True, text=True, check=False)
            self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def charts(self, name: str) -> Any:
        drawn = re.findall(r'data-chart="([^"]*)"', self.read(name))
        return {one["title"]: one["series"] for one in map(json.loads, map(html.unescape, drawn))}

    def test_a_long_pause_is_drawn_while_it_lasts(self) -> None:
        self.command("run pfc-storm --report r.html")
        paused = {one["name"]: one["points"] for one in self.charts("r.html")["Pause time"]}
        for name in ["nic0", "leaf0.to_spine0"]:
            during = [share for time_us, share, *_ in paused[name] if 1000 < time_us < 4000]
            self.assertAlmostEqual(min(during), 100, delta=0.5)
            self.assertAlmostEqual(max(during), 100, delta=0.5)

    def test_report(self) -> None:
        self.command(self.scenario(INCAST) + " --report r.html")
        page = self.read("r.html")
        self.assertNotIn(ODD_NAME, page)
        charts = self.charts("r.html")
        rates = charts["Rate of each flow: the 12 busiest of 14"]
        self.assertEqual(len(rates), 12)
        points = rates[0]["points"]
        sent = sum((b[0] - a[0]) * b[1] for a, b in zip(points, points[1:])) * 1000 / 8
        self.assertAlmostEqual(sent / (6 * 65536), 1, delta=0.02)
        for title in ["Queue depth", "ECN marks"]:
            self.assertEqual(charts[title][0]["name"], "switch0.to_host0")
        self.assertEqual(len(charts["Completion time of the flows"][0]["points"]), 14)
        self.assertIn("Bottleneck: switch0.to_host0", page)
        self.command("perftest write_bw -n 5 --report r.html")
        self.assertIn("Pause time: none was seen", self.read("r.html"))

    def test_bad_input(self) -> None:
        for flags, message in [("--series s.csv --interval 5", "--interval"),
                               ("--series s.csv --interval 0us", "10 ns"),
                               ("--interval 5us", "needs --series or --report"),
                               ("--report no/r.html", "--report"),
                               ("--timeline a --series a", "the same file")]:
            self.assertIn(message, self.command("perftest write_lat " + flags, status=2).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_full_disk_spares_the_earlier_file(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for flag in EVERYTHING.split()[::2]:
            (self.folder / "out").write_text("earlier")
            done = self.command(f"perftest write_lat -n 50 {flag} out", status=2, preexec_fn=limit)
            self.assertIn("cannot write 'out'", done.stderr)
            self.assertEqual([path.read_text() for path in self.folder.iterdir()], ["earlier"])


if __name__ == "__main__":
    unittest.main()
