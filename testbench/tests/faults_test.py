"""Faults in a NIC, through the program. Usage: faults_test.py RNICSIM [unittest flags]

RNICSIM_HAS_RTL adds the runs with RTL, and RNICSIM_FAULT_TRIALS sets the number of random ones.
"""

import json
import os
import random
import subprocess
import unittest
from typing import Any

from program_rig import PROGRAM, TIMEOUT_S, ProgramTest

Keys = dict[str, Any]

# 800 us of traffic at 100 Gb/s.
WRITES: Keys = {"test": "write_bw", "size": 16384, "iterations": 300, "qps": 2, "tx_depth": 8,
                "ack_timeout": 5}
READ_FAULTS = ["completion_timeout", "unsupported_request", "poisoned_tlp"]
CACHES = ["qp_cache", "read_cache", "cq_cache", "key_cache", "srq_cache", "page_cache",
          "sent_wqe_cache", "receive_wqe_cache"]
# So small that contexts, WQEs and translations are read all the time.
THRASHING: Keys = {"nic.qp_cache.entries": 4, "nic.page_cache.entries": 8}


def table(header: str, keys: Keys) -> str:
    return "".join([f"{header}\n", *(f"{key} = {json.dumps(value)}\n"
                                     for key, value in keys.items())])


def fault(action: str, host: int = 0, start: str = "50us", **keys: Any) -> Keys:
    return {"action": action, "host": host, "start": start, **keys}


class FaultTest(ProgramTest):
    flags: list[str] = []
    console = ""

    def report(self, *args: str, status: int = 0) -> Any:
        done = self.rnicsim("run", *args, *self.flags, "--set", "sim.check=true", "--json", "-",
                            status=status)
        self.console = done.stderr
        return json.loads(done.stdout or "null")

    def simulate(self, flows: list[Keys], faults: list[Keys], *args: str,
                 settings: Keys | None = None, status: int = 0) -> Any:
        parts = [table("[[flow]]", one) for one in flows]
        parts += [table("[[fault]]", one) for one in faults]
        (self.folder / "s.toml").write_text("".join([*parts, table("[settings]", settings or {})]))
        return self.report("s.toml", *args, status=status)

    def strike(self, one: Keys, *, resets: int, rebuilds: int, flow: Keys = WRITES,
               settings: Keys | None = None) -> tuple[Any, Any]:
        """Returns the fault's outcome, and the counters of its NIC."""
        report = self.simulate([flow], [one], settings=settings)
        outcome, nic = report["faults"][0], f"nic{one['host']}."
        counters = {name.removeprefix(nic): value for name, value in report["counters"].items()}
        self.assertEqual(report["sim"]["bytes_verified"],
                         flow["size"] * flow["iterations"] * flow.get("qps", 1))
        self.assertEqual((counters["control.resets"], outcome["rebuilds"]), (resets, rebuilds))
        self.assertEqual(outcome["reset"], resets != 0)
        self.assertLess(outcome["fired_us"], outcome["detected_us"])
        self.assertIn(outcome["detected_by"], self.console)
        return outcome, counters


class EachFault(FaultTest):
    def test_completion_timeout_fails_the_qp_when_the_timer_ends(self) -> None:
        outcome, counters = self.strike(fault("completion_timeout"), resets=0, rebuilds=1,
                                        settings={"pcie.completion_timeout_us": 400})
        self.assertEqual(counters["pcie.errors.completion_timeouts"], 1)
        self.assertRegex(outcome["detected_by"], "completion timeout in payload_out.*non-fatal")
        self.assertIn("status 4", outcome["flow_saw"])
        self.assertGreater(outcome["stood_still_us"], 400)
        self.assertGreater(outcome["detected_us"] - outcome["fired_us"], 400)
        # The read that was dropped is the only one without a completion.
        self.assertEqual(counters["pcie.memory_port.refused_reads"], 0)

    def test_unsupported_request(self) -> None:
        outcome, counters = self.strike(fault("unsupported_request"), resets=0, rebuilds=1)
        self.assertEqual(counters["pcie.memory_port.refused_reads"], 1)
        self.assertRegex(outcome["detected_by"], "unsupported request.*status: master abort$")
        self.assertTrue(0 < outcome["resent"] <= 2 * 8)

    def test_poisoned_data_is_never_sent(self) -> None:
        reads = {**WRITES, "test": "read_bw"}
        outcome, counters = self.strike(fault("poisoned_tlp", host=1), resets=0, rebuilds=1,
                                        flow=reads, settings={"pcie.mps": 128})
        self.assertEqual(counters["pcie.errors.poisoned_tlps"], 1)
        self.assertEqual(counters["pcie.errors.unexpected_completions"], 0)
        self.assertRegex(outcome["detected_by"], "poisoned TLP.*parity error, non-fatal error$")

    def test_a_lost_context_takes_a_reset(self) -> None:
        many = {**WRITES, "size": 4096, "qps": 12, "iterations": 100, "tx_depth": 2}
        for action in READ_FAULTS:
            with self.subTest(action):
                outcome, counters = self.strike(fault(action, read="context"), resets=1,
                                                rebuilds=1, flow=many, settings=THRASHING)
                self.assertIn("in qp_cache", outcome["detected_by"])
                self.assertEqual(counters["control.fatal_errors"], 1)

    def test_a_corrected_bit_costs_nothing(self) -> None:
        outcome, counters = self.strike(fault("ecc_error"), resets=0, rebuilds=0)
        self.assertEqual(counters["control.ecc_corrected"], 1)
        self.assertEqual((outcome["recovery"], outcome["stood_still_us"]), ("none needed", 0))

    def test_two_bad_bits_take_a_reset(self) -> None:
        outcome, _ = self.strike(fault("ecc_error", host=1, bits=2), resets=1, rebuilds=1)
        self.assertIn("uncorrectable ECC error in qp_cache", outcome["detected_by"])

    def test_a_lost_table_of_reads_puts_no_false_nak_on_the_wire(self) -> None:
        for start in ("0us", "20us", "33us"):
            with self.subTest(start):
                self.strike(fault("ecc_error", 1, start, bits=2, cache="read_cache"), resets=1,
                            rebuilds=1, flow={**WRITES, "test": "read_bw", "iterations": 50})

    def test_a_short_flap_is_left_to_rc(self) -> None:
        outcome, counters = self.strike(fault("link_flap", duration="60us", count=2), resets=0,
                                        rebuilds=0)
        self.assertEqual((outcome["fired"], counters["mac.link_downed"]), (2, 2))
        self.assertEqual(outcome["detected_by"], "asynchronous event: port down")
        self.assertGreater(outcome["stood_still_us"], 4.096 * 2**5)

    def test_a_long_flap_outlasts_the_retries(self) -> None:
        outcome, _ = self.strike(fault("link_flap", duration="3ms"), resets=0, rebuilds=1)
        self.assertIn("status 12", outcome["flow_saw"])
        self.assertGreater(outcome["stood_still_us"], 3000)

    def test_a_command_that_never_returns(self) -> None:
        outcome, _ = self.strike(fault("command_hang"), resets=1, rebuilds=1,
                                 settings={"host.command_timeout_us": 300})
        self.assertIn("timed out after 300 us", outcome["detected_by"])
        self.assertAlmostEqual(outcome["detected_us"] - outcome["fired_us"], 300, delta=5)

    def test_a_command_of_the_set_up_never_returns(self) -> None:
        for nth, rebuilds in [(2, 0), (12, 1)]:
            with self.subTest(nth):
                self.strike({"action": "command_hang", "host": 1, "nth": nth}, resets=1,
                            rebuilds=rebuilds)

    def test_hung_firmware_stops_the_health_counter(self) -> None:
        outcome, _ = self.strike(fault("firmware_hang"), resets=1, rebuilds=1)
        self.assertIn("health counter stood still", outcome["detected_by"])
        self.assertTrue(300 < outcome["detected_us"] - outcome["fired_us"] < 520)

    def test_a_reset_under_traffic(self) -> None:
        for host in (0, 1):
            with self.subTest(host):
                # The driver does not know what has happened, so it resets the device once more.
                outcome, counters = self.strike(fault("reset", host), resets=2, rebuilds=1)
                self.assertIn("all ones", outcome["detected_by"])
                self.assertEqual(counters["pcie.memory_port.refused_reads"], 0)
                self.assertEqual(counters["pcie.memory_port.refused_writes"], 0)

    def test_the_bundled_scenario(self) -> None:
        faults = self.report("faults")["faults"]
        self.assertEqual([(one["rebuilds"], one["reset"]) for one in faults],
                         [(0, False), *[(1, False)] * 3, (0, False), *[(1, True)] * 3])
        self.assertTrue(all(one["detected_by"] for one in faults))
        # The driver has cleared what each earlier error left in configuration space.
        self.assertEqual([one["detected_by"].split("PCIe status: ")[1] for one in faults[1:4]],
                         ["non-fatal error", "master abort", "parity error, non-fatal error"])


class EachFaultOnTheCore(EachFault):
    flags = ["--firmware", "reference"]

    def setUp(self) -> None:
        boot = subprocess.run([PROGRAM, "perftest", "send_lat", "-n", "1", *self.flags],
                              capture_output=True, timeout=TIMEOUT_S, check=False)
        if boot.returncode == 2:
            self.skipTest("the reference firmware is not built")
        super().setUp()


def random_flow(dice: random.Random) -> Keys:
    test = dice.choice(["write_bw", "read_bw", "send_bw", "atomic_bw", "write_lat", "send_lat",
                        "read_lat", "rpc"])
    flow: Keys = {"test": test, "iterations": 80, "ack_timeout": 5, "mtu": 1024,
                  "client": dice.randrange(2), "server": dice.randrange(2)}
    if test != "atomic_bw":
        flow["size"] = dice.choice([1, 300, 9000]) if test == "rpc" else [dice.choice([0, 5]), 9000]
    if test == "write_lat":
        flow["size"] = 3000
    if test.endswith("_bw"):
        flow |= {"qps": dice.choice([1, 6]), "tx_depth": 12, "post_list": dice.choice([1, 4]),
                 "bidirectional": dice.random() < 0.3, "events": dice.random() < 0.3}
    if test in ("write_bw", "send_bw", "send_lat"):
        flow |= {"connection": dice.choice(["RC", "RC", "UC"]), "immediates": dice.random() < 0.3}
    if test == "send_bw":
        flow |= {"use_srq": dice.random() < 0.4, "rx_depth": 16}
    return flow


def random_fault(dice: random.Random) -> Keys:
    action = dice.choice([*READ_FAULTS, "ecc_error", "ecc_error", "link_flap", "command_hang",
                          "firmware_hang", "reset"])
    one = fault(action, dice.randrange(2), f"{dice.randrange(300_000)}ns")
    if action in READ_FAULTS:
        one["read"] = dice.choice(["payload", "wqe", "context", "translation", "doorbell_record",
                                   "any"])
    if action == "ecc_error":
        one |= {"cache": dice.choice(CACHES), "bits": dice.choice([1, 2, 2])}
    if action == "link_flap":
        one["duration"] = dice.choice(["20us", "2ms"])
    return one


class Recovery(FaultTest):
    def test_any_flows_survive_any_faults_in_any_order_of_blocks(self) -> None:
        rebuilds, trials = 0, int(os.environ.get("RNICSIM_FAULT_TRIALS", 25))
        for seed in range(trials):
            dice = random.Random(seed)
            flows = [{**random_flow(dice), "name": name} for name in "ab"[:dice.randint(1, 2)]]
            faults = [random_fault(dice) for _ in range(dice.randint(1, 3))]
            settings = {"host.cores": dice.choice([1, 2]), "host.command_timeout_us": 200,
                        "nic.recovery": dice.choice(["go-back-n", "go-back-n", "selective"]),
                        **dice.choice([{}, THRASHING])}
            with self.subTest(seed=seed, flows=flows, faults=faults, settings=settings):
                report = self.simulate(flows, faults, settings=settings)
                again = self.simulate(flows, faults, settings={**settings, "sim.shuffle": seed + 1})
                self.assertEqual(report["sim"]["digest"], again["sim"]["digest"])
                rebuilds += sum(one.get("rebuilds", 0) for one in report["faults"])
        self.assertGreater(rebuilds, trials // 2)

    def test_a_failed_read_leaves_other_flows_alone(self) -> None:
        other = {"name": "other", "test": "send_lat", "iterations": 100}
        report = self.simulate([WRITES, other], [fault("unsupported_request")])
        self.assertEqual(report["faults"][0]["rebuilds"], 1)
        self.assertLess(report["results"][1]["latency_us"]["max"], 20)

    def test_on_a_fabric(self) -> None:
        flows = [{**WRITES, "name": name, "client": client, "server": 2, "iterations": 100}
                 for name, client in [("a", 0), ("b", 1)]]
        report = self.simulate(flows, [fault("reset", 2), fault("link_flap", 1, "600us",
                                                                duration="2ms")],
                               settings={"fabric.topology": "star", "fabric.hosts": 3})
        self.assertEqual([one["rebuilds"] for one in report["faults"]], [2, 1])

    def test_an_error_that_no_fault_explains_fails_the_run(self) -> None:
        cut = {"action": "down", "start": "50us"}
        harmless: list[list[Keys]] = [[], [fault("ecc_error")], [fault("reset", start="1s")]]
        for others in harmless:
            report = self.simulate([WRITES], [cut, *others], status=1)
            self.assertIn("status 12", report["error"])

    def test_a_fault_without_end_is_given_up(self) -> None:
        report = self.simulate([WRITES], [fault("poisoned_tlp", every=1)], status=1)
        self.assertIn("connecting again has not helped", report["error"])
        report = self.simulate([WRITES], [fault("unsupported_request", read="any", every=1)],
                               status=1)
        self.assertIn("resets do not cure the NIC", report["error"])

    def test_idle_time_is_not_polled_away(self) -> None:
        late = {**WRITES, "iterations": 10, "start": "10s"}
        report = self.simulate([late], [fault("reset", start="5s")])
        self.assertEqual(report["faults"][0]["rebuilds"], 1)
        # 100,000 polls of three reads each would fit in that time.
        self.assertLess(report["counters"]["nic0.pcie.cpu_port.reads"], 500)

    def test_no_fault_no_poll(self) -> None:
        counters = self.simulate([WRITES], [fault("ecc_error")])["counters"]
        self.assertGreater(counters["nic0.pcie.cpu_port.reads"], 3 * 8)
        self.assertLess(counters["nic1.pcie.cpu_port.reads"], 8)


class Input(FaultTest):
    def test_a_mistake_names_its_line(self) -> None:
        # The flow takes lines 1 to 7, and the action is on line 9.
        cases: list[tuple[Keys, str]] = [
            ({"action": "reset"}, ":8: a fault in a NIC needs a host"),
            (fault("reset", 2), ":10: host: '2' is out of range"),
            (fault("reset", psn=4), ":12: psn: a fault in a NIC chooses no packets"),
            (fault("reset", bits=2), ":12: bits: only 'ecc_error'"),
            (fault("ecc_error", bits=3), ":12: bits: 1 bit is corrected"),
            (fault("ecc_error", cache="qp"), ":12: cache: unknown cache 'qp'"),
            (fault("poisoned_tlp", read="wqes"), ":12: read: unknown read 'wqes'; the nearest is"),
            (fault("poisoned_tlp", duration="1us"), ":12: duration: of the faults in a NIC"),
            (fault("link_flap"), ":8: the action 'link_flap' needs a duration"),
            (fault("link_flap", duration="1us", count="all"), ":13: count: a link flaps a given"),
            (fault("command_hang", nth=3), ":12: nth: give the command's number or a start"),
            ({"action": "drop", "read": "wqe"}, ":10: read: only 'completion_timeout'"),
        ]
        for one, expected in cases:
            with self.subTest(expected):
                self.simulate([WRITES], [one], status=2)
                self.assertIn("s.toml" + expected, self.console)

    def test_a_fault_that_never_fires_warns(self) -> None:
        self.simulate([{**WRITES, "iterations": 50}],
                      [fault("reset", start="1s"), fault("poisoned_tlp", read="doorbell_record"),
                       fault("ecc_error", cache="srq_cache")])
        for why in ["the flows finished before its start", "0 reads matched", "no later lookup"]:
            self.assertIn("never fired: " + why, self.console)


@unittest.skipUnless(os.environ.get("RNICSIM_HAS_RTL"), "needs Verilator")
class WithRtl(FaultTest):
    def test_rtl_changes_no_cycle(self) -> None:
        flow = {**WRITES, "size": 2048, "qps": 6, "iterations": 400, "tx_depth": 2, "mtu": 1024}
        faults = [fault("completion_timeout", start="5us"), fault("poisoned_tlp", start="250us"),
                  fault("reset", 1, "450us"),
                  fault("ecc_error", 0, "850us", cache="cq_cache", bits=2)]
        model = self.simulate([flow], faults)
        self.assertEqual([one["rebuilds"] for one in model["faults"]], [1, 1, 1, 1])
        rtl = self.simulate([flow], faults, "--rtl", "all")
        self.assertEqual(rtl["sim"]["digest"], model["sim"]["digest"])

    def test_the_rtl_of_the_qp_cache_has_no_ecc(self) -> None:
        self.simulate([WRITES], [fault("ecc_error")], "--rtl", "qp_cache", status=2)
        self.assertIn("s.toml:8': 'ecc_error' cannot strike qp_cache as RTL", self.console)


if __name__ == "__main__":
    unittest.main()
