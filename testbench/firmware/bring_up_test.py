"""Firmware that sets the hardware up, leaves a step out, or runs congestion control."""

import re
import unittest
from pathlib import Path
from typing import Any

from harness import SHORT, FirmwareTest
from program_rig import sets  # which harness has put on the path

SOURCE = Path(__file__).resolve().parents[2]
WRITES = ["perftest", "write_bw", "-s", "65536", "-n", "100"]

# nic.congestion.p0 names a step to leave out, p1 blocks to leave off, and p2 a DCQCN gain.
BY_STEPS = """#include "model/firmware/bring_up.h"
#define STEP(number, call) if (left_out != (number)) call
static struct rnic_firmware fw;
static void enable(uint32_t blocks) {
  blocks &= ~rnic_read(RNIC_BUS, RNIC_BOARD_PARAMETER(2));
  rnic_write(RNIC_BUS, RNIC_ENABLE_BLOCKS, rnic_read(RNIC_BUS, RNIC_ENABLE_BLOCKS) | blocks);
}
int main(void) {
  const uint32_t left_out = rnic_read(RNIC_BUS, RNIC_BOARD_PARAMETER(0));
  const uint32_t gain = rnic_read(RNIC_BUS, RNIC_BOARD_PARAMETER(4));
  rnic_firmware_init(&fw, RNIC_BUS);
  enable(RNIC_ENABLE_BLOCKS_DMA_WINDOW | RNIC_ENABLE_BLOCKS_CONTEXT_WINDOW);
  STEP(7, rnic_read_board(&fw));
  if (gain != 0) fw.dcqcn.initial_alpha = gain, fw.pfc.pause_quanta = 1234;
  STEP(1, rnic_load_mac(&fw));
  STEP(2, rnic_load_transmit(&fw));
  STEP(3, rnic_load_dcqcn(&fw));
  enable(RNIC_ENABLE_BLOCKS_SCHEDULER | RNIC_ENABLE_BLOCKS_CONGESTION);
  STEP(4, rnic_power_link(RNIC_BUS));
  STEP(5, for (int i = 0; i < 1000 && !rnic_link_locked(RNIC_BUS); ++i) {});
  enable(RNIC_ENABLE_BLOCKS_TRANSMIT | RNIC_ENABLE_BLOCKS_RECEIVE);
  STEP(6, rnic_declare_ready(RNIC_BUS));
  for (;;) rnic_firmware_run(&fw, RNIC_BUS), rnic_wait();
}"""

WITH_ALGORITHM = """#include "model/firmware/congestion.h"
%s
static struct rnic_firmware fw;
static struct rnic_congestion cc;
int main(void) {
  rnic_congestion_start(&cc, RNIC_BUS, &rnic_cc, 0);
  for (;;) {
    if (rnic_read(RNIC_BUS, RNIC_CORE_EVENTS) & ~RNIC_CORE_EVENTS_CONGESTION)
      rnic_firmware_run(&fw, RNIC_BUS);
    if (!rnic_congestion_serve(&cc)) rnic_wait();
  }
}"""

FIXED = """static void on_event(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) {
  if (event->kind == RNIC_CC_START && event->parameters[0]) flow->rate_kbps = event->parameters[0];
  if (event->kind == RNIC_CC_ACK && event->rtt_ns > 100000 && ++flow->state[8] == 3) {
    flow->window_bytes = 10 * (event->mtu_bytes + 82);
  }
}
RNIC_CC_ALGORITHM(RNIC_CC_WANTS_ACKS, on_event)"""

INCAST = """format = 1
flow = [%s]
[settings]
fabric.topology = "star"
fabric.hosts = 5
nic.cc = "none"
""" % ", ".join(f'{{ name = "f{host}", test = "write_bw", client = {host}, server = 4, '
                "iterations = 400 }" for host in range(4))

HANG = """format = 1
flow = [{ test = "write_bw", iterations = 300, ack_timeout = 5 }]
fault = [{ action = "firmware_hang", host = 0, start = "500us" }]
settings.link.ecn = 0.01
"""

SLOW_RECEIVER = ["nic.receive.packet_cycles=400", "nic.receive.packets=2", "nic.stream_bytes=1024",
                 "nic.mac.xoff_bytes=2048"]


class Steps(FirmwareTest):
    image = ""

    def setUp(self) -> None:
        super().setUp()
        Steps.image = Steps.image or self.compile(BY_STEPS, with_reference=True)

    def failure(self, *settings: str) -> str:
        return self.rnicsim(*SHORT, "--firmware", self.image, *sets(*settings), status=1).stderr

    def counters(self, *settings: str) -> Any:
        """Of a run that its mistakes do not fail."""
        return self.result(*SHORT, "--firmware", self.image,
                           *sets("nic.control.mistakes_fail=false", *settings))["counters"]

    def assert_points_at(self, report: str, mistake: str, symbol: str) -> None:
        self.assertRegex(report, re.escape(mistake))
        self.assertRegex(report, rf"cycle \d+.*0x[0-9a-f]{{8}}.*{symbol}")

    def test_all_steps_carry_traffic(self) -> None:
        self.assertIn("81920 bytes verified", self.rnicsim(*SHORT, "--firmware", self.image).stdout)

    def test_a_block_left_off_fails_as_hardware_would(self) -> None:
        cases = [("DMA_WINDOW", "the firmware to finish a command", "start_dma"),
                 ("CONTEXT_WINDOW", "the firmware to finish a command", ""),
                 ("SCHEDULER", "waiting for a send engine", "rnic_declare_ready"),
                 ("CONGESTION", "", "rnic_declare_ready"),
                 ("TRANSMIT", "transport retries exceeded", "rnic_declare_ready"),
                 ("RECEIVE", "transport retries exceeded", "rnic_declare_ready")]
        for bit, (field, symptom, symbol) in enumerate(cases):
            with self.subTest(field):
                report = self.failure(f"nic.congestion.p1={1 << bit}", "link.ecn=1")
                self.assertIn(symptom, report)
                self.assert_points_at(
                    report, f"is used before it is enabled; set ENABLE_BLOCKS.{field} ", symbol)
        counters = self.counters("nic.congestion.p1=8", "link.ecn=1")
        self.assertEqual(counters["nic1.dcqcn.np_ecn_marked_roce_packets"], 20)
        self.assertEqual(counters["nic1.dcqcn.np_cnp_sent"], 0)

    def test_a_step_left_out_is_named(self) -> None:
        for number, step in enumerate(["rnic_load_mac", "rnic_load_transmit", "rnic_load_dcqcn",
                                       "rnic_power_link", "rnic_link_locked"], 1):
            with self.subTest(step):
                self.assert_points_at(self.failure(f"nic.congestion.p0={number}"), step, "enable")
        self.assertIn("rnic_declare_ready", self.failure("nic.congestion.p0=6"))
        self.assert_points_at(self.failure("nic.congestion.p0=7"), "rnic_read_board", "load_mac")

    def test_settings_that_are_not_loaded_are_not_in_force(self) -> None:
        def count(name: str, left_out: int, *settings: str) -> int:
            return int(self.counters(f"nic.congestion.p0={left_out}", *settings)[name])

        self.assertGreater(count("nic1.mac.tx_pause_frames", 0, *SLOW_RECEIVER), 0)
        self.assertEqual(count("nic1.mac.tx_pause_frames", 1, *SLOW_RECEIVER,
                               "nic.mac.headroom_bytes=90000"), 0)
        marks = ["link.ecn=1", "nic.dcqcn.np_priorities=0"]
        self.assertEqual(count("nic1.dcqcn.np_cnp_sent", 0, *marks), 0)
        self.assertGreater(count("nic1.dcqcn.np_cnp_sent", 3, *marks), 0)

    def test_the_rtl_gets_the_values_that_firmware_writes(self) -> None:
        self.require("verilator")

        def digest(setting: str, *flags: str) -> str:
            return str(self.result(
                "perftest", "write_bw", "-s", "16384", "-n", "20", "--firmware", self.image, *flags,
                *sets(setting, "link.ecn=0.2", *SLOW_RECEIVER))["sim"]["digest"])

        # With the scoreboard off, only the RTL's own registers can make the difference.
        rtl = ["--rtl", "mac,dcqcn", *sets("cosim.scoreboard=false")]
        chosen = ["nic.congestion.p2=0", f"nic.congestion.p2={1 << 29}", "nic.congestion.p0=1"]
        lenient = sets("nic.control.mistakes_fail=false")
        plain = [digest(setting, *lenient) for setting in chosen]
        self.assertEqual(len(set(plain)), len(chosen))
        self.assertEqual([digest(setting, *lenient, *rtl) for setting in chosen], plain)
        self.assertEqual(digest(chosen[1], "--rtl", "all"), plain[1])


class Congestion(FirmwareTest):
    def test_the_example_tames_an_incast(self) -> None:
        scenario = self.write("incast.toml", INCAST)
        wild = self.result("run", scenario, "--firmware", "reference")
        tame = self.result("run", scenario, "--firmware", "congestion")
        self.assertGreater(wild["counters"]["fabric.pause_frames"], 1000)
        self.assertEqual(tame["counters"]["fabric.pause_frames"], 0)
        self.assertEqual(tame["counters"]["fabric.drops"], 0)
        # A fair share of the port's payload is 24.5 Gb/s.
        for flow in tame["results"]:
            self.assertAlmostEqual(flow["gbps"], 24.5, delta=6)
        self.assertEqual(self.result("run", scenario, "--firmware", "congestion", "--set",
                                     "sim.shuffle=7")["sim"]["digest"], tame["sim"]["digest"])

    def test_the_example_takes_over_again_after_a_reset(self) -> None:
        result = self.result("run", self.write("hang.toml", HANG), "--firmware", "congestion")
        self.assertEqual(result["counters"]["nic0.control.resets"], 1)
        self.assertGreater(result["counters"]["nic0.dcqcn.rp_cnp_handled"], 15)

    def test_a_rate_and_a_window_hold(self) -> None:
        image = self.compile(WITH_ALGORITHM % FIXED, with_reference=True)

        def gbps(setting: str) -> float:
            result = self.result(*WRITES, "--firmware", image, *sets(setting))
            return float(result["results"][0]["gbps"])

        self.assertAlmostEqual(gbps("nic.congestion.p0=10000000"), 10 * 4096 / 4178, delta=0.05)
        # Once a round trip is over 100 us, ten packets go in each, which makes 3.2 Gb/s.
        # The packets that left before the third ACK add a little.
        self.assertTrue(3.1 < gbps("link.length_m=10000") < 4)
        self.assertGreater(gbps("link.length_m=10"), 9)

    def test_the_example_for_the_host_runs_on_the_core(self) -> None:
        dctcp = (SOURCE / "testbench/congestion/example/dctcp.c").read_text()
        image = self.compile(WITH_ALGORITHM % dctcp.replace("#include <rnic_cc.h>", ""), True)
        clear, marked = (self.result(*WRITES, "--firmware", image, *sets(f"link.ecn={share}"))
                         for share in (0, 1))
        self.assertEqual(clear["counters"]["nic0.dcqcn.rp_ecn_echoes"], 0)
        self.assertGreater(marked["counters"]["nic0.dcqcn.rp_ecn_echoes"], 1000)
        self.assertLess(marked["results"][0]["gbps"], 0.9 * clear["results"][0]["gbps"])


if __name__ == "__main__":
    unittest.main()
