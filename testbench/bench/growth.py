"""What must not grow: the cost of idle time, and allocations and memory with a run's length."""

import re
import tempfile
from pathlib import Path

from measuring import BenchError, Figure, Run, measure

IDLE_SECONDS = 1000
IDLE_SCENARIO = """\
[[flow]]
name = "before"
test = "write_bw"
iterations = 10

[[flow]]
name = "after"
test = "write_bw"
iterations = 10
start = "{start}"
"""
MESSAGES = 5000
TRACED_MESSAGES = 300
TRAFFIC = ["write_bw -s 4096 -m 1024", "read_bw -s 4096 -m 1024", "send_bw -s 64",
           "write_bw -s 4096 --set fabric.hosts=3"]
TRACES = {"--pcap": "t.pcap", "--wave": "t.fst", "--timeline": "t.json", "--series": "t.csv"}
# Queues still grow to their high-water marks now and then.
FEW_ALLOCATIONS = 0.001
SAME_MEMORY = 1.1


def idle_cost(rnicsim: str) -> Figure:
    """Two scenarios differ only in how long the second flow waits."""
    runs = []
    for start in ("1ms", f"{IDLE_SECONDS}s"):
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
            scenario.write(IDLE_SCENARIO.format(start=start))
            scenario.flush()
            runs.append(measure([rnicsim, "run", scenario.name, "--json", "-"]))
    brief, long = runs
    slowest_core_hertz = 1e8
    idle_cycles = long.output["sim"]["cycles"] - brief.output["sim"]["cycles"]
    if idle_cycles < IDLE_SECONDS * slowest_core_hertz:
        raise BenchError(f"the idle scenario simulated only {idle_cycles} more cycles")
    idle = max(0.0, long.cpu_seconds - brief.cpu_seconds) * 1000 / IDLE_SECONDS
    return Figure("an idle simulated second", idle, "CPU ms", None, "under 1", idle < 1)


def short_and_long(command: list[str], messages: int) -> list[Run]:
    return [measure([*command, "-n", str(count), "--json", "-"])
            for count in (messages, 10 * messages)]


def allocations_of(run: Run) -> int:
    found = re.search(r"^allocations (\d+)$", run.errors, re.MULTILINE)
    if found is None:
        raise BenchError("the allocations were not counted")
    return int(found[1])


def allocations(rnicsim: str, counter: str) -> Figure:
    """The most for any kind of traffic."""
    most = 0.0
    for traffic in TRAFFIC:
        short, long = short_and_long(
            ["env", f"LD_PRELOAD={counter}", rnicsim, "perftest", *traffic.split()], MESSAGES)
        more = allocations_of(long) - allocations_of(short)
        most = max(most, more / (long.packets - short.packets))
    return Figure("allocations in steady state", most, "a packet", None,
                  f"under {FEW_ALLOCATIONS}", most < FEW_ALLOCATIONS)


def memory(rnicsim: str) -> list[Figure]:
    command = [rnicsim, "perftest", "write_bw", "-s", "512"]
    with tempfile.TemporaryDirectory() as folder:
        flags = [word for flag, name in TRACES.items() for word in (flag, str(Path(folder, name)))]
        runs = {"plain": short_and_long(command, MESSAGES),
                "traced": short_and_long(command + flags, TRACED_MESSAGES)}
    plain = runs["plain"][1].peak_megabytes
    figures = [Figure("peak memory, two hosts", plain, "MB", None, "under 50", plain < 50)]
    for name, (short, long) in runs.items():
        ratio = long.peak_megabytes / short.peak_megabytes
        figures.append(Figure(f"10 x the messages, {name}", ratio, "x the memory", None,
                              f"under {SAME_MEMORY}", ratio < SAME_MEMORY))
    return figures
