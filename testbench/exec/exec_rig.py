"""What the tests of `rnicsim exec` share."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import PROGRAM, ProgramTest  # noqa: E402

GUEST = str(Path(PROGRAM).parent / "tests" / "exec_guest")


def python(source: str) -> list[str]:
    return [sys.executable, "-S", "-c", source]


def command(*programs: Sequence[str], flags: Sequence[str] = ()) -> list[str]:
    return [PROGRAM, "exec", *flags, *(word for program in programs for word in ["--", *program])]


@dataclass
class Run:
    text: str
    json: Any

    def lines(self, host: int = 0) -> list[str]:
        label = f"[host{host}] "
        return [line[len(label):] for line in self.text.splitlines() if line.startswith(label)]

    def figures(self, host: int = 0) -> dict[str, float]:
        """From lines of a name and a number."""
        return {name: float(value) for name, value in map(str.split, self.lines(host))}


class ExecTest(ProgramTest):
    def exec(self, *programs: Sequence[str], flags: Sequence[str] = (), status: int = 0,
             reproducible: bool = True) -> Run:
        """With the live checker."""
        flags = [*flags, "--set", "sim.check=true", "--json", "-"]
        done = self.call(command(*programs, flags=flags), status)
        run = Run(done.stderr, json.loads(done.stdout))
        self.assertEqual(run.json["reproducible"], reproducible, run.text)
        return run

    def assert_figures(self, found: dict[str, float], expected: dict[str, float],
                       delta: float) -> None:
        self.assertEqual(found.keys(), expected.keys())
        for name, value in expected.items():
            self.assertAlmostEqual(found[name], value, delta=delta, msg=name)
