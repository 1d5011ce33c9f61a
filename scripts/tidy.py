#!/usr/bin/env python3
"""Runs clang-tidy, on all cores, over the project's own files in a CMake build."""

import argparse
import json
import os
import re
import shutil

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Clang cannot read GCC's precompiled headers.
PRECOMPILED_HEADER = re.compile(r' -Winvalid-pch| -include ("[^"]*|\S*)cmake_pch\.hxx"?')


def own_commands(build: Path) -> dict[Path, dict[str, str]]:
    """One compile command for each source that is neither generated nor a library's."""
    commands: dict[Path, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(ROOT) and not source.is_relative_to(build):
            entry["command"] = PRECOMPILED_HEADER.sub("", entry["command"])
            commands.setdefault(source, entry)
    return commands


def scope_flags(build: Path) -> list[str]:
    """Loads tidy_scope.cpp, which makes the run three times faster, if its headers are there."""
    headers = Path(shutil.which("clang-tidy") or "").resolve().parent.parent / "include"
    if not all((headers / folder).is_dir() for folder in ("clang-tidy", "llvm")):
        print(f"clang-tidy's headers are not in {headers}, so this is slow", flush=True)
        return []
    source = ROOT / "scripts" / "tidy_scope.cpp"
    plugin = build / "tidy_scope.so"
    if not plugin.exists() or plugin.stat().st_mtime < source.stat().st_mtime:
        subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", "-fno-rtti", "-isystem",
                        str(headers), str(source), "-o", str(plugin)], check=True)
    return ["--load", str(plugin), "--checks=rnicsim-own-code-only"]


def is_clean(source: Path, flags: list[str]) -> bool:
    result = subprocess.run(["clang-tidy", "--quiet", *flags, str(source)],
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT],
                        help="files or folders to check (default: all)")
    args = parser.parse_args()

    commands = own_commands(args.build.resolve())
    sources = [source for source in commands
               if any(source.is_relative_to(path.resolve()) for path in args.paths)]
    if not sources:
        parser.error("the build compiles none of those files")
    # Tests are the slowest: starting with them keeps every core busy to the end.
    sources.sort(key=lambda source: not source.stem.endswith("_test"))

    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        flags = ["-p", database, *scope_flags(args.build.resolve())]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            verdicts = list(pool.map(lambda source: is_clean(source, flags), sources))
    print(f"clang-tidy: {sum(verdicts)} of {len(sources)} files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
