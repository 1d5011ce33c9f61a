"""Sweeps and scheduled flows as a user meets them. Usage: sweep_test.py RNICSIM [unittest flags]"""

import csv
import json
import signal
import statistics
import subprocess
import sys
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from program_rig import PROGRAM, ProgramTest  # noqa: E402

BASE = """
[settings]
host.cores = 8
[[flow]]
test = "write_bw"
size = 64
qp_pattern = "uniform"
messages = 1500
warmup = "100%"
qps = 128
"""
GRID = "seeds = 2\n" + BASE + "[grid]\nqps = [16, 128]\nnic.qp_cache.entries = '16..256 x4'\n"


class SweepTest(ProgramTest):
    def sweep(self, *args, status=0):
        return self.json_of("sweep", *args, status=status)

    def table(self, name):
        return list(csv.DictReader(self.read(name).splitlines()))

    def stored(self, folder):
        return [run for run in (self.folder / folder).glob("runs/*.json") if len(run.stem) == 16]


class Sweeps(SweepTest):
    def test_a_grid_gives_means_intervals_and_a_knee_that_follows_the_cache(self):
        result = self.sweep(self.write("grid.toml", GRID))
        rows = {(int(row["qps"]), int(row["nic.qp_cache.entries"])): row
                for row in self.table("grid.sweep/results.csv")}
        self.assertEqual(list(rows), [(q, e) for q in (16, 128) for e in (16, 64, 256)])
        misses = {key: float(row["qp_cache_miss_pct"]) for key, row in rows.items()}
        # With the warm-up left out, a cache that holds every context never misses.
        self.assertEqual([misses[16, 64], misses[128, 256]], [0, 0])
        self.assertGreater(misses[128, 16], misses[128, 64])
        self.assertGreater(misses[128, 64], 5)
        self.assertLess(float(rows[128, 16]["mpps"]), 0.8 * float(rows[128, 256]["mpps"]))
        # 240 more lines of 320 bytes, and their tags.
        more = int(rows[16, 256]["sram_bits"]) - int(rows[16, 16]["sram_bits"])
        self.assertTrue(240 * 2560 < more < 240 * 2610, more)

        point = result["points"][3]
        self.assertEqual([run["seed"] for run in point["runs"]], [1, 2])
        self.assertEqual(point["runs"][1]["settings"]["nic.qp_cache.entries"], 16)
        self.assertIn(point["runs"][1]["version"], self.rnicsim("--version").stdout)
        rates = [run["results"][0]["gbps"] for run in point["runs"]]
        self.assertAlmostEqual(point["results"][0]["gbps"], statistics.mean(rates))
        student = 12.7062  # 97.5% with one degree of freedom
        self.assertNotEqual(rates[0], rates[1])
        self.assertAlmostEqual(point["results"][0]["gbps_ci95"] / abs(rates[0] - rates[1]),
                               student / 2, places=3)

        alone = self.rnicsim("run", self.write("one.toml", BASE), "--seed", "2",
                             "--set", "nic.qp_cache.entries=16", "--json", "-")
        self.assertEqual(json.loads(alone.stdout)["sim"]["digest"], point["runs"][1]["digest"])

        self.rnicsim("sweep", "grid.sweep/results.json", "--csv", "a.csv", "--report", "a.html",
                     "--json", "a.json")
        for again, first in {"a.csv": "results.csv", "a.html": "report.html",
                             "a.json": "results.json"}.items():
            self.assertEqual(self.read(again), self.read("grid.sweep/" + first))

    def test_a_killed_sweep_resumes_and_equals_an_unbroken_one(self):
        self.write("grid.toml", GRID)
        self.rnicsim("sweep", "grid.toml", "--out", "whole")
        for sign in (signal.SIGKILL, signal.SIGINT):
            process = self.start("sweep", "grid.toml", "--out", sign.name, "-j", "1",
                                 stderr=subprocess.PIPE)
            while not self.stored(sign.name):
                time.sleep(0.002)
            process.send_signal(sign)
            self.assertIn(process.wait(), (-sign, 128 + sign))
            kept = {run: run.stat().st_mtime_ns for run in self.stored(sign.name)}
            self.assertLess(len(kept), 12)
            self.assertFalse((self.folder / sign.name / "results.csv").exists())
            self.assertIn("stored already", self.rnicsim("sweep", "grid.toml", "--out",
                                                         sign.name).stderr)
            self.assertEqual(kept, {run: run.stat().st_mtime_ns for run in kept})
            for name in ("results.csv", "results.json"):
                self.assertEqual(self.read(f"{sign.name}/{name}"), self.read(f"whole/{name}"))

    def test_stored_runs_serve_a_wider_grid_but_not_another_scenario(self):
        self.sweep(self.write("s.toml", "seeds = 1\n" + BASE), "--vary", "qps=1,2")
        self.stored("s.sweep")[0].write_text('{"format": 1, "ok"')
        self.assertIn("1 of 3 runs", self.rnicsim("sweep", "s.toml", "--vary", "qps=1..3").stderr)
        self.write("s.toml", "seeds = 1\n" + BASE.replace("64", "65"))
        self.assertNotIn("stored", self.rnicsim("sweep", "s.toml", "--vary", "qps=1..3").stderr)

    def test_a_file_that_changes_under_a_sweep_spoils_no_result(self):
        self.write("p.toml", "[settings]\npcie.lanes = 16\n")
        arguments = ["sweep", self.write("grid.toml", GRID), "--profile", "p.toml", "-j", "1"]
        process = self.start(*arguments, stderr=subprocess.PIPE)
        while not self.stored("grid.sweep"):
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        self.write("p.toml", "[settings]\npcie.lanes = 1\n")
        process.send_signal(signal.SIGCONT)
        self.assertIn("'p.toml' changed while the sweep ran", process.communicate()[0])
        self.write("p.toml", "[settings]\npcie.lanes = 16\n")
        points = self.sweep(*arguments[1:])["points"]
        self.assertEqual({run["settings"]["pcie.lanes"] for p in points for run in p["runs"]}, {16})

    def test_no_window_overstates_a_rate(self):
        self.write("w.csv", "qps,size,messages,outstanding\n4,512,200,256\n64,512,5000,4096\n"
                            "64,512,5000,256\n256,64K,300,256\n1,64,1,1\n")
        for point in self.sweep("w.csv", "--seeds", "1")["points"]:
            figures = point["results"][0]
            # One core posts a request in 145 ns at best.
            self.assertTrue(0 < figures["mpps"] < 6.9 and figures["gbps"] < 98.1, point["values"])
            self.assertLess(figures["gbps"], figures["line_pct"])

    def test_keys_mean_in_a_sweep_what_they_do_in_a_run(self):
        self.write("mix.csv", 'size_mix,messages\n"128,256",50\n')
        self.assertLess(self.sweep("mix.csv")["points"][0]["results"][0]["bytes"], 256)
        self.write("s.toml", "seeds = 1\n" + BASE + "[grid]\nflow.write_bw.qps = [2, 4]\n")
        points = self.sweep("s.toml", "--set", "qps=8", "--vary", "rate=500k..1Mx2")["points"]
        self.assertEqual([point["values"] for point in points],
                         [{"qps": "8", "rate": "500000"}, {"qps": "8", "rate": "1000000"}])
        one, two = (point["results"][0]["mpps"] for point in
                    self.sweep("s.toml", "--set", "qps=8", "--vary", "outstanding=1,2")["points"])
        self.assertAlmostEqual(two / one, 2, delta=0.1)

    def test_slurm_gives_the_same_table(self):
        arguments = ["sweep", self.write("it's $a grid.toml", GRID), "--seeds", "1", "--set",
                     "qps=128", "--out"]
        self.rnicsim(*arguments, "local")
        done = subprocess.run([HERE.parents[1] / "scripts/with-slurm", PROGRAM,
                               *arguments, "far %j", "--slurm"], cwd=self.folder,
                              capture_output=True, text=True, timeout=300)
        if done.returncode == 77:
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(len(list((self.folder / "far %j/slurm").glob("*.log"))), 3)
        for name in ("results.csv", "results.json"):
            self.assertEqual(self.read(f"far %j/{name}"), self.read(f"local/{name}"))

    def test_a_failed_point_loses_nothing_else(self):
        result = self.sweep(self.write("s.toml", "seeds = 1\n" + BASE), "--set", "qps=2",
                            "--vary", "link.loss=0,1", "--vary", "nic.qp_cache.entries=24,32",
                            "--vary", "nic.qp_cache.ways=8,16", status=1)
        self.assertEqual([point["ok"] for point in result["points"]],
                         [True, False, True, True] + [False] * 4)
        rows = self.table("s.sweep/results.csv")
        self.assertIn("not a multiple", rows[1]["error"])
        self.assertIn("completed with status", rows[4]["error"])
        self.assertGreater(float(rows[2]["gbps"]), 1)

    def test_find_stops_at_the_smallest_cache_that_meets_the_target(self):
        self.write("s.toml", "seeds = 1\n" + BASE.replace("uniform", "round-robin"))
        # LRU never misses on 128 QPs in turn if it has 128 lines, and always does with fewer.
        found = self.sweep("s.toml", "--find", "qp_cache_miss_pct<=0")["find"]["found"]
        self.assertEqual([one["values"] for one in found], [{"nic.qp_cache.entries": "128"}])
        done = self.rnicsim("sweep", "s.toml", "--find", "101%", status=1)
        self.assertIn("No cache size gives line_pct >= 101", done.stdout)

    def test_a_list_reads_the_same_from_a_spreadsheet(self):
        self.write("clean.csv", "test,size,iterations,link.length_m\nsend_lat,1024,9,2.5\n"
                                "read_bw,64,20,\n")
        self.write("saved.csv", "\ufeffMy points;;;\r\n\r\nTest;Size;Iterations;Link.Length_m\r\n"
                                "send_lat;1 024;9,00;2,5\r\nread_bw;64;20;\r\n;;;\r\n")
        self.assertEqual(self.sweep("clean.csv")["points"], self.sweep("saved.csv")["points"])

    def test_bad_input_is_refused_at_once_by_its_place(self):
        self.write("row.csv", "qps,size\n1,64\n\n2,big\n")
        self.write("column.csv", "qps,sise\n1,64\n")
        self.write("key.toml", BASE + "[grid]\npcie.lane = [4]\n")
        self.write("value.toml", BASE + "[grid]\npcie.lanes = [4, 5]\n")
        self.write("new.json", '{"format": 2}')
        huge = " ".join(f"--vary {key}=1..99999" for key in ("qps", "size", "mrs", "cqs", "rate"))
        for line, cause in {"row.csv": "row.csv:4: size", "column.csv": "column.csv:1: unknown key",
                            "key.toml": "key.toml:12: unknown key", "value.toml": "value.toml:12",
                            "new.json": "newer rnicsim", "qp-cach": "nearest is 'qp-cache'",
                            "qp-cache " + huge: "limit of 100000",
                            "qp-cache --vary qps=1..4000000000": "limit of 100000",
                            "qp-cache --vary qps=8..1": "never reaches",
                            "qp-cache --find fast": "--find", "qp-cache --set qps": "KEY=VALUE",
                            "qp-cache --vary flow.x.qps=1": "no flow called 'x'"}.items():
            with self.subTest(line):
                self.assertIn(cause, self.rnicsim("sweep", *line.split(), status=2).stderr)
        self.assertFalse([name for name in self.files() if name.endswith(".sweep")])


class Traffic(SweepTest):
    def perftest(self, line):
        return self.result("perftest", *line.split())

    def test_caches_change_the_timing_and_never_the_data(self):
        line = ("read_bw -b -q 40 --qp-pattern zipf --size-mix 0..64:3,65..9000 --messages 500 "
                "--mrs 20 --cqs 3 --footprint 16M --set host.cores=2 --set link.loss=0.002 -u 8")
        tiny = "".join(f" --set nic.{cache}_cache.entries=2" for cache in
                       ("qp", "cq", "key", "page", "read", "sent_wqe"))
        runs = [self.perftest(line + more) for more in ("", tiny, " --set sim.shuffle=5")]
        self.assertEqual(len({run["sim"]["bytes_verified"] for run in runs}), 1)
        self.assertLess(runs[1]["results"][0]["gbps"], runs[0]["results"][0]["gbps"])
        self.assertEqual(runs[2]["sim"]["digest"], runs[0]["sim"]["digest"])

    def test_a_closed_loop_obeys_littles_law(self):
        result = self.perftest("read_bw -s 4K -q 4 --outstanding 32 --messages 2000 --warmup 10%")
        figures = result["results"][0]
        self.assertAlmostEqual(figures["mpps"] * figures["latency_us"]["average"], 32, delta=0.7)

    def test_an_open_loop_keeps_its_rate_and_shows_overload_as_latency(self):
        light, heavy = (self.perftest(f"write_bw -s 4K --rate {rate} --arrivals even "
                                      "--messages 2000")["results"][0] for rate in ("500k", "6M"))
        self.assertAlmostEqual(light["mpps"], 0.5, delta=0.002)
        self.assertLess(light["latency_us"]["p50"], 4)
        # 2,000 frames of 4,194 bytes take 671 us at 100 Gb/s, and the last is due after 333.
        self.assertAlmostEqual(heavy["latency_us"]["max"], 671 - 333, delta=10)

    def test_an_rpc_takes_its_service_time(self):
        quick, slow = (self.perftest(f"rpc -n 50 --service-time {time}") for time in ("0ns", "5us"))
        self.assertEqual(slow["sim"]["bytes_verified"], 50 * 2 * 64)
        self.assertAlmostEqual(slow["results"][0]["latency_us"]["p50"]
                               - quick["results"][0]["latency_us"]["p50"], 5, delta=0.05)

    def test_a_trace_is_replayed(self):
        self.write("t.csv", "time_us,qp,op,bytes\n100,0x1a,write,1000\n100.5,7,SEND,0\n"
                            "101,0x1a,IBV_WR_RDMA_READ,5000\n150,7,fetch_add,8\n120,7,send,12\n")
        result = self.perftest("write_bw --trace t.csv")
        figures = result["results"][0]
        self.assertEqual((result["sim"]["bytes_verified"], figures["qps"]), (6020, 2))
        self.assertTrue(51 < figures["end_us"] - figures["start_us"] < 56)
        for row, cause in {"1,1,rite,8": "op", "1,1,write,": "bytes", "x,1,send,8": "time_us",
                           "1,1,fetch_add,4": "the size of an atomic"}.items():
            self.write("bad.csv", f"time_us,qp,op,bytes\n0,1,send,1\n{row}\n")
            done = self.rnicsim("perftest", "write_bw", "--trace", "bad.csv", status=2)
            self.assertIn("bad.csv:3: " + cause, done.stderr)

    def test_the_way_to_memory_costs_what_its_parts_do(self):
        def latency(settings):
            result = self.perftest(f"read_lat -s 64 -n 200 --set host.push_wqe=false {settings}")
            return result["results"][0]["latency_us"]["p50"]

        near = latency("")
        self.assertAlmostEqual(latency("--set host.buffers=far") - near, 0.108, delta=0.015)
        self.assertAlmostEqual(latency("--set host.iommu.on=true"), near, delta=0.015)
        # With one entry, the fetch of each WQE follows the write of a CQE, and misses.
        self.assertAlmostEqual(latency("--set host.iommu.on=true --set host.iommu.entries=1"),
                               near + 0.33, delta=0.015)
        slow = self.perftest("write_bw -n 50 --set host.buffers=gpu --set host.gpu.gbps=40")
        self.assertAlmostEqual(slow["results"][0]["gbps"], 40, delta=0.6)
        spread = "write_bw -s 512 --messages 3000 --footprint 16M --set host.iommu.on=true"
        small, large = (self.perftest(f"{spread} --set host.page_bytes={page}")["counters"]
                        for page in ("4K", "1G"))
        self.assertGreater(small["host1.iotlb_misses"], 2500)
        self.assertLess(large["host1.iotlb_misses"], 50)


if __name__ == "__main__":
    unittest.main()
