"""The bundled scenarios about congestion show what they claim.

Usage: scenarios_test.py RNICSIM [unittest flags]
"""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import ProgramTest, sets  # noqa: E402

SCENARIOS = Path(__file__).resolve().parent.parent / "scenario" / "scenarios"
FRAME_US = (4096 + 82) * 8 / 100_000  # a full frame at 100 Gb/s, with preamble and gap
PAYLOAD_GBPS = 100 * 4096 / (4096 + 82)


class Scenarios(ProgramTest):
    def play(self, scenario, *settings):
        """The results by flow, and the counters."""
        document = self.json_of("run", scenario, *sets(*settings))
        return {result["flow"]: result for result in document["results"]}, document["counters"]

    def test_incast(self):
        _, with_pfc = self.play("incast", "nic.cc=none")
        self.assertEqual(with_pfc["fabric.drops"], 0)
        _, without_pfc = self.play("incast", "nic.cc=none", "switch.pfc=false", "switch.ecn=false",
                                   "switch.queue_bytes=7MiB")
        self.assertGreater(without_pfc["fabric.drops"], 0)

        flows, with_dcqcn = self.play("incast")
        self.assertEqual(with_dcqcn["fabric.drops"], 0)
        self.assertGreater(with_dcqcn["fabric.pause_frames"], 0)
        self.assertLessEqual(10 * with_dcqcn["fabric.pause_frames"],
                             with_pfc["fabric.pause_frames"])
        incast = flows["incast"]
        self.assertEqual(len(incast["parts"]), 16)
        self.assertGreater(incast["end_us"] - incast["start_us"], 3000)
        self.assertGreaterEqual(incast["fairness"], 0.95)
        self.assertGreaterEqual(incast["gbps"], 0.9 * PAYLOAD_GBPS)

    def test_victim_flow(self):
        # Paused with the three others, it gets what each of them gets: a third of their port.
        paused, counters = self.play("victim-flow")
        self.assertAlmostEqual(paused["victim"]["gbps"], PAYLOAD_GBPS / 3, delta=5)
        self.assertEqual(counters["fabric.drops"], 0)

        freed, _ = self.play("victim-flow", "nic.cc=dcqcn")
        victim = freed.pop("victim")
        self.assertGreater(victim["gbps"], 0.95 * PAYLOAD_GBPS)
        self.assertTrue(all(flow["end_us"] > victim["end_us"] for flow in freed.values()))

    def test_trading(self):
        flows, _ = self.play("trading")
        load = flows["load"]
        self.assertGreater(load["gbps"], 0.99 * PAYLOAD_GBPS)
        for name, mpps in [("10k", 0.01), ("500k", 0.5)]:
            quiet, loaded = flows[name], flows[name + " loaded"]
            self.assertLess(loaded["end_us"], load["end_us"])
            for flow in (quiet, loaded):
                self.assertAlmostEqual(flow["mpps"], mpps, delta=0.15 * mpps)
            # An order waits for a frame of the load at the switch, and for another at the NIC.
            for percentile in ("p50", "p99"):
                added = loaded["latency_us"][percentile] - quiet["latency_us"][percentile]
                self.assertGreater(added, FRAME_US / 2)
                self.assertLess(added, 3 * FRAME_US)

    def test_trading_in_the_queue_of_the_load(self):
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
            scenario.write((SCENARIOS / "trading.toml").read_text().replace("priority = 5", ""))
            scenario.flush()
            flows, _ = self.play(scenario.name)
        queued_us = 2 * 256 * 1024 * 8 / 100_000  # what two ports hold before they are paused
        self.assertAlmostEqual(flows["10k loaded"]["latency_us"]["p50"],
                               flows["10k"]["latency_us"]["p50"] + queued_us, delta=5)


if __name__ == "__main__":
    unittest.main()
