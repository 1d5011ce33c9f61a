#!/usr/bin/env python3
"""Compares the speed of Debian's ib_write_bw under `rnicsim exec` with the built-in workload's."""

import argparse
import json
import resource
import subprocess
from pathlib import Path


def cpu_seconds() -> float:
    """Of all the processes that have been waited for, and of those that they have waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def packets_per_cpu_second(words: list[str]) -> float:
    before = cpu_seconds()
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    packets: int = json.loads(done.stdout)["sim"]["data_packets"]
    return packets / (cpu_seconds() - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[65536, 4096, 64])
    parser.add_argument("--packets", type=int, default=160_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    common = ["--profile", "cx5-100g", "--json", "-"]
    print("bytes    built-in packets/CPU s  exec packets/CPU s  ratio")
    for size in args.sizes:
        flags = ["-s", str(size), "-n", str(args.packets // -(-size // 4096))]
        debian = ["--", "ib_write_bw", *flags]
        commands = [[str(args.program), "perftest", "write_bw", *flags, *common],
                    [str(args.program), "exec", *common, *debian, *debian, "127.0.0.1"]]
        rounds = [list(map(packets_per_cpu_second, commands)) for _ in range(args.repeats)]
        built_in, real = (max(rates[index] for rates in rounds) for index in range(2))
        print(f"{size:<7}  {built_in:22.0f}  {real:18.0f}  {real / built_in:5.2f}", flush=True)


if __name__ == "__main__":
    main()
