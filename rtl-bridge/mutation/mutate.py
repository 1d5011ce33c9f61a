#!/usr/bin/env python3
"""Plants one fault at a time in the reference RTL, and counts those that `rnicsim cosim` finds.

blocks/BLOCK.toml has each block's regression, and the reason why each of its survivors survives.
"""

import argparse
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mutants import Mutant, mutants_of, sources_by_top

HERE = Path(__file__).resolve().parent
RTL = HERE.parent / "rtl"
LEAST_KILLED = 0.95
PASSED, KILLED, NOT_BUILT = 0, 1, 2  # rnicsim's exit statuses
QUICKLY = ["--quick-build", "--fail-fast", "--no-diagnosis", "--timeout", "60", "-j", "1"]


@dataclass
class Block:
    name: str
    sources: dict[str, set[str]]  # of each of its modules
    regression: list[str]  # flags for `rnicsim cosim`, a run each
    survivors: dict[str, str]

    def sample(self, seed: int) -> list[Mutant]:
        """All its mutants, in an order that an edit of other lines does not disturb."""
        files = sorted(set().union(*self.sources.values()))
        return sorted((mutant for file in files for mutant in mutants_of(RTL / file)),
                      key=lambda one: hashlib.sha256(f"{seed} {one.name}".encode()).digest())


def read_block(name: str) -> Block:
    settings = tomllib.loads((HERE / "blocks" / f"{name}.toml").read_text())
    sources = {top: files for top, files in sources_by_top(RTL).items()
               if top == name or top.startswith(name + "_")}
    return Block(name, sources, settings["regression"], settings.get("survivors", {}))


def regress(program: Path, block: Block, mutant: Mutant | None) -> tuple[int, str]:
    """The status and the messages of the first run that does not pass."""
    with tempfile.TemporaryDirectory() as work:
        copy = Path(shutil.copytree(RTL, Path(work, "rtl")))
        if mutant:
            (copy / mutant.file).write_text(mutant.apply((RTL / mutant.file).read_text()))
        modules = [top for top, files in block.sources.items()
                   if not mutant or mutant.file in files]
        for flags in block.regression:
            for module in modules:
                done = subprocess.run(
                    [str(program), "cosim", module, "--rtl-dir", "rtl", *QUICKLY,
                     *shlex.split(flags)], cwd=work, capture_output=True, text=True, check=False)
                if done.returncode != PASSED:
                    return done.returncode, done.stdout + done.stderr
    return PASSED, ""


def try_block(program: Path, block: Block, args: argparse.Namespace) -> dict[Mutant, bool]:
    """Whether each mutant was killed. One that does not compile gives its place to the next."""
    status, messages = regress(program, block, None)
    if status != PASSED:
        sys.exit(f"{block.name} fails without a fault:\n{messages}")
    waiting = [mutant for mutant in block.sample(args.seed)
               if not args.only or mutant.name in args.only]
    killed: dict[Mutant, bool] = {}
    with ThreadPoolExecutor(args.jobs) as pool:
        while waiting and (missing := args.per_block - len(killed)):
            batch, waiting = waiting[:missing], waiting[missing:]
            outcomes = pool.map(lambda mutant: regress(program, block, mutant), batch)
            for mutant, (status, messages) in zip(batch, outcomes):
                if status not in (PASSED, KILLED, NOT_BUILT):
                    sys.exit(f"rnicsim ended with status {status} on {mutant}:\n{messages}")
                if status != NOT_BUILT:
                    killed[mutant] = status == KILLED
                if status == PASSED:
                    print(f"survived: {mutant.name} {mutant.file}:{mutant.line}\n"
                          f"  - {mutant.before.strip()}\n  + {mutant.after.strip()}\n"
                          f"  {block.survivors.get(mutant.name, 'NOT EXPLAINED')}", flush=True)
    return killed


def main() -> int:
    names = sorted(path.stem for path in HERE.glob("blocks/*.toml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="rnicsim")
    parser.add_argument("blocks", nargs="*", default=names, help="all by default")
    parser.add_argument("--per-block", type=int, default=23, metavar="N", help="mutants (23)")
    parser.add_argument("--seed", type=int, default=1, help="which sample (1)")
    parser.add_argument("--only", action="append", metavar="MUTANT", help="try this one alone")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    if unknown := set(args.blocks) - set(names):
        parser.error(f"no block {min(unknown)}; the blocks are {', '.join(names)}")

    kills = total = unexplained = 0
    for block in map(read_block, args.blocks):
        killed = try_block(args.program.resolve(), block, args)
        print(f"{block.name}: {sum(killed.values())} of {len(killed)} killed", flush=True)
        kills += sum(killed.values())
        total += len(killed)
        unexplained += sum(not dead and mutant.name not in block.survivors
                           for mutant, dead in killed.items())
    print(f"{kills} of {total} mutants killed; {unexplained} survivors are not explained")
    return 0 if total and kills >= LEAST_KILLED * total and not unexplained else 1


if __name__ == "__main__":
    sys.exit(main())
