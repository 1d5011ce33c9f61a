"""Traffic on virtual functions through the program: paths, rate limits, RTL and bad input.

Usage: sriov_test.py RNICSIM [unittest flags]
"""

import json
import os
import unittest
from typing import Any

from program_rig import ProgramTest


# Preamble and gap, Ethernet with its FCS, IPv4, UDP, BTH and ICRC.
OVERHEAD = 20 + 18 + 20 + 8 + 12 + 4
RETH = 16
AETH = 4
# Payload for each byte on the wire, in a WRITE of 64 KiB.
WRITE_SHARE = 65536 / (65536 + 16 * OVERHEAD + RETH)

KINDS = ['test = "write_bw"\nbidirectional = true', 'test = "read_bw"\nqps = 2',
         'test = "send_bw"\nuse_srq = true\nqps = 2\nevents = true',
         'test = "send_bw"\nconnection = "UD"', 'test = "write_bw"\nconnection = "UC"',
         'test = "write_bw"\nqps = 3\nqp_pattern = "uniform"']


def every_kind(ends: list[tuple[int, int, int, int]]) -> str:
    """Flows of each kind between (client, its function, server, its function)."""
    return "".join(f"[[flow]]\n{kind}\nsize = 3000\niterations = 8\nclient = {client}\n"
                   f"client_function = {near}\nserver = {server}\nserver_function = {far}\n"
                   for client, near, server, far in ends for kind in KINDS)


MIXED = ('[settings]\npcie.vfs = 64\nhost.cores = 4\nhost.vf_gbps = "3, none, 7"\n'
         "host.vf_burst_bytes = 2048\nnic.qp_cache.entries = 8\nnic.qp_cache.per_line = 2\n"
         "nic.key_cache.per_line = 4\n"
         + every_kind([(0, 1, 1, 64), (0, 1, 0, 2), (1, 0, 1, 2), (0, 2, 1, 0)]))


class Sriov(ProgramTest):
    def run_case(self, scenario: str, *flags: str, status: int = 0) -> Any:
        """The JSON of a good run, or the message of a bad one."""
        done = self.rnicsim("run", self.write("case.toml", scenario), "--set", "sim.check=true",
                            *flags, "--json", "-", status=status)
        return json.loads(done.stdout) if status == 0 else done.stderr

    def assert_near(self, value: float, expected: float, within: float = 0.01) -> None:
        self.assertAlmostEqual(value, expected, delta=expected * within)

    def test_the_bundled_scenario_shares_the_link_by_the_limits(self) -> None:
        greedy, paying, free = (one["gbps"] for one in self.json_of("run", "sriov")["results"])
        self.assert_near(greedy, 10 * WRITE_SHARE)
        self.assert_near(paying, 25 * WRITE_SHARE)
        self.assert_near(free, 65 * WRITE_SHARE, 0.03)
        unlimited = self.json_of("run", "sriov", "--set", "host.vf_gbps=none")
        self.assertGreater(unlimited["results"][0]["gbps"], 70)

    def test_a_limit_holds_for_any_size_and_number_of_qps(self) -> None:
        read_share = 65536 / (65536 + 16 * OVERHEAD + 2 * AETH)
        for gbps, words, share in [
                (0.05, "write_bw -n 100", WRITE_SHARE), (80, "write_bw -n 300", WRITE_SHARE),
                (33.3, "write_bw -q 50 -n 6", WRITE_SHARE), (20, "read_bw -q 3 -n 60", read_share),
                (1, "write_bw -s 64 -q 8 -n 1000", 64 / (64 + OVERHEAD + RETH))]:
            with self.subTest(words):
                result = self.json_of("perftest", *words.split(), "--function", "1", "--set",
                                      "pcie.vfs=1", "--set", f"host.vf_gbps={gbps}", "--set",
                                      f"host.vf_burst_bytes={4096 if gbps < 2 else 32768}")
                self.assert_near(result["results"][0]["gbps"], gbps * share)

    def test_the_qps_of_a_function_share_its_limit_evenly(self) -> None:
        flow = '[[flow]]\ntest = "write_bw"\nfunction = 1\niterations = 40\n'
        result = self.run_case("[settings]\npcie.vfs = 1\nhost.vf_gbps = 12\n" + 3 * flow)
        for one in result["results"]:
            self.assert_near(one["gbps"], 4 * WRITE_SHARE, 0.02)
        counters = result["counters"]
        wire_bytes = 120 * (65536 + 16 * OVERHEAD + RETH)
        self.assertEqual(counters["nic0.vf1.tx_wire_bytes"], wire_bytes)
        self.assertEqual(counters["nic1.vf1.rx_wire_bytes"], wire_bytes)
        self.assertEqual(counters["nic0.pf.tx_packets"], 0)

    def test_a_vf_is_as_fast_as_the_pf(self) -> None:
        on_pf, on_vf = (self.json_of("perftest", "write_lat", "-n", "200", "--function", function,
                                     "--set", "pcie.vfs=1")["results"][0]["latency_us"]["p50"]
                        for function in "01")
        self.assert_near(on_vf, on_pf)

    def test_the_analysis_follows_a_request_on_a_vf(self) -> None:
        result = self.json_of("perftest", "write_bw", "-n", "5", "--function", "1", "--set",
                              "pcie.vfs=1", "--report", "report.html")
        stages = result["analysis"]["periods"][0]["latency"][0]["stages_ps"]
        self.assertGreater(min(stages["wire"], stages["network"], stages["responder"]), 0)

    def test_all_traffic_runs_within_a_nic_and_between_two_in_any_order_of_blocks(self) -> None:
        result = self.run_case(MIXED)
        counters = result["counters"]
        self.assertEqual(counters["host0.dma_faults"] + counters["host1.dma_faults"], 0)
        for name in ["mac.loopback_frames", "qp_cache.writebacks", "vf1.shaped", "vf2.rx_packets"]:
            self.assertGreater(counters["nic0." + name], 0, name)
        for setting in ["sim.shuffle=1", "sim.shuffle=2", "sim.beat_by_beat=true"]:
            self.assertEqual(self.run_case(MIXED, "--set", setting)["sim"]["digest"],
                             result["sim"]["digest"], setting)

    @unittest.skipUnless(os.environ.get("RNICSIM_HAS_RTL"), "needs Verilator")
    def test_the_rtl_gives_the_same_digest(self) -> None:
        self.assertEqual(self.run_case(MIXED, "--rtl", "all")["sim"]["digest"],
                         self.run_case(MIXED)["sim"]["digest"])

    def test_a_fabric_switches_and_routes_to_a_vf(self) -> None:
        for roce, server in [("v2-ipv4", 3), ("v2-ipv6", 3), ("v1", 1)]:
            result = self.run_case(
                f'[settings]\npcie.vfs = 2\nnic.roce = "{roce}"\nfabric.topology = "leaf-spine"\n'
                "fabric.hosts = 4\nfabric.hosts_per_leaf = 2\n"
                + every_kind([(0, 1, server, 2), (0, 0, 1, 1)])
                + '[[flow]]\ntest = "ring_allreduce"\nsize = 4096\nhosts = "0-1"\nfunction = 2\n')
            self.assertEqual(result["counters"]["fabric.drops"], 0)

    def test_the_firmware_does_the_same_on_its_core(self) -> None:
        native, core = (self.run_case(MIXED, *flags)["counters"]
                        for flags in ([], ["--firmware", "reference"]))
        for name in ["vf1.tx_wire_bytes", "vf2.tx_packets", "vf64.resets", "vf1.command_doorbells"]:
            self.assertEqual(core["nic0." + name], native["nic0." + name], name)

    def test_flows_on_vfs_outlive_faults_of_the_device_and_keep_their_limits(self) -> None:
        flows = "".join(f'[[flow]]\nname = "{name}"\ntest = "write_bw"\nfunction = {function}\n'
                        f"iterations = 50\nack_timeout = 6\n{more}\n"
                        for name, function, more in [("a", 1, ""), ("b", 2, ""), ("c", 0, ""),
                                                     ("later", 1, 'after = "a"')])
        for fault in ['"reset"\nstart = "90us"', '"firmware_hang"\nstart = "90us"',
                      '"ecc_error"\nbits = 2\nstart = "90us"',
                      *(f'"command_hang"\nnth = {nth}' for nth in (9, 14, 22, 36))]:
            with self.subTest(fault):
                result = self.run_case(f"[settings]\npcie.vfs = 2\nhost.vf_gbps = 20\n{flows}"
                                       f"[[fault]]\nhost = 0\naction = {fault}\n")
                # The driver answers a reset that it did not ask for with one of its own.
                self.assertEqual(result["counters"]["nic0.control.resets"], 1 + ("reset" in fault))
                self.assertLess(result["results"][3]["gbps"], 20)

    def test_a_command_behind_the_resets_of_all_vfs_on_the_core(self) -> None:
        scenario = ('[settings]\npcie.vfs = 64\nnic.firmware = "reference"\n'
                    '[[flow]]\ntest = "write_bw"\nfunction = 64\niterations = 40\n'
                    '[[fault]]\naction = "reset"\nhost = 0\nstart = "100us"\n')
        self.assertEqual(self.run_case(scenario)["counters"]["nic0.control.resets"], 2)
        self.assertRegex(self.run_case(scenario, "--set", "host.command_timeout_us=200", status=1),
                         "VF 64 has not come up after 15 resets: .*'set_vf' timed out")

    def test_bad_input_names_its_cause(self) -> None:
        flow = '[[flow]]\ntest = "write_bw"\nfunction = 2\nqps = 3\n'
        for settings, words in [
                ("pcie.vfs = 1", "case.toml:3: host0 has no function 2: pcie.vfs is 1"),
                ("pcie.vfs = 65", "case.toml:2: pcie.vfs"),
                ('host.vf_gbps = "10,,5"', "case.toml:2: host.vf_gbps"),
                ("host.vf_gbps = 0", "case.toml:2: host.vf_gbps"),
                ('host.vf_qps = "1, many"', "case.toml:2: host.vf_qps"),
                ('pcie.vfs = 2\nhost.vf_qps = "9, 2"', "none left (see host.vf_qps)"),
                ("pcie.vfs = 2\nhost.max_cqs = 100", "host.max_*")]:
            self.assertIn(words, self.run_case(f"[settings]\n{settings}\n{flow}", status=2))


if __name__ == "__main__":
    unittest.main()
