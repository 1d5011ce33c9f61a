"""rdma-core's own tests, unmodified, on the simulated NIC. Usage: rdma_core_test.py RNICSIM"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from program_rig import PROGRAM, ProgramTest  # noqa: E402

SHIPPED = "usr/share/doc/rdma-core/tests"
VENDORS = re.compile("mlx5|efa|cuda")
STRICT = {f"test_{name}"
          for name in "pd mr cq cq_events cqex qp qpex atomic addr device rdmacm".split()}
ALLOWED_SKIPS = re.compile(r"XRC|ODP|\bRAW\b|Raw Packet|Device memory|dma-?buf|/dev/dri/|TSO")
OUTCOME = re.compile(r"^test\w+ \((\S+)\)(?:\n.*)? \.\.\. (ok|skipped|FAIL|ERROR)(.*)$", re.M)


def shipped_tests():
    """Small images leave /usr/share/doc out, so then the package is unpacked beside the program."""
    unpacked = Path(PROGRAM).parent / "pyverbs"
    for root in [Path("/"), unpacked]:
        if (root / SHIPPED / "run_tests.py").exists():
            return root / SHIPPED
    unpacked.mkdir(exist_ok=True)
    subprocess.run(["apt-get", "download", "python3-pyverbs"], cwd=unpacked, check=True)
    subprocess.run(["dpkg", "-x", max(unpacked.glob("*.deb")), unpacked], check=True)
    return unpacked / SHIPPED


class RdmaCore(ProgramTest):
    def test_none_fails_and_only_missing_features_are_skipped(self):
        tests = shutil.copytree(shipped_tests(), self.folder / "tests")
        for packed in tests.glob("*.gz"):
            packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        files = sorted(one.stem for one in tests.glob("test_*.py") if not VENDORS.search(one.stem))
        self.assertLessEqual(STRICT, set(files))

        environment = {**os.environ, "PYTHONPATH": str(self.folder),
                       "PATH": os.environ["PATH"] + ":/usr/sbin"}
        done = self.rnicsim("exec", "--", "/usr/bin/python3", "tests/run_tests.py", "-v", *files,
                            env=environment)
        log = re.sub(r"(?m)^\[host0\] ", "", done.stderr)
        outcomes = OUTCOME.findall(log)
        self.assertIn(f"Ran {len(outcomes)} tests", log)
        skipped = {test: why for test, outcome, why in outcomes if outcome == "skipped"}
        for test, why in skipped.items():
            if test.split(".")[1] in STRICT:
                self.assertRegex(why, ALLOWED_SKIPS, test)

        passed = sum(outcome == "ok" for _, outcome, _ in outcomes)
        print(f"{passed} of {len(outcomes)} pass, and {len(skipped)} are skipped")
        self.assertEqual(passed + len(skipped), len(outcomes))
        page = (HERE.parents[1] / "docs" / "verbs.md").read_text()
        total, least = map(int, re.findall(r"(?m)^\| (\d+) \| (\d+) \| \d+ \| 0 \|$", page)[0])
        self.assertEqual(len(outcomes), total)
        self.assertGreaterEqual(passed, least)  # one more on a machine with huge pages


if __name__ == "__main__":
    unittest.main()
