#!/usr/bin/env python3
"""CPU time and memory of large fabrics, against their limits. Exits 1 if one is passed.

First a permutation on a Clos, by the number of hosts. Each size runs twice, with one message a host
and with many, and the difference is the cost of traffic alone. Then the bundled all-reduces.
"""
import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, NamedTuple

import measuring

PACKETS_PER_MESSAGE = 16
MOST_GROWTH_PER_HOP = 2


class Cost(NamedTuple):
    seconds: float
    wall_seconds: float
    megabytes: float
    hops: int
    verified_bytes: int


class AllReduce(NamedTuple):
    scenario: str
    hosts: int
    size: int
    most_seconds: int
    most_megabytes: int


ALL_REDUCES = [AllReduce("ring-1024", 1024, 1 << 20, 300, 4000),
               AllReduce("tree-4096", 4096, 256 << 10, 600, 12000)]


def read_summary(output: IO[str]) -> dict[str, int]:
    """Not from --json, whose counters for thousands of hosts would cost time and memory."""
    found = re.search(r"packet_hops +(\d+).*?(\d+) bytes verified", output.read(), re.DOTALL)
    if found is None:
        raise ValueError("no summary")
    return {"hops": int(found[1]), "verified": int(found[2])}


def measure(program: str, scenario: str, flags: list[str]) -> Cost:
    began = time.monotonic()
    try:
        run = measuring.measure([program, "run", scenario, *flags], read_summary)
    except measuring.BenchError as error:
        raise SystemExit(str(error)) from error
    return Cost(run.cpu_seconds, time.monotonic() - began, run.peak_megabytes,
                run.output["hops"], run.output["verified"])


def measure_permutation(program: str, hosts: int, messages: int, flags: list[str]) -> Cost:
    """Every host writes to the one half-way round, which is in another pod."""
    radix = max(2, int((hosts + 0.5) ** (1 / 3)))
    lines = ['format = 1', 'counters = ["fabric.packet_hops"]', '[settings]', 'switch.ecn = false',
             'fabric.topology = "clos"', f'fabric.hosts = {hosts}',
             f'fabric.hosts_per_leaf = {radix}', f'fabric.leaves_per_pod = {radix}']
    # Plain flows store nothing that they receive, so the long run touches no more memory.
    for host in range(hosts):
        lines += ['[[flow]]', f'name = "f{host}"', 'test = "write_bw"', f'client = {host}',
                  f'server = {(host + hosts // 2) % hosts}', f'iterations = {messages}',
                  'tx_depth = 4']
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "permutation.toml"
        path.write_text("\n".join(lines))
        return measure(program, str(path), flags)


def verdict(held: bool) -> str:
    return "ok" if held else "OVER"


def permutations(program: str, sizes: list[int], packets: int, flags: list[str]) -> bool:
    print("hosts  short run, s  MB  long run, s  MB  us per packet-hop")
    per_hop = []
    for hosts in sizes:
        messages = 1 + max(1, packets // (PACKETS_PER_MESSAGE * hosts))
        short = measure_permutation(program, hosts, 1, flags)
        long = measure_permutation(program, hosts, messages, flags)
        per_hop.append(1e6 * (long.seconds - short.seconds) / (long.hops - short.hops))
        print(f"{hosts:5} {short.seconds:9.1f} {short.megabytes:7.0f} {long.seconds:8.1f} "
              f"{long.megabytes:7.0f} {per_hop[-1]:10.2f}", flush=True)
    growth = per_hop[-1] / per_hop[0]
    held = growth <= MOST_GROWTH_PER_HOP
    print(f"A packet-hop costs {growth:.2f} times as much at {sizes[-1]} hosts as at {sizes[0]} "
          f"(limit {MOST_GROWTH_PER_HOP}): {verdict(held)}", flush=True)
    return held


def all_reduce(program: str, run: AllReduce, shrink: int, flags: list[str]) -> bool:
    hosts = run.hosts // shrink
    cost = measure(program, run.scenario, [f"--set=fabric.hosts={hosts}", *flags])
    if cost.verified_bytes != hosts * run.size:
        raise SystemExit(f"{run.scenario} did not verify every sum")
    held = cost.wall_seconds < run.most_seconds and cost.megabytes < run.most_megabytes
    print(f"{run.scenario} on {hosts} hosts: {cost.wall_seconds:.0f} s (limit {run.most_seconds}), "
          f"{cost.seconds:.0f} s of CPU, {cost.megabytes:.0f} MB (limit {run.most_megabytes}), "
          f"{cost.hops} packet-hops, sums verified: {verdict(held)}", flush=True)
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the rnicsim program")
    parser.add_argument("hosts", type=int, nargs="*", default=[16, 1024], help="of the permutation")
    parser.add_argument("--packets", type=int, default=131072, help="in all, in the longer run")
    parser.add_argument("--only", choices=["permutation", "ring", "tree"])
    parser.add_argument("--shrink", type=int, default=1, choices=[1 << bits for bits in range(8)],
                        metavar="N", help="run the all-reduces on an Nth of their hosts")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    flags = [f"--set={setting}" for setting in args.set]
    held = []
    if args.only in (None, "permutation"):
        held.append(permutations(args.program, args.hosts, args.packets, flags))
    for run in ALL_REDUCES:
        if run.scenario.startswith(args.only or ""):
            held.append(all_reduce(args.program, run, args.shrink, flags))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
