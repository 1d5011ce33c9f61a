"""Workloads of many hosts as a user meets them. Usage: collectives_test.py RNICSIM [unittest flags]
"""

import csv
import json
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import ProgramTest, sets  # noqa: E402

SCENARIOS = Path(__file__).resolve().parent.parent / "scenario" / "scenarios"
# Of 100 Gb/s, in packets of 4,096 bytes with 82 of headers, FCS, preamble and gap.
PAYLOAD_GBPS = 100 * 4096 / (4096 + 82)

EVERY_KIND = """
[[flow]]
test = "incast"
operation = "read"
size = "8K"
iterations = 10
[[flow]]
test = "permutation"
operation = "send"
size = 3000
iterations = 10
[[flow]]
test = "ring_allreduce"
size = [8, 70004]
chunk_size = 1000
qps = 3
tx_depth = 2
rx_depth = 4
iterations = 2
[[flow]]
test = "Tree all-reduce"
size = 50004
chunk_size = "2K"
stride = 2
[[flow]]
test = "all_to_all"
size = "40K"
chunk_size = "3K"
[[flow]]
test = "NVMe-oF"
hosts = "0-4"
targets = [0, 3]
size = 8704
qps = 2
reads = "50%"
outstanding = 4
iterations = 40
"""
EVERY_KIND_BYTES = 4 * 10 * 8192 + 5 * (10 * 3000 + 2 * 70012 + 50004 + 40960 + 40 * 8704)


class GroupTest(ProgramTest):
    def scenario(self, hosts: int, flows: str) -> str:
        """The flows start at line 4."""
        (self.folder / "s.toml").write_text(
            f"[settings]\nfabric.hosts = {hosts}\nswitch.ecn = false\n{flows}")
        return "s.toml"

    def run_json(self, scenario: str, *settings: str) -> Any:
        return self.json_of("run", scenario, *sets(*settings))

    def one(self, hosts: int, test: str, /, *settings: str, **keys: object) -> Any:
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        scenario = self.scenario(hosts, f"[[flow]]\ntest = '{test}'\n{lines}")
        return self.run_json(scenario, *settings)["results"][0]

    def assert_near_below(self, value: float, ceiling: float, share: float) -> None:
        self.assertLessEqual(value, ceiling)
        self.assertGreater(value, share * ceiling)


class Pairs(GroupTest):
    def test_an_incast_fills_one_link_evenly(self) -> None:
        for operation in "write", "read":
            result = self.one(5, "incast", targets=2, operation=operation, iterations=32,
                              outstanding=4, warmup="25%")
            self.assertAlmostEqual(result["gbps"], PAYLOAD_GBPS, delta=0.5)
            self.assertGreater(result["fairness"], 0.99)
            self.assertEqual([part["flow"] for part in result["parts"]],
                             [f"incast.{host}-2" for host in (0, 1, 3, 4)])

    def test_a_slow_sender_lowers_the_fairness(self) -> None:
        scenario = self.scenario(3, "[[flow]]\ntest = 'incast'\niterations = 20\n"
                                    "[[hosts]]\nnumbers = 1\nlink.gbps = 25")
        result = self.run_json(scenario)["results"][0]
        slow, fast = (part["gbps"] for part in result["parts"])
        self.assertGreater(fast, 2 * slow)
        self.assertAlmostEqual(result["fairness"], (slow + fast) ** 2 / 2 / (slow ** 2 + fast ** 2))

    def test_a_permutation_gives_each_host_another(self) -> None:
        result = self.one(7, "permutation", iterations=20)
        ways = [part["flow"].split(".")[1].split("-") for part in result["parts"]]
        self.assertEqual(sorted(to for _, to in ways), list("0123456"))
        self.assertFalse([way for way in ways if way[0] == way[1]])
        self.assert_near_below(result["gbps"], 7 * PAYLOAD_GBPS, 0.9)
        shifted = self.one(7, "permutation", hosts=[1, 4, 5], stride=2, iterations=1)
        self.assertEqual([part["flow"][-3:] for part in shifted["parts"]], ["1-5", "4-1", "5-4"])


class Collectives(GroupTest):
    def test_a_ring_takes_the_hosts_in_the_order_given(self) -> None:
        for hosts, crossings in ([0, 1, 2, 3], 1), ([0, 2, 1, 3], 2):
            scenario = self.scenario(4, f"[[flow]]\ntest = 'ring_allreduce'\nhosts = {hosts}")
            result = self.run_json(scenario, "fabric.topology=leaf-spine", "fabric.spines=1",
                                   "fabric.hosts_per_leaf=2", "fabric.uplink_gbps=50")
            self.assert_near_below(result["results"][0]["busbw_gbps"],
                                   PAYLOAD_GBPS / 2 / crossings, 0.8)

    def test_large_ones_come_near_the_link_rate(self) -> None:
        for test, on_link, share in (("ring_allreduce", 2 * 7 / 8, 0.93),
                                     ("all_to_all", 7 / 8, 0.9),
                                     ("tree_allreduce", 2 * 7 / 8, 0.7)):
            result = self.one(8, test, size="1MiB", chunk_size="16K")
            self.assertAlmostEqual(result["algbw_gbps"], 8 * 2 ** 20 / result["time_us"] / 1000)
            self.assertAlmostEqual(result["time_us"], result["end_us"] - result["start_us"])
            self.assertAlmostEqual(result["busbw_gbps"], result["gbps"] * on_link)
            self.assert_near_below(result["busbw_gbps"], PAYLOAD_GBPS, share)

    def test_a_ring_takes_a_step_for_each_host_and_a_tree_for_each_level(self) -> None:
        ring, tree = ([self.one(hosts, test, size=256)["time_us"] for hosts in (4, 32)]
                      for test in ("ring_allreduce", "tree_allreduce"))
        self.assertAlmostEqual(ring[1] / ring[0], 31 / 3, delta=1.5)
        self.assertAlmostEqual(tree[1] / tree[0], 5 / 2, delta=0.5)

    def test_a_slow_core_sets_the_time(self) -> None:
        # A host adds or copies each of its words once.
        result = self.one(4, "ring_allreduce", size="256K", reduce_gbps=10)
        self.assert_near_below(result["algbw_gbps"], 10, 0.85)

    def test_chunks_pipeline_a_tree(self) -> None:
        whole, chunked = (self.one(8, "tree_allreduce", size="512K", chunk_size=size)["time_us"]
                          for size in ("1M", "8K"))
        self.assertLess(chunked, 0.6 * whole)


class Storage(GroupTest):
    def test_an_idle_drive_adds_its_own_time(self) -> None:
        quick, slow = (self.one(2, "nvme_of", outstanding=1, iterations=50, drive_read_time=time,
                                budget="45us") for time in ("10us", "60us"))
        for before, after, extra in zip(quick["parts"], slow["parts"], (50, 0)):
            self.assertAlmostEqual(after["latency_us"]["p50"] - before["latency_us"]["p50"], extra,
                                   delta=0.5)
        self.assertEqual(quick["within_budget_pct"], 100)
        self.assertAlmostEqual(slow["within_budget_pct"], 100 * slow["parts"][1]["messages"] / 50)

    def test_the_channels_the_queue_and_the_bus_each_limit_the_rate(self) -> None:
        for limit, kiops in (({"drive_channels": 2}, 200), ({"drive_gbps": 8}, 8e6 / 8 / 4096),
                             ({"drive_queue_depth": 1}, 1000 / (10 + 4096 * 8 / 56e3))):
            result = self.one(2, "nvme_of", reads="100%", iterations=300, **limit)
            self.assert_near_below(result["kiops"], kiops, 0.9)

    def test_overload_shows_as_latency(self) -> None:
        light, heavy = (self.one(2, "nvme_of", rate=rate, arrivals="even", drive_channels=1,
                                 reads="100%", iterations=100) for rate in ("50k", "200k"))
        self.assertAlmostEqual(light["kiops"], 50, delta=1)
        self.assertLess(light["latency_us"]["max"], 20)
        self.assertGreater(heavy["latency_us"]["max"], 100 * (10 - 5))


class LikeAnyFlow(GroupTest):
    def test_all_survive_losses_within_the_protocol_and_in_any_order_of_blocks(self) -> None:
        scenario = self.scenario(5, EVERY_KIND.replace("[[flow]]", "[[flow]]\nack_timeout = 6"))
        lossy = ("sim.check=true", "link.loss=0.005")
        first = self.run_json(scenario, *lossy)
        self.assertEqual(len(first["results"]), 7)
        self.assertEqual(first["sim"]["bytes_verified"], EVERY_KIND_BYTES)
        self.assertTrue(sum(count for name, count in first["counters"].items()
                            if name.endswith("out_of_sequence")))
        second = self.run_json(scenario, *lossy, "sim.shuffle=3")
        self.assertEqual(second["sim"]["digest"], first["sim"]["digest"])
        self.assertEqual(second["results"], first["results"])

    def test_all_survive_bytes_that_land_out_of_order(self) -> None:
        result = self.run_json(self.scenario(5, EVERY_KIND), "sim.check=true", "link.loss=0.005",
                               "link.reorder=0.05", "nic.recovery=selective")
        self.assertEqual(result["sim"]["bytes_verified"], EVERY_KIND_BYTES)

    def test_they_wait_for_each_other_and_for_plain_flows(self) -> None:
        tests = ["write_bw", "incast", "ring_allreduce", "nvme_of", "read_bw"]
        flows = "".join(f"[[flow]]\ntest = '{test}'\nsize = 4096\niterations = 4\nstart = '1ms'\n"
                        + (f"after = '{earlier}'\n" if earlier else "")
                        for earlier, test in zip([""] + tests, tests))
        results = self.run_json(self.scenario(3, flows))["results"]
        for earlier, later in zip(results, results[1:]):
            self.assertAlmostEqual(later["start_us"] - earlier["end_us"], 1030, delta=30)

    def test_the_console_the_report_and_the_series_name_them(self) -> None:
        console = self.rnicsim("run", self.scenario(5, EVERY_KIND), "--report", "r.html",
                               "--series", "s.csv").stdout
        for text in "incast: 4 hosts -> host0", "busbw[Gb/sec]", "Within budget[%]", "Analysis of":
            self.assertIn(text, console)
        for name in ("incast.3-0", "tree_allreduce", "nvme_of.writes"):
            self.assertIn(name, (self.folder / "r.html").read_text())
        with open(self.folder / "s.csv", newline="") as series:
            last = {row["name"]: row["value"] for row in csv.DictReader(series)}
        self.assertEqual(int(last["flow.incast.3-0.bytes"]), 10 * 8192)
        self.assertEqual(int(last["flow.tree_allreduce.bytes"]), 2 * 4 * 50004)

    def test_a_sweep_varies_their_keys(self) -> None:
        self.scenario(2, "[[flow]]\ntest = 'ring_allreduce'\nsize = '48K'")
        self.rnicsim("sweep", "s.toml", "--seeds", "1", "--vary", "fabric.hosts=3,4", "--vary",
                     "chunk_size=1K,8K")
        with open(self.folder / "s.sweep" / "results.csv", newline="") as table:
            rows = list(csv.DictReader(table))
        self.assertEqual(len({row["time_us"] for row in rows}), 4)
        for row in rows:
            self.assertAlmostEqual(float(row["busbw_gbps"]) / float(row["gbps"]),
                                   2 - 2 / int(row["fabric.hosts"]), places=3)

    def test_a_fault_finds_them_and_a_failure_names_the_hosts(self) -> None:
        ring = "[[flow]]\ntest = 'ring_allreduce'\nsize = '16K'\nack_timeout = {}\n[[fault]]\n"
        struck = self.run_json(self.scenario(4, ring.format(6) + "action = 'drop'\nfrom = 1\n"
                                             "flow = 'ring_allreduce'\noperation = 'write'"))
        self.assertEqual(struck["faults"][0]["fired"], 1)
        cut = "action = 'drop'\nfrom = 1\noperation = 'write'\ncount = 'all'"
        self.assertIn("flow 'ring_allreduce' on host1, QP 0 to host2",
                      self.rnicsim("run", self.scenario(4, ring.format(6) + cut), status=1).stderr)
        self.assertIn("a peer's chunk or ACK in thread ring_allreduce.rank",
                      self.rnicsim("run", self.scenario(4, ring.format(0) + cut), status=1).stderr)

    def test_a_mistake_names_its_line(self) -> None:
        for test, key, cause in (
                ("incast", "hosts = '1-4'", "host4 is unreachable"),
                ("incast", "hosts = [4, 1]", "host4 is unreachable"),
                ("incast", "targets = [1, 2, 1]", "host 1 is given twice"),
                ("incast", "targets = '0-3'", "incast needs a target, and another host"),
                ("incast", "server = 1", "incast has no such key"),
                ("incast", "operation = 'wrote'", "the nearest is 'write'"),
                ("permutation", "stride = 4", "must be from 1 to 3"),
                ("permutation", "size = [1, 2]", "runs one size"),
                ("ring_allreduce", "hosts = 2", "at least two hosts"),
                ("ring_allreduce", "size = 1001", "not a multiple of 4"),
                ("ring_allreduce", "chunk_size = 0", "must be from 4"),
                ("ring_allreduce", "qps = 0", "must be from 1"),
                ("tree_allreduce", "budget = '1us'", "tree_allreduce has no such key"),
                ("tree_allreduce", "mtu = 1000", "the MTU is 1000"),
                ("all_to_all", "size = 12", "must be from 16"),
                ("nvme_of", "reads = '101%'", "must be from 0 to 100"),
                ("nvme_of", "size = 1000", "not a multiple of 512"),
                ("nvme_of", "budget = 100", "needs a unit"),
                ("nvme_of", "drive_channels = 0", "must be from 1"),
                ("write_bw", "hosts = '0-3'", "is for the tests of many hosts")):
            scenario = self.scenario(4, f"[[flow]]\ntest = '{test}'\n{key}\niterations = 1\n")
            message = self.rnicsim("run", scenario, status=2).stderr
            self.assertIn(f"s.toml:6: {key.split()[0]}: ", message)
            self.assertIn(cause, message)
        misspelt = self.scenario(4, "[[flow]]\nhosts = '0-3'\ntest = 'ring_alreduce'")
        self.assertIn("nearest is 'ring_allreduce'", self.rnicsim("run", misspelt, status=2).stderr)
        self.assertIn("which a scenario runs", self.rnicsim("perftest", "incast", status=2).stderr)


class Bundled(GroupTest):
    def changed(self, scenario: str, old: str, new: str) -> str:
        text = (SCENARIOS / f"{scenario}.toml").read_text()
        self.assertIn(old, text)
        (self.folder / "changed.toml").write_text(text.replace(old, new))
        return "changed.toml"

    def shares(self, *settings: str) -> tuple[float, float]:
        """Of the four links, while both flows of storage-cluster run."""
        self.rnicsim("run", "storage-cluster", *sets(*settings), "--series", "s.csv", "--interval",
                     "1ms")
        with open(self.folder / "s.csv", newline="") as series:
            rows = [row for row in csv.DictReader(series) if row["time_us"] in ("1000", "5000")]
        gains = []
        for flow in "flow.storage.", "flow.best-effort.":
            gain = sum(int(row["value"]) * (1 if row["time_us"] == "5000" else -1)
                       for row in rows if row["name"].startswith(flow))
            gains.append(8 * gain / 4e6 / PAYLOAD_GBPS)
        return gains[0], gains[1]

    def test_storage_cluster_shares_the_links_by_the_weights(self) -> None:
        swapped = [f"{place}.ets.{weight}" for place in ("nic", "switch")
                   for weight in ("prio3=40", "prio0=60")]
        for settings, weight in ([], 0.7), (swapped, 0.4):
            storage, best_effort = self.shares(*settings)
            self.assertAlmostEqual(storage, weight, delta=0.04)
            self.assertAlmostEqual(best_effort, 1 - weight, delta=0.02)

    def test_nvme_of_keeps_its_budget_unless_the_backup_shares_its_priority(self) -> None:
        result = self.run_json("nvme-of")
        alone, beside, _ = result["results"]
        self.assertEqual(result["counters"]["fabric.drops"], 0)
        self.assertEqual(alone["within_budget_pct"], 100)
        self.assertLess(alone["latency_us"]["max"], 100)
        self.assertLess(beside["within_budget_pct"], 90)
        self.assertGreater(beside["latency_us"]["p99"], 100)
        below = self.run_json(self.changed("nvme-of", "priority = 3", "priority = 0"))["results"]
        self.assertEqual(below[1]["within_budget_pct"], 100)

    def bus_bandwidths(self, *settings: str) -> list[float]:
        result = self.run_json("ai-cluster", *settings)
        self.assertEqual(result["counters"]["fabric.drops"], 0)
        return [flow["busbw_gbps"] for flow in result["results"]]

    def test_ai_cluster_wastes_bandwidth_with_ecmp(self) -> None:
        one_qp, eight_qps, all_to_all = self.bus_bandwidths()
        self.assertLess(one_qp, PAYLOAD_GBPS / 2)
        self.assertAlmostEqual(eight_qps, 60, delta=10)
        self.assertGreater(all_to_all, one_qp)

    def test_ai_cluster_wins_it_back_with_many_paths(self) -> None:
        for settings, least in ((["switch.routing=adaptive"], 94),
                                (["switch.routing=ecmp-crc", "nic.spray_paths=256"], 92)):
            for gbps in self.bus_bandwidths("nic.recovery=selective", *settings):
                self.assertTrue(least < gbps <= PAYLOAD_GBPS, f"{settings}: {gbps}")

    def test_the_large_all_reduces_on_fewer_hosts(self) -> None:
        for scenario, hosts, size in ("ring-1024", 8, 1 << 20), ("tree-4096", 33, 256 << 10):
            result = self.run_json(scenario, f"fabric.hosts={hosts}")
            self.assertEqual(result["sim"]["bytes_verified"], hosts * size)


if __name__ == "__main__":
    unittest.main()
