"""The rnicsim program as a user meets it. Usage: program_test.py RNICSIM [unittest flags]"""

import json
import os
import pty
import resource
import shutil
import signal
import struct
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import TIMEOUT_S, ProgramTest  # noqa: E402

SHORT = ["perftest", "write_bw", "-s", "4096", "-n", "20"]
# The first size ends at once; the second would take hours.
ENDLESS = "[[flow]]\ntest = 'write_bw'\nsize = [2, '256M']\niterations = 5000\n"


def frame_times(path: Path) -> list[int]:
    """The time in nanoseconds of each frame of a pcap file, which must end with a whole frame."""
    data = path.read_bytes()
    assert struct.unpack_from("<I", data)[0] == 0xA1B23C4D
    times, offset = [], 24
    while offset < len(data):
        seconds, nanoseconds, length, _ = struct.unpack_from("<IIII", data, offset)
        times.append(seconds * 10**9 + nanoseconds)
        offset += 16 + length
    assert offset == len(data)
    return times


class Usage(ProgramTest):
    def test_help_and_version(self) -> None:
        self.assertRegex(self.rnicsim("--version").stdout, r"^rnicsim \d+\.\d+\.\d+\n$")
        for command in ["", "perftest", "run", "params", "check"]:
            self.assertIn("Example", self.rnicsim(*command.split(), "--help").stdout)

    def test_list(self) -> None:
        words = self.rnicsim("list").stdout.split()
        for name in ["demo", "narrow-pcie", "fpga-100g", "next-800g", "builder", "parser"]:
            self.assertIn(name, words)

    def test_params(self) -> None:
        words = self.rnicsim("params").stdout.split()
        for key in ("link.gbps link.length_m link.loss link.corrupt link.duplicate link.reorder "
                    "link.ecn host.cores host.post_ns pcie.gen pcie.lanes pcie.mps pcie.mrrs "
                    "nic.qp_cache.entries nic.qp_cache.ways nic.qp_cache.policy nic.roce nic.vlan "
                    "nic.cc").split():
            self.assertIn(key, words)
        filtered = self.rnicsim("params", "pcie.gen", "--profile", "cx7-400g").stdout
        self.assertIn("pcie.gen = 5", filtered)
        self.assertNotIn("link.loss", filtered)
        self.assertIn("nic0.qp_cache.hits", self.rnicsim("params", "--counters").stdout)

    def test_bad_input_exits_2_and_says_why(self) -> None:
        self.write("broken.toml", "format = 1\n[[flow]\n")
        self.write("good.toml", "[[flow]]\ntest = 'write_lat'\n")
        self.write("counter.toml", "counters = ['nic0.qp_cache.hit']\n[[flow]]\ntest = 'send_lat'")
        cases = {
            "": "a command is needed",
            "preftest": "the nearest is 'perftest'",
            "perftest": "TEST is required",
            "perftest write": "unknown test 'write'",
            "perftest atomic_lat -s 4": "-s: the size of an atomic is 8",
            "perftest atomic_bw -A ADD": "-A: unknown atomic type 'ADD'",
            "perftest write_bw -c UD": "-c: UD is for the send tests only",
            "perftest read_lat -c UC": "-c: UC is for the send and write tests only",
            "perftest send_bw -c XRC": "-c: XRC is not supported",
            "perftest send_bw -c UD -s 2K -m 1024": "above the MTU of 1024",
            "perftest read_bw --use-srq": "--use-srq: an SRQ is for the send tests only",
            "perftest send_bw --itres 5": "the nearest is '--iters'",
            "perftest send_bw -s 4x": "-s: '4x' is not a size",
            "perftest send_bw -s 4 -a": "excludes",
            "perftest send_bw -m 1500": "-m: the MTU is 1500",
            "perftest send_lat -q 2": "-q: several QPs",
            "run demo --set pcie.lane=4": "the nearest is 'pcie.lanes'",
            "run demo --set pcie.gen=9": "--set: pcie.gen: '9' is out of range",
            "run demo --set pcie.gen": "KEY=VALUE",
            "--seed 3 run demo": "--seed must follow the command",
            "run demo --seed x": "--seed: 'x' is not a whole number",
            "run demo --profile cx7": "--profile: 'cx7' is neither a file nor a bundled profile",
            "run demo --rtl bilder": "builder",
            "run demo --wave x.png": "x.png",
            "run demo --pcap none/x.pcap": "--pcap: cannot write 'none/x.pcap': No such file",
            "run demo --json .": "Is a directory",
            "run demo --pcap x --json ./x": "--pcap and --json are the same file",
            "run good.toml --json good.toml": "is an input",
            "run dmeo": "the nearest is 'demo'",
            "run broken.toml": "broken.toml:2:",
            "run counter.toml": "counter.toml:1: counters: unknown counter",
            "params zzz": "no parameter matches",
            "check good.toml": "good.toml",
            "check none.pcap": "No such file",
        }
        for line, message in cases.items():
            with self.subTest(line):
                done = self.rnicsim(*line.split(), status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")
        self.assertEqual(self.files(), ["broken.toml", "counter.toml", "good.toml"])

    def test_files_beyond_the_limits_are_refused(self) -> None:
        key = ".".join(["a"] * 2000)
        for level in range(8):
            self.write(f"{level}.f", f"-f {level + 1}.f\n" * 5)
        self.write("8.f", "+define+A\n")
        cases = [
            ("run", "keys.toml", "a = [\n" + f"{{{key} = [\n" * 120 + "]}\n" * 120 + "]\n",
             "keys.toml:2: nested more than 64 deep"),
            ("run", "lists.toml", "a = " + "[\n" * 100 + "]\n" * 100,
             "lists.toml:65: nested more than 64 deep"),
            ("run", "table.toml", f"[{'a' * 4000}]\nb = 1\n", "is longer than 256 bytes"),
            ("run", "line.toml", "#" * 5000, "line.toml:1: the line is longer than 4096 bytes"),
            ("sweep", "deep.json", '{"format":' + "[" * 500_000 + "]" * 500_000 + "}",
             "deep.json:1: nested more than 64 deep"),
            ("cosim --init new.toml", "self.f", "-f self.f\n", "nested more than 16 deep"),
            ("cosim --init new.toml", "many.f", "-f 0.f\n", "more than 100000 words"),
        ]
        for command, name, text, message in cases:
            with self.subTest(name):
                done = self.rnicsim(*command.split(), self.write(name, text), status=2)
                self.assertIn(message, done.stderr)

    def test_closed_pipe(self) -> None:
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertIn("Broken pipe", self.rnicsim("list", status=2, stdout=writer).stderr)


class Results(ProgramTest):
    def test_table_and_json_agree(self) -> None:
        done = self.rnicsim(*SHORT, "-q", "2", "-m", "1024", "--seed", "9", "--json", "r.json")
        self.assertEqual(done.stderr, "")
        lines = done.stdout.splitlines()
        heading = next(i for i, line in enumerate(lines) if "BW average[Gb/sec]" in line)
        self.assertEqual(lines[-1], "Wrote r.json")

        report = json.loads((self.folder / "r.json").read_text())
        (result,) = report["results"]
        size, iterations, _, average, _ = lines[heading + 1].split()
        self.assertEqual((size, iterations, average), ("4096", "40", f"{result['gbps']:.2f}"))
        self.assertEqual((report["format"], report["ok"], report["seed"]), (1, True, 9))
        self.assertEqual((result["test"], result["bytes"], result["messages"]),
                         ("write_bw", 4096, 40))
        self.assertAlmostEqual(result["gbps"], result["mpps"] * 4096 * 8 / 1000)
        self.assertLessEqual({"min", "p50", "p99", "max"}, set(result["latency_us"]))
        self.assertEqual(report["sim"]["data_packets"], 40 * 4)
        # After its last completion a flow ends with three out-of-band messages of 10 us each.
        self.assertAlmostEqual(report["sim"]["cycles"] / 322.265625, result["end_us"] + 30, delta=1)
        self.assertEqual(report["settings"]["link.gbps"], 100)
        self.assertFalse(report["settings"]["sim.check"])
        self.assertGreater(report["counters"]["nic0.qp_cache.hits"], 0)
        self.assertEqual(report["cosim"], {})

    def test_digest_follows_the_seed_and_settings_alone(self) -> None:
        def digest(*flags: str) -> Any:
            return self.result(*SHORT, *flags)["sim"]["digest"]

        usual = digest()
        self.assertEqual(digest("--set", "sim.shuffle=3", "--set", "sim.lookahead_us=0"), usual)
        self.assertNotEqual(digest("--seed", "2"), usual)
        self.assertNotEqual(digest("--set", "link.length_m=3"), usual)

    def test_equal_durations_give_equal_runs(self) -> None:
        def digest(start: str) -> Any:
            flow = f"[[flow]]\ntest = 'read_lat'\niterations = 5\nstart = '{start}'"
            return self.result("run", self.write("s.toml", flow))["sim"]["digest"]

        self.assertEqual(digest("1us"), digest("1000ns"))
        self.assertNotEqual(digest("1us"), digest("1000s"))

    def test_demo_with_rtl(self) -> None:
        alone = self.result("run", "demo")
        done = self.rnicsim("run", "demo", "--rtl", "all", "--pcap", "d.pcap", "--wave", "d.fst",
                            "--json", "d.json")
        self.assertEqual(self.files(), ["d.fst", "d.json", "d.pcap"])
        report = json.loads((self.folder / "d.json").read_text())
        self.assertEqual(report["sim"]["digest"], alone["sim"]["digest"])
        self.assertLessEqual({"builder", "parser"}, set(report["cosim"]))
        for block, totals in report["cosim"].items():
            self.assertGreater(totals["compared"], 0)
            self.assertRegex(done.stdout, rf"{block} +{totals['compared']} +0 ")

        times = frame_times(self.folder / "d.pcap")
        self.assertEqual(times, sorted(times))
        sent = sum(report["counters"][f"{nic}.mac.tx_frames"] for nic in ["nic0", "nic1"])
        self.assertEqual(len(times), sent)

    def test_an_rtl_folder_with_only_the_packet_stages_still_serves_for_all(self) -> None:
        later = shutil.ignore_patterns("doorbell*", "dma*", "wqe_*", "qp_*", "mac_*", "dcqcn*")
        shutil.copytree(Path(__file__).resolve().parents[2] / "rtl-bridge/rtl",
                        self.folder / "rtl", ignore=later)
        done = self.rnicsim(*SHORT, "--rtl", "all", "--rtl-dir", "rtl", "--json", "-")
        self.assertEqual(set(json.loads(done.stdout)["cosim"]), {"builder", "icrc", "parser"})
        self.assertIn("there is no rtl/dma.sv", done.stderr)

    def test_narrow_pcie_pauses_without_a_drop(self) -> None:
        counters = self.result("run", "narrow-pcie")["counters"]
        self.assertGreater(counters["nic1.mac.tx_pause_frames"], 0)
        self.assertEqual(counters["nic0.mac.rx_drops"] + counters["nic1.mac.rx_drops"], 0)

    def test_ecn_cuts_the_rate(self) -> None:
        free = self.result("run", "ecn", "--set", "nic.cc=none")["results"][0]
        self.assertLess(self.result("run", "ecn")["results"][0]["gbps"], 0.8 * free["gbps"])

    def test_qp_cache_thrashes(self) -> None:
        fits, thrashes = self.result("run", "qp-cache")["results"]
        self.assertLess(thrashes["mpps"], 0.8 * fits["mpps"])

    def test_recovery_meets_each_fault_in_its_own_way(self) -> None:
        report = self.result("run", "recovery")
        self.assertEqual([fault["fired"] for fault in report["faults"]], [1, 1, 1, 1])
        for name, count in {"nic0.mac.link_downed": 1, "nic0.receive.implied_nak_seq_err": 1,
                            "nic1.receive.rx_icrc_encapsulated": 1, "nic1.mac.rx_fcs_errors": 0,
                            "nic0.receive.packet_seq_err": 1,
                            "nic1.receive.rx_atomic_requests": 20}.items():
            self.assertEqual(report["counters"][name], count, name)
        outage, _, _, atomics = report["results"]
        self.assertGreater(outage["latency_us"]["max"], 131 / 2)
        self.assertGreater(atomics["latency_us"]["max"], 131)
        self.assertEqual(report["sim"]["bytes_verified"], 100 * 2 + 60 * 16384 + 20 * 8)

    def test_a_fault_that_never_fired_is_reported(self) -> None:
        self.write("s.toml", "[[flow]]\ntest = 'read_lat'\niterations = 5\n"
                             "[[fault]]\naction = 'drop'\noperation = 'read_request'\nnth = 6\n"
                             "[[fault]]\naction = 'down'\nstart = '1s'")
        warnings = self.rnicsim("run", "s.toml").stderr
        self.assertIn("fault 's.toml:4' never fired: 5 packets matched", warnings)
        self.assertIn("fault 's.toml:8' never fired: the flows finished", warnings)

    def test_transports_atomics_and_loopback(self) -> None:
        for line, counter, count in [
                ("atomic_bw -q 2", "nic1.receive.rx_atomic_requests", 60),
                ("atomic_lat -A CMP_AND_SWAP", "nic1.receive.rx_atomic_requests", 30),
                ("write_bw -c UC -s 8K", "link.b_to_a.frames", 0),
                ("send_bw -c UD -a -m 256", "link.a_to_b.frames", 8 * 30),
                ("send_bw --use-srq -q 3 -s 64", "nic1.receive.rx_send_requests", 90),
                ("read_bw --loopback -s 64", "nic0.mac.loopback_frames", 60)]:
            with self.subTest(line):
                report = self.result("perftest", *line.split(), "-n", "30")
                self.assertEqual(report["counters"][counter], count)
                self.assertEqual(report["results"][0]["lost"], 0)

    def test_lost_datagrams_are_counted(self) -> None:
        done = self.rnicsim("perftest", "send_bw", "-c", "UD", "--set", "link.loss=0.05",
                            "--json", "r.json")
        report = json.loads((self.folder / "r.json").read_text())
        lost = report["counters"]["link.a_to_b.lost"]
        self.assertEqual(report["results"][0]["lost"], lost)
        self.assertIn(f"Lost: {lost} messages", done.stdout)

    def test_no_latency_is_reported_without_a_sample(self) -> None:
        report = self.result("perftest", "send_lat", "-c", "UD", "-n", "5", "--set", "link.loss=1")
        self.assertEqual(set(report["results"][0]["latency_us"].values()), {None})

    def test_check_judges_our_capture(self) -> None:
        self.rnicsim(*SHORT, "--pcap", "w.pcap")
        verdict = self.json_of("check", "w.pcap")
        self.assertEqual(verdict["icrc_ok"], len(frame_times(self.folder / "w.pcap")))

        data = bytearray((self.folder / "w.pcap").read_bytes())
        data[24 + 16 + 100] ^= 1  # in the first frame's payload
        (self.folder / "w.pcap").write_bytes(data)
        verdict = self.json_of("check", "w.pcap", status=1)
        self.assertEqual((verdict["icrc_bad"], verdict["violations"][0]["frame"]), (1, 1))


class Trouble(ProgramTest):
    def test_failed_check_still_writes_json_and_traces(self) -> None:
        # Eight ACK timeouts of four seconds each, which the watchdog must sit out.
        report = self.result(*SHORT, "-u", "20", "--set", "link.loss=1", "--pcap", "f.pcap",
                             status=1)
        self.assertFalse(report["ok"])
        self.assertIn("retries exceeded", report["error"])
        self.assertGreater(frame_times(self.folder / "f.pcap")[-1], 7 * 4 * 10**9)

    def test_deadlock_says_who_waits(self) -> None:
        # An ACK timeout of 0 never expires.
        done = self.rnicsim(*SHORT, "-u", "0", "--set", "link.loss=1", status=1)
        self.assertRegex(done.stderr, r"(?s)deadlock.*host0.* waits for ")

    def test_interrupt_spares_earlier_files(self) -> None:
        self.write("t.pcap", "earlier")
        self.write("t.json", "earlier")
        process = self.start("run", self.write("s.toml", ENDLESS), "--pcap", "t.pcap",
                             "--json", "t.json", stderr=subprocess.PIPE)
        assert process.stdout is not None
        next(line for line in process.stdout if "#bytes" in line)
        process.send_signal(signal.SIGINT)
        self.assertIn("interrupted", process.communicate(timeout=TIMEOUT_S)[1])
        self.assertEqual(process.returncode, 130)
        self.assertEqual(self.files(),
                         ["s.toml", "t.json", "t.partial.json", "t.partial.pcap", "t.pcap"])
        for name in ["t.pcap", "t.json"]:
            self.assertEqual((self.folder / name).read_text(), "earlier")
        self.assertGreater(len(frame_times(self.folder / "t.partial.pcap")), 5000)
        self.assertFalse(json.loads((self.folder / "t.partial.json").read_text())["ok"])

    def test_no_room_for_a_file(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for flag, name in [("--pcap", "t.pcap"), ("--json", "t.json")]:
            self.write(name, "earlier")
            done = self.rnicsim(*SHORT, flag, name, status=2, preexec_fn=limit)
            self.assertIn(f"cannot write '{name}'", done.stderr)
            self.assertEqual((self.folder / name).read_text(), "earlier")
        self.assertEqual(self.files(), ["t.json", "t.pcap"])

    def test_progress_bar_on_a_terminal(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.start("run", self.write("s.toml", ENDLESS), stderr=terminal)
        os.close(terminal)
        self.assertRegex(os.read(screen, 200).decode(), r"^\r\[[# ]+\] +\d+%")


if __name__ == "__main__":
    unittest.main()
