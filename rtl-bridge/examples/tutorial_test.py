"""Follows a tutorial of docs in an empty folder. Usage: tutorial_test.py RNICSIM [PAGE]

A `toml` or `c` block is saved under the name in its first line. Each line of an `sh` block is run,
and must exit 0 unless it ends in "# exits N". The lines of a `text` block must be in the output of
the block before, in their order, where "..." stands for anything within a line.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


def run(command: str, folder: str, environment: dict[str, str]) -> str:
    result = subprocess.run(["bash", "-c", command], cwd=folder, env=environment, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600)
    print(f"$ {command}\n{result.stdout}", flush=True)
    stated = re.search(r"# exits (\d)$", command)
    if result.returncode != (int(stated[1]) if stated else 0):
        sys.exit(f"that exited with {result.returncode}")
    return result.stdout


def expect(lines: list[str], output: str) -> None:
    for line in lines:
        found = re.search(".*".join(map(re.escape, line.split("..."))), output)
        if not found:
            sys.exit(f"the output lacks: {line}")
        output = output[found.end():]


def main() -> None:
    environment = dict(os.environ, RNICSIM_SOURCE=str(SOURCE))
    environment["PATH"] = f"{Path(sys.argv[1]).resolve().parent}{os.pathsep}{os.environ['PATH']}"
    page = sys.argv[2] if len(sys.argv) > 2 else "tutorial-cosim.md"
    text = (SOURCE / "docs" / page).read_text()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    if {kind for kind, _ in blocks} not in ({"toml", "sh", "text"}, {"c", "sh", "text"}):
        sys.exit("the tutorial must have toml or c, sh and text blocks, and no others")
    output = ""
    with tempfile.TemporaryDirectory(prefix="my rtl ") as folder:
        for kind, body in blocks:
            lines = body.splitlines()
            if kind in ("toml", "c"):
                (Path(folder) / lines[0].split()[1]).write_text(body)
            elif kind == "sh":
                output = "".join(run(line, folder, environment) for line in lines)
            else:
                expect(lines, output)


if __name__ == "__main__":
    main()
