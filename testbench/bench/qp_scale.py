#!/usr/bin/env python3
"""Measures how CPU time and memory grow with the number of QPs."""

import argparse
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

MESSAGE_BYTES = 64
# The first flow's result is printed once every QP is connected, which marks the end of the set-up.
SCENARIO = """
[settings]
host.cores = 8
[[flow]]
name = "first"
test = "write_bw"
size = 2
iterations = 1
[[flow]]
test = "write_bw"
size = {size}
qps = {qps}
qp_pattern = "uniform"
tx_depth = 32
messages = {messages}
after = "first"
start = "10ms"
"""


@dataclass
class Usage:
    cpu_s: float
    resident_bytes: int


def usage_of(pid: int) -> Usage:
    nanoseconds = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return Usage(nanoseconds / 1e9, int(peak.group(1)) * 1024 if peak else 0)


def measure(program: Path, qps: int, messages: int) -> list[Usage]:
    """What the program had used after its set-up, and after its traffic."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write(SCENARIO.format(size=MESSAGE_BYTES, qps=qps, messages=messages))
        scenario.flush()
        with subprocess.Popen([program, "run", scenario.name], stdout=subprocess.PIPE,
                              text=True) as process:
            marks = [usage_of(process.pid) for line in process.stdout or [] if "#bytes" in line]
    if process.returncode != 0:
        raise SystemExit(f"the run with {qps} QPs failed")
    return marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("qps", type=int, nargs="*", default=[10, 100_000, 1_000_000])
    parser.add_argument("--messages", type=int, default=1_000_000)
    args = parser.parse_args()
    print("QPs on each NIC  set-up, CPU s  us a packet  ratio  MB after set-up  MB at the end")
    first = 0.0
    for qps in args.qps:
        ready, done = measure(args.program, qps, args.messages)
        each = (done.cpu_s - ready.cpu_s) / args.messages * 1e6
        first = first or each
        print(f"{qps:15}  {ready.cpu_s:13.1f}  {each:11.2f}  {each / first:5.2f}  "
              f"{ready.resident_bytes / 1e6:15.0f}  {done.resident_bytes / 1e6:13.0f}", flush=True)


if __name__ == "__main__":
    main()
