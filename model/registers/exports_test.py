"""Walks every field of every export against the map's files. Usage: exports_test.py RNICSIM"""

import importlib
import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

PROGRAM = ""
SIDES = ("host", "firmware")
# By address and lowest bit: width, reset value and access.
Fields = dict[tuple[int, int], tuple[int, int, str]]


def declared() -> Iterator[tuple[str, list[int], list[dict[str, Any]]]]:
    """Each register's name, addresses and fields, read without the generator."""
    for file in Path(__file__).with_name("map").glob("*.toml"):
        for block in tomllib.loads(file.read_text(encoding="utf-8"))["block"]:
            for one in block["register"]:
                addresses = [block["offset"] + one["offset"] + index * one.get("stride", 4)
                             for index in range(one.get("count", 1))]
                fields = [block | one | field
                          for field in one.get("fields", [{"name": "", "bits": "31:0"}])]
                for field in fields:
                    bits = [int(bit) for bit in field["bits"].split(":")]
                    field.update(low=bits[-1], width=bits[0] - bits[-1] + 1)
                yield f"RNIC_{block['name']}_{one['name']}".upper(), addresses, fields


def expected(side: str) -> Fields:
    return {(address, field["low"]): (field["width"], field.get("reset", 0), field[side])
            for _, addresses, fields in declared() for address in addresses for field in fields
            if field.get(side, "none") != "none"}


def constants() -> Iterator[tuple[str, int]]:
    """Those that C and SystemVerilog share. An array's offset is that of `NAME(0)`."""
    for name, addresses, fields in declared():
        yield name + ("(0)" if len(addresses) > 1 else ""), addresses[0]
        yield f"{name}_RESET_VALUE", sum(one.get("reset", 0) << one["low"] for one in fields)
        if len(addresses) > 1:
            yield f"{name}_COUNT", len(addresses)
        for field in (field for field in fields if field["name"]):
            yield f"{name}_{field['name'].upper()}", (1 << field["width"]) - 1 << field["low"]
            yield f"{name}_{field['name'].upper()}_SHIFT", field["low"]


def ipxact_fields(memory_map: ElementTree.Element) -> Fields:
    def number(parent: ElementTree.Element, tag: str, default: str = "") -> int:
        return int(parent.findtext(".//{*}" + tag, default).replace("'h", "0x"), 0)

    found: Fields = {}
    for register in memory_map.iterfind(".//{*}register"):
        for field in register.iterfind("{*}field"):
            kind = field.findtext("{*}modifiedWriteValue", field.findtext("{*}access", ""))
            access = {"read-only": "ro", "read-write": "rw", "oneToClear": "w1c",
                      "oneToSet": "w1s"}[kind]
            if field.findtext("{*}description", "").endswith("Self-clearing."):
                access = "sc"
            for index in range(number(register, "dim", "1")):
                place = number(register, "addressOffset") + 4 * index, number(field, "bitOffset")
                found[place] = number(field, "bitWidth"), number(field, "value"), access
    return found


def rdl_access(writable: bool, properties: str) -> str:
    marks = {"hwclr": "sc", "woclr": "w1c", "woset": "w1s", "": "rw" if writable else "ro"}
    return next(access for mark, access in marks.items() if mark in properties)


def rdl_fields(addrmap: str) -> Fields:
    found: Fields = {}
    for body, count, address in re.findall(r"reg \{(.*?)\} \w+(?:\[(\d+)\])? @ (\w+);",
                                           re.sub(r'desc = "(\\.|[^"\\])*";', "", addrmap), re.S):
        for rules, high, low, reset in re.findall(r"\{(.*?)\} \w+\[(\d+):(\d+)\] = (\w+);", body):
            for index in range(int(count or 1)):
                found[int(address, 0) + 4 * index, int(low)] = (
                    int(high) - int(low) + 1, int(reset, 0), rdl_access("sw = rw" in rules, rules))
    return found


class Exports(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_tool(self, *command: str) -> None:
        if shutil.which(command[0]) is None:
            self.skipTest(f"{command[0]} is not installed")
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def export(self, form: str, name: str) -> Path:
        self.run_tool(PROGRAM, "registers", form, "--output", name)
        return self.folder / name

    def test_a_c_compiler_finds_every_constant(self) -> None:
        self.export("c", "rnic_registers.h")
        checks = [f'_Static_assert({name} == {value}U, "");' for name, value in constants()]
        checks += [f'_Static_assert({name}(1) == {addresses[1]}U, "");'
                   for name, addresses, _ in declared() if len(addresses) > 1]
        (self.folder / "walk.c").write_text("\n".join(['#include "rnic_registers.h"', *checks]))
        self.run_tool("cc", "-std=c11", "-Wall", "-fsyntax-only", "walk.c")

    def test_verilator_finds_every_constant(self) -> None:
        self.export("SystemVerilog", "rnic_registers_pkg.sv")
        checks = [f"if (rnic_registers_pkg::{name.removesuffix('(0)')} != 32'd{value}) "
                  f'$error("{name}");' for name, value in constants()]
        (self.folder / "walk.sv").write_text("\n".join(["module walk;", *checks, "endmodule\n"]))
        self.run_tool("verilator", "--lint-only", "-Wall", "rnic_registers_pkg.sv", "walk.sv")

    def test_ipxact_has_every_field(self) -> None:
        root = ElementTree.parse(self.export("ipxact", "map.xml")).getroot()
        found = {one.findtext("{*}name"): ipxact_fields(one)
                 for one in root.iterfind(".//{*}memoryMap")}
        self.assertEqual(found, {side: expected(side) for side in SIDES})
        self.assertEqual(found["host"][0x1FC, 31], (1, 1, "ro"))
        self.run_tool("xmllint", "--noout", "map.xml")

    def test_systemrdl_has_every_field(self) -> None:
        maps = self.export("systemrdl", "map.rdl").read_text().split("\naddrmap rnic_")[1:]
        self.assertEqual({one.split()[0]: rdl_fields(one) for one in maps},
                         {side: expected(side) for side in SIDES})

    @unittest.skipUnless(importlib.util.find_spec("systemrdl"), "needs systemrdl-compiler")
    def test_a_systemrdl_compiler_finds_every_field(self) -> None:
        for side in SIDES:
            compiler = importlib.import_module("systemrdl").RDLCompiler()
            compiler.compile_file(str(self.export("systemrdl", "map.rdl")))
            found = {(register.absolute_address, field.low):
                     (field.width, field.get_property("reset"))
                     for register in compiler.elaborate(f"rnic_{side}").top.registers(unroll=True)
                     for field in register.fields()}
            self.assertEqual(found, {place: one[:2] for place, one in expected(side).items()})

    def test_an_unknown_format_exits_2(self) -> None:
        done = subprocess.run([PROGRAM, "registers", "vhdl"], capture_output=True, text=True,
                              check=False)
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, "'vhdl'.*systemrdl")


if __name__ == "__main__":
    PROGRAM = str(Path(sys.argv.pop(1)).resolve())
    unittest.main()
