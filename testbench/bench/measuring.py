"""Runs a program for a benchmark, and holds what it cost."""

import json
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from typing import IO, Any, Callable, Optional


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    output: dict[str, Any]
    errors: str
    cpu_seconds: float
    peak_megabytes: float

    @property
    def packets(self) -> int:
        """Delivered by rnicsim or by a yardstick."""
        return int(self.output["sim"]["data_packets"] if "sim" in self.output
                   else self.output["packets"])

    @property
    def rate(self) -> float:
        return self.packets / self.cpu_seconds


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    times_ns3: Optional[float] = None
    target: Optional[str] = None
    met: Optional[bool] = None
    plain_times_ns3: Optional[float] = None


def measure(command: list[str], read: Callable[[IO[str]], dict[str, Any]] = json.load) -> Run:
    """Runs a program and reads what it prints. Its start-up counts as part of its cost."""
    with (tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors,
          tempfile.NamedTemporaryFile("w+") as peak):
        # A child of ours would count our own memory in its peak.
        process = subprocess.Popen(["time", "--format=%M", f"--output={peak.name}", *command],
                                   stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        said = errors.read()
        if process.returncode != 0:
            raise BenchError(
                f"{shlex.join(command)} ended with status {process.returncode}\n{said}")
        try:
            document = read(output)
        except ValueError as error:
            raise BenchError(f"{shlex.join(command)} printed no result: {error}") from error
        return Run(document, said, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6)
