"""What the tests that run the program share.

Each is run as `NAME_test.py RNICSIM [unittest flags]`.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROGRAM = os.path.abspath(sys.argv.pop(1))
TIMEOUT_S = 600


def sets(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


class ProgramTest(unittest.TestCase):
    """Works in an empty folder."""

    folder_prefix = "tmp"
    timeout_s = TIMEOUT_S

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix=self.folder_prefix)
        self.folder = Path(self.enterContext(folder))
        self.environment = dict(os.environ)

    def call(self, words: Sequence[str], status: int = 0,
             **options: Any) -> "subprocess.CompletedProcess[str]":
        """`options` are those of subprocess.run()."""
        options = {"cwd": self.folder, "env": self.environment, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, **options}
        done = subprocess.run(words, text=True, timeout=self.timeout_s, check=False, **options)
        said = "".join((text or "")[-4000:] for text in (done.stdout, done.stderr))
        self.assertEqual(done.returncode, status, f"{words}: {said}")
        return done

    def rnicsim(self, *args: str, status: int = 0,
                **options: Any) -> "subprocess.CompletedProcess[str]":
        return self.call([PROGRAM, *args], status, **options)

    def printed(self, *args: str, status: int = 0) -> str:
        """Standard output and error together."""
        return self.rnicsim(*args, status=status, stderr=subprocess.STDOUT).stdout

    def json_of(self, *args: str, status: int = 0) -> Any:
        return json.loads(self.rnicsim(*args, "--json", "-", status=status).stdout)

    def result(self, *args: str, status: int = 0) -> Any:
        """The JSON of a simulation that runs with the live checker."""
        return self.json_of(*args, *sets("sim.check=true"), status=status)

    def start(self, *args: str, stderr: int) -> "subprocess.Popen[str]":
        process = subprocess.Popen([PROGRAM, *args], cwd=self.folder, stdout=subprocess.PIPE,
                                   stderr=stderr, text=True,
                                   env={**self.environment, "TERM": "xterm"})
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode())
        return name

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())
