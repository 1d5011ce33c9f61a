"""The source keeps to the table of folders in docs/architecture.md."""

import re
import unittest
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOP = ("model", "pcie", "traces", "rtl-bridge", "testbench")
# What gives each away, among all that a file includes, directly or not.
SIGNS = {"SystemC": re.compile(r"systemc|sysc/.*|tlm.*"),
         # The doorbell unit reads the start of a WQE, whose header also has Ethernet's addresses.
         "RoCE's packets": re.compile(r"model/protocol/(?!(bytes|doorbell|wqe|ethernet)\.h).*"),
         "Verilator": re.compile(r"verilated.*|rtl-bridge/verilate/.*")}


def table():
    """For each folder, or `parent/*`, the number of its row and what it must not know."""
    page = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    folders = {}
    for number, (names, unknown) in enumerate(re.findall(r"^\| (`.*?) \|.*\|(.*)\|$", page, re.M)):
        parent = ""
        for name in re.findall(r"`(.+?)/?`", names):
            if name.split("/")[0] in TOP:
                parent = name.split("/")[0]
            else:
                name = f"{parent}/{name}"
            folders[name] = (number, [word.strip() for word in unknown.split(",") if word.strip()])
    return folders


TABLE = table()


def folder_of(path):
    return "/".join(Path(path).parts[:-1][:2])


def row_of(folder):
    return TABLE.get(folder) or TABLE[folder.split("/")[0] + "/*"]


@cache
def includes(path):
    file = ROOT / path
    return re.findall(r'^#include ["<](.+?)[">]', file.read_text(), re.M) if file.is_file() else []


def all_includes(path):
    found, pending = set(), [path]
    while pending:
        new = set(includes(pending.pop())) - found
        found |= new
        pending += new
    return found


def sources():
    """All but the unit tests and their benches, which may use any folder."""
    for top in TOP:
        for file in sorted((ROOT / top).rglob("*")):
            path = str(file.relative_to(ROOT))
            if file.suffix in (".h", ".c", ".cpp") and not re.search(
                    r"(_test|_bench|_rig)\.(h|cpp)$|/test_|^model/testing/", path):
                yield path


class Layers(unittest.TestCase):
    def test_the_table_has_every_folder_and_no_other(self):
        present = {folder_of(file.relative_to(ROOT)) for top in TOP
                   for file in (ROOT / top).rglob("*")
                   if file.is_file() and "__pycache__" not in file.parts}
        present -= {"model", "testbench"}  # which hold only a CMakeLists.txt
        blocks = {folder for folder in present if folder.startswith("model/")} - set(TABLE)
        self.assertEqual(present - blocks, set(TABLE) - {"model/*"})
        for block in blocks:
            self.assertTrue((ROOT / f"docs/blocks/{block.split('/')[1]}.md").exists(), block)

    def test_a_folder_includes_only_from_its_row_and_those_above(self):
        pairs = [(path, header) for path in sources() for header in includes(path)
                 if (ROOT / header).is_file()]
        self.assertGreater(len(pairs), 1000)
        self.assertEqual([(path, header) for path, header in pairs
                          if row_of(folder_of(header))[0] > row_of(folder_of(path))[0]], [])

    def test_what_a_folder_must_not_know(self):
        self.assertEqual([(path, header) for path in sources()
                          for unknown in row_of(folder_of(path))[1]
                          for header in all_includes(path) if SIGNS[unknown].fullmatch(header)], [])


if __name__ == "__main__":
    unittest.main()
