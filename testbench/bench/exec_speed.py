#!/usr/bin/env python3
"""Compares the speed of Debian's ib_write_bw under `rnicsim exec` with the built-in workload's."""

import argparse
from pathlib import Path

from measuring import measure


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
        rounds = [[measure(command).rate for command in commands] for _ in range(args.repeats)]
        built_in, real = (max(rates[index] for rates in rounds) for index in range(2))
        print(f"{size:<7}  {built_in:22.0f}  {real:18.0f}  {real / built_in:5.2f}", flush=True)


if __name__ == "__main__":
    main()
