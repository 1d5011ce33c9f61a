"""`rnicsim cosim` as a user meets it. Usage: cosim_test.py RNICSIM [unittest flags]"""

import json
import re
import shutil
import sys
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import ProgramTest  # noqa: E402

RTL = Path(__file__).resolve().parents[2] / "rtl-bridge" / "rtl"
STAGES = ["builder", "parser", "icrc"]
MODULES = ["builder", "parser", "icrc_insert", "icrc_check"]
SHORT = ["perftest", "send_bw", "-s", "301", "-n", "10"]

# The real checker behind a wrapper with one fault, which $FAULT picks: one build serves all.
FAULTS = ["none", "data", "hang", "silence", "extra", "handshake", "reset", "late", "crash",
          "fatal", "spin", "unsteady stream", "gappy keep", "unsteady record"]
WRAPPER = r"""
  int fault = $c32("atoi(getenv(\"FAULT\"))");
  logic ready, valid, stuck, stalled, again, open = 0, stale = 0, fresh, waited;
  logic [Width-1:0] data;
  wire cue = in_tvalid_i && in_tready_o && in_tlast_i && in_tkeep_i == 7;
  wire shut = fault == 2 && stuck;
  wire hidden = fault == 3 || (fault == 5 && stalled) || (fault == 7 && !waited);
  wire repeats = fault == 4 && out_tlast_o && out_tkeep_o == 7 && !again;

  checker_core #(.Width(Width)) u_core (
    .in_tvalid_i(in_tvalid_i && !shut), .in_tready_o(ready), .out_tvalid_o(valid),
    .out_tready_i(out_tready_i && !repeats && (fault == 3 || !hidden)), .out_tdata_o(data),
    .idle_o(), .*
  );
  assign idle_o = !valid && !in_tvalid_i;
  assign in_tready_o = ready && !shut;
  assign out_tvalid_o = valid && !hidden;
  assign out_tdata_o = data ^ Width'((fault == 1 && out_tkeep_o == 7) || (fault == 6 && stale));

  stream_assertions #(.Width(Width)) u_stream (
    .clk_i, .rst_ni, .tvalid_i(in_tvalid_i), .tready_i(in_tready_o && fault != 11),
    .tdata_i(in_tdata_i), .tkeep_i(fault == 12 && cue ? 5 : in_tkeep_i), .tlast_i(in_tlast_i),
    .tuser_i(in_tuser_i)
  );
  record_assertions #(.Bits(Width)) u_record (
    .clk_i, .rst_ni, .valid_i(in_tvalid_i), .ready_i(in_tready_o && fault != 13),
    .data_i(in_tdata_i)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {stuck, stalled, again, waited} <= 0;
      fresh <= 1;
    end else begin
      fresh <= 0;
      if (fresh && open) stale <= 1;
      if (in_tvalid_i && in_tready_o) open <= !in_tlast_i;
      if (cue) stuck <= 1;
      stalled <= out_tvalid_o && !out_tready_i;
      waited <= valid && !(out_tvalid_o && out_tready_i);
      if (out_tvalid_o && out_tready_i) again <= repeats;
      if (cue && fault == 8) $c("abort();");
      if (cue && fault == 9) $fatal(1, "planted <&> fault");
      if (cue && fault == 10) $c("for (volatile bool spin = true; spin;) {}");
    end
  end
endmodule
"""


class CosimTest(ProgramTest):
    folder_prefix = "it's a $folder "

    def cosim(self, *args: str, status: int = 0) -> Any:
        return self.json_of("cosim", *args, status=status)

    def reproduce(self, command: str) -> str:
        """The error that a printed command gives in a shell somewhere else."""
        elsewhere = self.folder / "elsewhere"
        elsewhere.mkdir(exist_ok=True)
        return self.call(["sh", "-c", command], 1, cwd=elsewhere).stderr


class Reference(CosimTest):
    def test_stages_pass_with_every_bin_hit(self) -> None:
        for mode in ["exact", "in-order"]:
            result = self.cosim(*STAGES, "--compare", mode, "--fail-on-holes", "--junit", "r.xml")
            self.assertTrue(result["ok"])
            self.assertEqual([module["module"] for module in result["modules"]], MODULES)
            for block in STAGES:
                self.assertGreater(result["cosim"][block]["compared"], 7000)
                self.assertEqual(result["cosim"][block]["mismatches"], 0)
            for module in result["modules"]:
                bins = module["coverage"]["functional"]["bins"]
                self.assertGreater(len(bins), 140)
                self.assertGreater(bins["bench: reset with work in flight"], 0)
        suites = ElementTree.parse(self.folder / "r.xml").getroot()
        self.assertEqual((suites.get("tests"), suites.get("failures")), ("36", "0"))
        self.assertEqual([path.name for path in self.folder.iterdir()], ["r.xml"])

    def test_line_coverage(self) -> None:
        result = self.cosim(*STAGES, "--coverage", "--quick-build", "--set", "nic.width_bits=64",
                            "--seeds", "2", "-n", "400", "--coverage-file", "c.dat")
        for module in result["modules"]:
            self.assertGreater(module["coverage"]["line"]["total"], 10)
            self.assertGreaterEqual(module["coverage"]["line"]["percent"], 95, module["top"])
            self.assertGreater(module["coverage"]["toggle"]["percent"], 50)
        self.assertIn("header_writer.sv", (self.folder / "c.dat").read_text())
        little = self.cosim("parser", "--coverage", "--quick-build", "--set", "nic.width_bits=64",
                            "--seeds", "1", "-n", "1")["modules"][0]["coverage"]
        self.assertRegex(little["line"]["holes"][0], r"\.sv:\d+ ")

    def test_holes_are_listed_and_can_fail(self) -> None:
        few = ["cosim", "builder", "-n", "3", "--seeds", "1"]
        self.assertRegex(self.rnicsim(*few).stdout, r"not hit:\n(.*\n)*    opcode: ")
        self.assertIn("bins not hit", self.rnicsim(*few, "--fail-on-holes", status=1).stderr)

    def test_results_depend_on_the_seed_alone(self) -> None:
        def totals(*flags: str) -> Any:
            return self.cosim("parser", "-n", "100", "--seeds", "3", *flags)["cosim"]
        self.assertEqual(totals("-j", "1"), totals("-j", "3"))
        self.assertNotEqual(totals(), totals("--seed", "9"))

    def test_stimulus_from_a_system_run(self) -> None:
        plain = json.loads(self.rnicsim(*SHORT, "--pcap", "run.pcap", "--json", "-").stdout)
        counters = plain["counters"]
        frames = counters["nic0.builder.frames"] + counters["nic1.builder.frames"]
        for module in MODULES:
            run = self.rnicsim(*SHORT, "--record", f"{module}=run.txn", "--json", "-")
            self.assertEqual(json.loads(run.stdout)["sim"]["digest"], plain["sim"]["digest"])
            for stimulus in ["run.txn", "run.pcap"]:
                compared = self.cosim(module, "--stimulus", stimulus)["modules"][0]["compared"]
                self.assertEqual(compared, 4 * (frames + (10 if module == "parser" else 0)))

    def test_bad_usage_and_files(self) -> None:
        start = "format = 1\nmodule = parser\n"
        files = {"format = 2\n": "c.txn:1: this version reads format 1, not 2",
                 "hello\n": "c.txn:1: this is neither a capture nor",
                 "format = 1\nmodule = builder\n": "c.txn:2: these are transactions of builder",
                 start + "in frames : 00\n": "may be cut short",
                 start + "in frame : 00\n": "c.txn:3: parser has no interface 'frame', only frames",
                 start + "in frames : 0g\n": "c.txn:3: byte 0 is not two hex digits",
                 start + "in headers :\n": "c.txn:3: headers is an output",
                 start + "out headers : status=8\n": "c.txn:3: status: ",
                 start + "episode\npace frames stall=100\n": "c.txn:4: stall: ",
                 start + "episode sed=1\n": "c.txn:3: 'sed=1' is unknown",
                 start + "end\n": "it has no input for parser"}
        for text, message in files.items():
            (self.folder / "c.txn").write_text(text)
            done = self.rnicsim("cosim", "parser", "--stimulus", "c.txn", status=2)
            self.assertIn(message, done.stderr)
        usage = {"cosim": "name a block", "cosim parsr": "parser", "cosim none.toml": "none.toml",
                 "cosim parser --compare often": "--compare: ",
                 "cosim parser --compare none=exact": "--compare: ",
                 "cosim parser --seeds 0": "--seeds: ", "cosim icrc --wave w.fst": "one module",
                 "cosim parser --stimulus none": "cannot read 'none'",
                 "cosim parser --set cosim.scoreboard=false": "nothing would be compared",
                 "cosim parser --stimulus c.txn --json c.txn": "is an input",
                 "cosim --init": "needs the RTL's", "run demo --record x.txn": "MODULE=FILE",
                 "run demo --record icrc=x.txn": "icrc_insert, icrc_check"}
        for line, message in usage.items():
            self.assertIn(message, self.rnicsim(*line.split(), status=2).stderr)

    def test_a_case_may_be_typed_and_must_compare_something(self) -> None:
        case = "\ufeffFORMAT=1\r\nModule = parser # note\r\nepisode\r\n{}END\r\n"
        (self.folder / "c.txn").write_text(case.format("action\r\n in frames : AB cd\r\n"))
        self.assertEqual(self.cosim("parser", "--stimulus", "c.txn")["modules"][0]["compared"], 1)
        (self.folder / "c.txn").write_text(case.format(""))
        self.assertFalse(self.cosim("parser", "--stimulus", "c.txn", status=1)["ok"])


class Faults(CosimTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(RTL, self.folder / "rtl")
        top = self.folder / "rtl" / "icrc_check.sv"
        text = top.read_text()
        core = text.replace("module icrc_check", "module checker_core")
        top.with_name("checker_core.sv").write_text(core)
        top.write_text(text[:text.index("\n);\n") + 4] + WRAPPER)

    def with_fault(self, fault: str, *flags: str, status: int = 1) -> Any:
        self.environment["FAULT"] = str(FAULTS.index(fault))
        return self.cosim("icrc_check", "--rtl-dir", "rtl", "--quick-build", "-n", "200", "--set",
                          "nic.width_bits=64", "--seeds", "4", *flags, status=status)["modules"][0]

    def test_a_mismatch_is_shrunk_drawn_and_reproduced(self) -> None:
        self.with_fault("none", status=0)
        module = self.with_fault("data", "--junit", "r.xml")
        first, shrunk = module["failures"][0], module["shrunk"]
        self.assertEqual(first["interface"], "out")
        self.assertEqual(int(first["expected"], 16) ^ int(first["actual"], 16), 1)
        self.assertRegex(first["before"][-1], r"^cycle [\d-]+: (in|out)put (in|out) #\d+, \d+ byte")
        self.assertEqual(shrunk["actions"], 1)
        self.assertGreater(Path(shrunk["wave"]).stat().st_size, 500)
        self.assertRegex(Path(shrunk["layout"]).read_text(), r"-out\n(.*\n)*.*out_tdata_o\[63:0\]")
        self.assertIn(shrunk["failure"]["message"], self.reproduce(module["reproduce"]))
        failures = ElementTree.parse(self.folder / "r.xml").findall(".//failure")
        self.assertEqual(len(failures), len(module["failures"]))
        self.assertIn("Reproduce: ", failures[0].text or "")

        module = self.with_fault("data", "--no-diagnosis", "--fail-fast", "--seed", "3")
        self.assertEqual(module["seeds"], 1)
        self.assertIn(module["failures"][0]["message"], self.reproduce(module["reproduce"]))

    def test_each_kind_of_fault_fails_in_each_mode(self) -> None:
        for mode in ["exact", "in-order"]:
            for fault in ["data", "hang", "silence", "extra", "handshake", "reset"]:
                with self.subTest(fault=fault, mode=mode):
                    module = self.with_fault(fault, "--compare", mode, "--fail-fast")
                    self.assertEqual(module["failures"][0]["kind"], "mismatch")
                    self.assertLessEqual(module["shrunk"]["actions"], 3)

    def test_faults_that_only_stalls_resets_or_timing_show(self) -> None:
        self.with_fault("handshake", "--no-stalls", "--compare", "in-order", status=0)
        self.with_fault("reset", "--no-resets", status=0)
        self.with_fault("late", "--compare", "in-order", status=0)
        self.with_fault("late", "--no-diagnosis")

    def test_the_interface_assertions_fire(self) -> None:
        for fault, text in {"unsteady stream": "before tready", "gappy keep": "tkeep has a gap",
                            "unsteady record": "before ready"}.items():
            self.assertIn(text, self.with_fault(fault, "--no-diagnosis")["failures"][0]["message"])

    def test_a_seed_that_dies_is_that_seeds_failure(self) -> None:
        crash = self.with_fault("crash", "--junit", "r.xml")
        self.assertEqual(crash["seeds"], 4)
        self.assertEqual(crash["failures"][0]["kind"], "crash")
        self.assertEqual(crash["shrunk"]["actions"], 1)
        self.assertIn("crashed", self.reproduce(crash["reproduce"]))
        fatal = self.with_fault("fatal", "--junit", "r.xml", "--no-diagnosis")
        self.assertEqual(fatal["seeds"], 4)
        failure = ElementTree.parse(self.folder / "r.xml").findall(".//failure")[0]
        self.assertIn("planted <&> fault", failure.text or "")
        spin = self.with_fault("spin", "--timeout", "1", "--seeds", "1")
        self.assertEqual(spin["failures"][0]["kind"], "timeout")


class DemoBug(CosimTest):
    def test_it_shows_a_mismatch_and_how_to_look_into_it(self) -> None:
        text = self.rnicsim("run", "demo-bug", status=1).stderr
        self.assertRegex(text, r"mismatch in nic0.builder at cycle \d+, .* transaction 40, field")
        self.assertRegex(text, r"Before it:\n(.*\n)*.*output frames #39, .* payload 62")
        self.assertRegex(text, r"Shrunk from \d+ actions to 1:")
        self.assertEqual(len(list(self.folder.glob("cosim-failures/*.gtkw"))), 1)
        self.assertIn("RTL mismatch", self.reproduce(re.findall("Reproduce: (.*)", text)[0]))

    def test_no_diagnosis_writes_nothing(self) -> None:
        self.rnicsim("run", "demo-bug", "--no-diagnosis", status=1)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_fault_that_cannot_be_planted(self) -> None:
        (self.folder / "s.toml").write_text(
            "[[flow]]\ntest = 'send_bw'\n"
            "[[rtl_fault]]\nblock = 'parser'\nfile = 'parser.sv'\nfind = 'logic'\nreplace = ''\n")
        self.assertIn("s.toml:3: parser.sv has 'logic' more than once",
                      self.rnicsim("run", "s.toml", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
