"""The Debian package, unpacked and used where neither the checkout nor the build can be seen."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from fetch_test import ROOT, check_platform, run

BUILD = Path(os.environ["RNICSIM_BUILD"])
HIDE = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
        'mount -t tmpfs none "$0"; mount -t tmpfs none "$1"; shift; exec "$@"', BUILD, ROOT]
CROSS_COMPILER = "riscv64-unknown-elf-gcc"


@unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "needs dpkg-dev")
class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.folder, cwd=cls.folder)
        (cls.package,) = cls.folder.glob("rnicsim_*.deb")
        run("dpkg-deb", "--extract", cls.package, cls.folder / "root")
        cls.prefix = cls.folder / "root/usr"
        cls.examples = cls.prefix / "share/rnicsim/examples"
        cls.hide = HIDE
        if subprocess.run([*HIDE, "true"], check=False).returncode != 0:
            print("No mount namespace can be made here, so the checkout stays in sight.")
            cls.hide = []

    def run_hidden(self, *command):
        environment = {**os.environ, "RNICSIM_CACHE": str(self.folder / "cache"),
                       "PATH": f"{self.prefix}/bin:{os.environ['PATH']}"}
        return run(*self.hide, *command, cwd=self.folder, env=environment)

    def result(self, command, *arguments):
        return json.loads(self.run_hidden("rnicsim", command, "--json", "-", *arguments))

    def test_it_names_the_libraries_that_it_needs(self):
        needed = run("dpkg-deb", "--field", self.package, "Depends")
        for name in ("libsystemc", "libisal", "libpcap", "verilator"):
            self.assertIn(name, needed)

    @unittest.skipUnless(shutil.which("verilator"), "needs Verilator")
    def test_the_demo_runs_on_the_rtl_that_came_with_it(self):
        result = self.result("run", "demo", "--rtl", "all")
        self.assertTrue(all(block["compared"] > 0 for block in result["cosim"].values()))
        self.assertFalse(list((self.folder / "cache").glob("builder-*")))

    @unittest.skipUnless(shutil.which("verilator"), "needs Verilator")
    def test_a_binding(self):
        own = shutil.copytree(self.examples / "cosim/simple_cache", self.folder / "own")
        self.assertTrue(self.result("cosim", own / "simple_cache.toml", "--seeds", "1")["ok"])

    def test_a_sweep(self):
        self.result("sweep", "qp-cache", "--vary", "qps=16", "--seeds", "1", "--out", "swept",
                    "--vary", "nic.qp_cache.entries=64")
        self.assertIn("Chart", next((self.folder / "swept").glob("*.html")).read_text())

    @unittest.skipUnless(shutil.which(CROSS_COMPILER), f"needs {CROSS_COMPILER}")
    def test_firmware(self):
        result = self.result("perftest", "write_bw", "-n", "5", "--firmware", "reference")
        self.assertEqual(result["sim"]["bytes_verified"], 5 * 65536)

    @unittest.skipUnless(shutil.which("ibv_rc_pingpong"), "needs ibverbs-utils")
    def test_a_verbs_program(self):
        program = ["--", "ibv_rc_pingpong", "-g", "0", "-n", "10"]
        printed = self.run_hidden("rnicsim", "exec", *program, *program, "127.0.0.1")
        self.assertEqual(printed.count("10 iters in"), 2)

    def test_the_example_platform_finds_it(self):
        project = shutil.copytree(self.examples / "platform", self.folder / "platform")
        check_platform(self, project, f"-DCMAKE_PREFIX_PATH={self.prefix}", run=self.run_hidden)

    def helps(self):
        """Each command's flags, as its help gives them."""
        listing = self.run_hidden("rnicsim", "--help").split("Commands:")[1].split("\n\n")[0]
        commands = re.findall(r"^  (\w[-\w]*)", listing, re.MULTILINE)
        self.assertIn("perftest", commands)
        for command in commands:
            rows = re.findall(r"^  (-[-\w,]+)", self.run_hidden("rnicsim", command, "--help"),
                              re.MULTILINE)
            yield command, set(",".join(rows).split(",")) - {"-h", "--help"}

    @unittest.skipUnless(shutil.which("groff"), "needs groff")
    def test_the_man_page_has_every_flag(self):
        done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n",
                               self.prefix / "share/man/man1/rnicsim.1"],
                              capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        sections = dict(re.findall(r"^   rnicsim ([-\w]+)(.*?)(?=^ {0,3}\S)", done.stdout,
                                   re.MULTILINE | re.DOTALL))
        for command, flags in self.helps():
            self.assertLessEqual(flags, set(re.split(r"[\s,]+", sections[command])), command)

    def complete(self, line):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rnicsim;'
                  'echo "${COMPREPLY[@]}"')
        return run("bash", "-uc", script, self.prefix / "share/bash-completion/completions/rnicsim",
                   "rnicsim", *line.split(" ")).split()

    def test_completion(self):
        for line, words in [("perf", ["perftest"]), ("perftest read_", ["read_bw", "read_lat"]),
                            ("run narrow", ["narrow-pcie"]), ("run --profile cx6", ["cx6-200g"]),
                            ("run demo --set pcie.lan", ["pcie.lanes="]), ("run --pcap ", []),
                            ("perftest --arrivals ", ["poisson", "even"]), ("exec -- ls -", [])]:
            self.assertEqual(self.complete(line), words, line)
        for command, flags in self.helps():
            self.assertEqual(set(self.complete(f"{command} -")), flags | {"--help"})


if __name__ == "__main__":
    unittest.main()
