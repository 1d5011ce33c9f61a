#!/usr/bin/env python3
"""CPU time and memory of a permutation on a Clos, by the number of hosts.

Each size runs twice, with one message a host and with many, and the difference is the cost of
traffic alone.
"""
import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

PACKETS_PER_MESSAGE = 16


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    hops: int


def scenario(hosts: int, messages: int) -> str:
    """Every host writes to the one half-way round, which is in another pod."""
    radix = max(2, int((hosts + 0.5) ** (1 / 3)))
    lines = ['format = 1', 'counters = ["fabric.packet_hops"]', '[settings]', 'switch.ecn = false',
             'fabric.topology = "clos"', f'fabric.hosts = {hosts}',
             f'fabric.hosts_per_leaf = {radix}', f'fabric.leaves_per_pod = {radix}']
    for host in range(hosts):
        lines += ['[[flow]]', f'name = "f{host}"', 'test = "write_bw"', f'client = {host}',
                  f'server = {(host + hosts // 2) % hosts}', f'iterations = {messages}',
                  'tx_depth = 4']
    return "\n".join(lines)


def measure(program: str, text: str, flags: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "permutation.toml"
        path.write_text(text)
        with subprocess.Popen([program, "run", str(path), *flags], stdout=subprocess.PIPE,
                              text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
    hops = re.search(r"fabric\.packet_hops +(\d+)", output)
    if status != 0 or hops is None:
        raise SystemExit("the run failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, int(hops[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the rnicsim program")
    parser.add_argument("hosts", type=int, nargs="*", default=[16, 1024])
    parser.add_argument("--packets", type=int, default=131072, help="in all, in the longer run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    flags = [f"--set={setting}" for setting in args.set]
    print("hosts  short run, s  MB  long run, s  MB  us per packet-hop")
    for hosts in args.hosts:
        messages = 1 + max(1, args.packets // (PACKETS_PER_MESSAGE * hosts))
        short = measure(args.program, scenario(hosts, 1), flags)
        long = measure(args.program, scenario(hosts, messages), flags)
        per_hop = 1e6 * (long.seconds - short.seconds) / (long.hops - short.hops)
        print(f"{hosts:5} {short.seconds:9.1f} {short.megabytes:7.0f} {long.seconds:8.1f} "
              f"{long.megabytes:7.0f} {per_hop:10.2f}", flush=True)


if __name__ == "__main__":
    main()
