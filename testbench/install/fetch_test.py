"""The example platform builds the NIC from a git repository, with FetchContent."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=1800, check=False, **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def check_platform(test, project, *options, run=run):
    """Builds the example in `project`, and runs it with two lengths of cable."""
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *options)
    run("cmake", "--build", project / "build", "--parallel", "2")
    times = []
    for cable_ns in (10, 5010):
        printed = run(project / "build/platform", cable_ns)
        test.assertIn("the data arrived", printed)
        times.append(int(re.search(r"wrote 4096 bytes in (\d+) ns", printed)[1]))
    test.assertGreater(times[0], 4096 * 8 / 100)  # the payload alone, at 100 Gb/s
    test.assertAlmostEqual(times[1] - times[0], 2 * 5000, delta=20)


class Fetch(unittest.TestCase):
    def test_the_example_builds_from_a_git_url(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # A repository of its own holds what is not committed yet, too.
        repository = folder / "rnicsim"
        for part in ("model", "pcie", "traces", "rtl-bridge", "testbench", "scripts"):
            shutil.copytree(ROOT / part, repository / part)
        shutil.copy(ROOT / "CMakeLists.txt", repository)
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--message=All")

        project = shutil.copytree(ROOT / "testbench/install/example", folder / "platform")
        check_platform(self, project, f"-DRNICSIM_GIT_URL={repository.as_uri()}")


if __name__ == "__main__":
    unittest.main()
