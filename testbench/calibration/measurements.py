"""Reads the published measurements. docs/calibration.md describes the two files."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Row = dict[str, str]
Parsed = TypeVar("Parsed")

# perftest prints bandwidth with two decimals and message rates with six.
LARGEST_SIZE_BY_RATE = 4096


class InputError(Exception):
    """Something that the user can mend."""


@dataclass(frozen=True)
class Run:
    """One perftest command on one set-up."""

    source: str
    nic: str
    gbps: int | None
    link_layer: str
    pcie: tuple[int, int] | None  # generation and lanes
    mtu: int | None
    command: str
    qps: int
    inline: int | None
    setup: str

    @property
    def test(self) -> str:
        return self.command.split()[0].removeprefix("ib_")

    @property
    def is_latency(self) -> bool:
        return self.test.endswith("_lat")


@dataclass(frozen=True)
class Point:
    run: Run
    size: int
    value: float  # microseconds or Gb/s


@dataclass(frozen=True)
class ScalingPoint:
    source: str
    nic: str
    setup: str
    operation: str
    size: int | None
    qps: int
    threads: int | None
    outstanding: int | None
    value: float  # Mops or Gb/s


def optional(cell: str) -> int | None:
    return int(cell) if cell else None


def positive(cell: str) -> float:
    if not 0 < float(cell) < float("inf"):
        raise ValueError(f"'{cell}' is not a positive number")
    return float(cell)


def read_rows(path: Path, parse: Callable[[Row], Parsed | None]) -> list[Parsed]:
    found = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            for row in reader:
                cells = {key.strip().lower(): cell.strip() for key, cell in row.items() if key}
                try:
                    parsed = parse(cells) if any(cells.values()) else None
                except KeyError as error:
                    raise InputError(f"{path}:1: there is no column {error}") from error
                except ValueError as error:
                    raise InputError(f"{path}:{reader.line_num}: {error}") from error
                if parsed is not None:
                    found.append(parsed)
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not found:
        raise InputError(f"{path} has no measurements")
    return found


def parse_run(row: Row) -> Run:
    if not row["test"]:
        raise ValueError("the test is not named")
    slot = re.fullmatch(r"Gen(\d) x(\d+)", row["pcie"], re.IGNORECASE)
    return Run(row["source_url"], row["nic"], optional(row["link_gbps"]), row["link_layer"],
               (int(slot[1]), int(slot[2])) if slot else None, optional(row["mtu"]), row["test"],
               int(row["qps"]), optional(row["inline"]), row["topology"])


def parse_point(row: Row) -> Point | None:
    """Keeps one metric of each size: the median latency, or the more precise bandwidth."""
    size, value = int(row["bytes"]), float(row["value"])
    scales = {"lat_typical_us": 1.0, "lat_reported_us": 1.0}
    if size <= LARGEST_SIZE_BY_RATE:
        scales["msg_rate_mpps"] = size * 8e-3
    else:
        scales |= {"bw_avg_gbps": 1.0, "bw_avg_mibps": 8 * 2**20 / 1e9}
    scale = scales.get(row["metric"].lower())
    return None if scale is None else Point(parse_run(row), size, positive(str(value)) * scale)


def parse_scaling_point(row: Row) -> ScalingPoint:
    return ScalingPoint(row["source_url"], row["nic"], row["setup"], row["op"],
                        optional(row["bytes"]), int(row["qps"]), optional(row["threads"]),
                        optional(row["outstanding"]), positive(row["value"]))


def read_perftest(folder: Path) -> list[Point]:
    return read_rows(folder / "perftest.csv", parse_point)


def read_scaling(folder: Path) -> list[ScalingPoint]:
    return read_rows(folder / "qp_scaling.csv", parse_scaling_point)
