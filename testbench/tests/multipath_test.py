"""Selective recovery, spraying and trimming, through the program.

Usage: multipath_test.py RNICSIM [unittest flags]
"""

import json
import os
import unittest
from typing import Any

from program_rig import ProgramTest, sets


# Every kind of flow and of verifier, on a link with every kind of fault.
FAULTY = """
[settings]
nic.recovery = "selective"
nic.spray_paths = 16
link.loss = 0.02
link.duplicate = 0.02
link.reorder = 0.05

[[fault]]
action = "delay"
every = 11
duration = "6us"
""" + "".join(
    f"[[flow]]\nname = '{number}'\nmtu = 512\nack_timeout = 8\nfirst_psn = 0xFFFFF0\n"
    + ("qps = 2\n" if "_bw" in keys else "")
    + keys.replace(";", "\n") + "\n" for number, keys in enumerate([
        f"test = '{test}';size = [1, 1500];iterations = 25;{more}"
        for test in ["write_bw", "send_bw", "read_bw"]
        for more in ["bidirectional = true", "unaligned = true;gather = 3"]] + [
        "test = 'write_bw';size = 1500;iterations = 25;immediates = true",
        "test = 'send_bw';size = 1500;iterations = 40;use_srq = true;immediates = true",
        "test = 'atomic_bw';iterations = 40",
        "test = 'write_lat';size = 1500;iterations = 10",
        "test = 'send_bw';size = 1500;messages = 80;qp_pattern = 'uniform'",
        "test = 'read_bw';size = 1500;messages = 80;qp_pattern = 'uniform'"]))


def fabric(settings: str, pairs: list[tuple[int, int]], keys: str) -> str:
    return f"[settings]\n{settings}\n" + "".join(
        f"[[flow]]\nname = '{client}'\nclient = {client}\nserver = {server}\n{keys}\n"
        for client, server in pairs)


class Multipath(ProgramTest):
    def simulate(self, scenario: str, *settings: str, flags: tuple[str, ...] = ()) -> Any:
        if "\n" in scenario:
            (self.folder / "scenario.toml").write_text(scenario)
            scenario = "scenario.toml"
        self.printed("run", scenario, "--json", "result.json", *sets("sim.check=true", *settings),
                     *flags)
        return json.loads((self.folder / "result.json").read_text())

    def test_lossy_follows_the_hand_calculation(self) -> None:
        result = self.simulate("lossy")
        rates = [row["gbps"] for row in result["results"]]
        # A packet of 1,024 bytes has 82 more on the wire, and 16 more again with a RETH.
        packet_us = (1024 + 82) * 8 / 100e3
        # The cable both ways, the transmit buffer that is already full, and about 3 us for the
        # switch, the PHYs and fetching WQE and payload again.
        going_back_us = 10 + 32768 * 8 / 100e3 + 3
        timeout_us = 4.096 * 2**4
        for index, loss in enumerate([0.0001, 0.001, 0.01]):
            # If the NAK or the first resend is lost too, only the timeout is left.
            per_loss_us = going_back_us + 2 * loss * timeout_us
            go_back_n = 1024 * 8e-3 / (packet_us + loss * per_loss_us)
            selective = 100 * 1024 / (1024 + 98) * (1 - loss)
            self.assertAlmostEqual(rates[index], go_back_n, delta=0.1 * go_back_n)
            self.assertAlmostEqual(rates[3 + index], selective, delta=0.015 * selective)
        lost = 400 * 64 * 0.01
        self.assertAlmostEqual(result["counters"]["nic5.transmit.resent_packets"], lost,
                               delta=0.25 * lost)

    def test_all_flows_survive_all_faults_and_the_capture_is_clean(self) -> None:
        result = self.simulate(FAULTY, flags=("--pcap", "run.pcap"))
        for nic in ["nic0", "nic1"]:
            self.assertGreater(result["counters"][f"{nic}.receive.placed_out_of_order"], 100)
        self.printed("check", "run.pcap")
        self.printed("check", "run.pcap", "--strict")
        for setting in ["sim.shuffle=5", "sim.beat_by_beat=true"]:
            self.assertEqual(self.simulate(FAULTY, setting)["sim"]["digest"],
                             result["sim"]["digest"])

    @unittest.skipUnless(os.environ.get("RNICSIM_HAS_RTL"), "needs Verilator")
    def test_the_headers_pass_through_the_rtl(self) -> None:
        with_rtl = self.simulate(FAULTY, flags=("--rtl", "builder,parser"))
        self.assertEqual(with_rtl["sim"]["digest"], self.simulate(FAULTY)["sim"]["digest"])

    def test_spraying_and_adaptive_routing_use_all_paths(self) -> None:
        # No path has more than a quarter of a host's rate.
        scenario = fabric("fabric.topology = 'leaf-spine'\nfabric.hosts_per_leaf = 1\n"
                          "fabric.spines = 4\nfabric.uplink_gbps = 25\nswitch.ecn = false",
                          [(0, 1)], "test = 'write_bw'\niterations = 200")
        self.assertLess(self.simulate(scenario)["results"][0]["gbps"], 25)
        for spread in ["nic.spray_paths=4096", "switch.routing=adaptive"]:
            result = self.simulate(scenario, "nic.recovery=selective", spread)
            self.assertGreater(result["results"][0]["gbps"], 85)
            self.assertEqual(result["counters"]["nic0.transmit.resent_packets"], 0)

    def test_a_crc_spreads_a_few_ports_evenly_and_keeps_a_plain_flow_in_order(self) -> None:
        scenario = fabric("fabric.topology = 'leaf-spine'\nfabric.hosts_per_leaf = 1\n"
                          "fabric.spines = 4\nswitch.routing = 'ecmp-crc'",
                          [(0, 1)], "test = 'write_bw'\niterations = 16")

        def packets(*settings: str) -> list[int]:
            counters = self.simulate(scenario, *settings)["counters"]
            return sorted(counters[f"fabric.leaf0.to_spine{spine}.packet_hops"]
                          for spine in range(4))

        self.assertEqual(packets(), [0, 0, 0, 256])
        for count in packets("nic.recovery=selective", "nic.spray_paths=256"):
            self.assertAlmostEqual(count, 256 / 4, delta=2)

    def test_sacks_are_sprayed_too(self) -> None:
        scenario = fabric("fabric.topology = 'leaf-spine'\nfabric.hosts_per_leaf = 1\n"
                          "fabric.spines = 4\nfabric.uplink_gbps = 25\nnic.spray_paths = 4096",
                          [(0, 1)], "test = 'write_bw'\niterations = 40")
        counters = self.simulate(scenario, "nic.recovery=selective")["counters"]
        for spine in range(4):
            self.assertGreater(counters[f"fabric.leaf1.to_spine{spine}.packet_hops"],
                               counters["nic0.receive.sacks_received"] / 8)

    def test_a_sprayed_read_that_is_resumed_is_no_new_connection(self) -> None:
        # Each READ takes 64 PSNs, so only a resumed one shows that the port varies.
        self.printed("perftest", "read_bw", "-n", "5", "-s", "256K", "--set", "nic.spray_paths=64",
                     "--set", "link.loss=0.03", "--set", "sim.check=true", "--pcap", "run.pcap")
        self.assertNotIn("new-connection", self.printed("check", "run.pcap", "--strict"))

    def test_an_incast_that_is_trimmed_needs_no_timeout_under_any_congestion_control(self) -> None:
        scenario = fabric("fabric.hosts = 5\nswitch.pfc = false\nswitch.trim = true\n"
                          "switch.queue_bytes = '64KiB'\nnic.recovery = 'selective'\n"
                          "nic.spray_paths = 64",
                          [(host, 4) for host in range(4)], "test = 'write_bw'\niterations = 30")
        for algorithm in ["none", "dcqcn", "timely", "nscc"]:
            counters = self.simulate(scenario, f"nic.cc={algorithm}")["counters"]

            def total(name: str) -> int:
                return sum(counters[f"nic{host}.{name}"] for host in range(5))

            self.assertGreater(counters["fabric.trimmed"], 50)
            self.assertEqual(total("receive.trim_naks"), counters["fabric.trimmed"])
            self.assertLess(total("transmit.resent_packets"), 1.1 * counters["fabric.trimmed"])
            self.assertEqual(total("receive.local_ack_timeout_err"), 0)
            self.assertEqual(total("dcqcn.rp_losses") > 0, algorithm in ["timely", "nscc"])

    def test_trimmed_headers_do_not_starve_the_data(self) -> None:
        # At this MTU, the headers of 16 senders at line rate are 1.4 times the link's rate.
        scenario = fabric("fabric.hosts = 17\nswitch.pfc = false\nswitch.trim = true\n"
                          "switch.queue_bytes = '128KiB'\nnic.recovery = 'selective'\n"
                          "nic.cc = 'none'", [], "")
        flow = "[[flow]]\niterations = 10\nmtu = 1024\nack_timeout = 8\ntest = 'incast'\n"
        self.assertGreater(self.simulate(scenario + flow)["results"][0]["gbps"], 50)

    def test_hosts_that_disagree_are_refused(self) -> None:
        (self.folder / "mixed.toml").write_text(
            "[[hosts]]\nnumbers = 1\nnic.recovery = 'selective'\n[[flow]]\ntest = 'write_bw'\n")
        self.assertRegex(self.printed("run", "mixed.toml", status=2),
                         r"mixed.toml:\d.*host0 and host1 .*nic.recovery")


if __name__ == "__main__":
    unittest.main()
