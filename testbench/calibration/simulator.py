"""Runs one flow in rnicsim, and remembers the result on disk."""

import hashlib
import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from measurements import InputError

Value = bool | int | float | str
Settings = dict[str, Value]


class Result(NamedTuple):
    gbps: float
    mpps: float
    latency_us: float


def as_toml(table: Mapping[str, Value]) -> str:
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in sorted(table.items()))


class Simulator:
    def __init__(self, program: Path, cache: Path | None = None) -> None:
        self.program = program.resolve()
        self.cache = cache
        self.runs = 0
        try:
            self.version = hashlib.sha256(program.read_bytes()).hexdigest()
            if cache:
                cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(str(error)) from error

    def run(self, settings: Settings, flow: Settings) -> Result:
        """The setting `profile` names a bundled profile to start from."""
        top = {key: value for key, value in settings.items() if key == "profile"}
        rest = {key: value for key, value in settings.items() if key != "profile"}
        scenario = f"{as_toml(top)}[settings]\n{as_toml(rest)}[[flow]]\n{as_toml(flow)}"
        if not self.cache:
            return self.simulate(scenario)
        stored = self.cache / hashlib.sha256((self.version + scenario).encode()).hexdigest()
        try:
            return Result(*json.loads(stored.read_text()))
        except (OSError, ValueError, TypeError):
            result = self.simulate(scenario)
            stored.write_text(json.dumps(result))
            return result

    def simulate(self, scenario: str) -> Result:
        self.runs += 1
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
            file.write(scenario)
            file.flush()
            done = subprocess.run([self.program, "run", file.name, "--json", "-"],
                                  capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise InputError(f"{done.stderr.strip()}\nThe scenario was:\n{scenario}")
        result = json.loads(done.stdout)["results"][0]
        return Result(result["gbps"], result["mpps"], result["latency_us"]["p50"])
