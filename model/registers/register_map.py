"""Reads and checks the register map."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

FORMAT = 1
NOTICE = "Generated from model/registers/map/. Do not edit."
SIDES = ("host", "firmware")
SPACE_BYTES = 0x10000
ACCESS_TYPES = {
    "none": "reads as zero; writes are ignored",
    "ro": "read-only",
    "rw": "read and write",
    "w1c": "writing 1 clears the bit",
    "w1s": "writing 1 sets the bit",
    "sc": "self-clearing: writing 1 starts an action, and hardware clears the bit as it begins",
}

T = TypeVar("T")


class MapError(Exception):
    """A fault in the map; the message names the place and the cause."""


@dataclass(frozen=True)
class Access:
    host: str = "none"
    firmware: str = "none"

    def of(self, side: str) -> str:
        return self.host if side == "host" else self.firmware


@dataclass(frozen=True)
class Field:
    name: str  # empty for the only field of a plain register
    low: int
    width: int
    reset: int
    access: Access
    description: str

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low


@dataclass(frozen=True)
class Register:
    name: str  # with its block's
    offset: int  # from the start of the space
    count: int
    stride: int
    fields: list[Field]
    description: str
    effect: str  # of an access, besides moving a value; may be empty

    @property
    def reset(self) -> int:
        return sum(field.reset << field.low for field in self.fields)

    @property
    def meaning(self) -> str:
        return f"{self.description} Side effect: {self.effect}" if self.effect else self.description


@dataclass(frozen=True)
class Block:
    name: str
    offset: int
    registers: list[Register]
    description: str
    place: str  # in the map, for messages


def registers_of(blocks: list[Block]) -> list[Register]:
    return [register for block in blocks for register in block.registers]


class Table:
    """A TOML table that knows its place in the map."""

    def __init__(self, values: Any, parent: str, kind: str, keys: str) -> None:
        if not isinstance(values, dict):
            raise MapError(f"{parent}: each {kind} must be a table")
        self.values: dict[str, Any] = values
        self.place = f"{parent}: {kind} {values.get('name', 'without a name')}" if kind else parent
        for key in values:
            if key not in keys.split():
                raise self.error(f"unknown key '{key}' (known: {', '.join(keys.split())})")

    def error(self, cause: str) -> MapError:
        return MapError(f"{self.place}: {cause}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.values.get(key, default)
        if value is None:
            raise self.error(f"'{key}' is missing")
        if not isinstance(value, kind) or isinstance(value, bool):
            raise self.error(f"'{key}' must be of type {kind.__name__}")
        return value

    def name(self) -> str:
        name = self.get("name", str)
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise self.error("a name has lower-case letters, digits and underscores")
        return name.upper()

    def multiple_of_four(self, key: str, least: int, default: int | None = None) -> int:
        value = self.get(key, int, default)
        if value < least or value % 4 != 0:
            raise self.error(f"'{key}' must be a multiple of 4, at least {least}")
        return value

    def reset(self, width: int) -> int:
        reset = self.get("reset", int, 0)
        if not 0 <= reset < 1 << width:
            raise self.error(f"reset value {reset} does not fit in {width} bits")
        return reset

    def access(self, outer: Access) -> Access:
        access = Access(self.get("host", str, outer.host),
                        self.get("firmware", str, outer.firmware))
        for kind in (access.host, access.firmware):
            if kind not in ACCESS_TYPES:
                raise self.error(f"unknown access '{kind}' (known: {', '.join(ACCESS_TYPES)})")
        return access


def read_field(table: Table, outer: Access) -> Field:
    bits = re.fullmatch(r"(\d+)(?::(\d+))?", table.get("bits", str))
    high, low = (int(bits[1]), int(bits[2] or bits[1])) if bits else (0, 1)
    if not low <= high < 32:
        raise table.error("'bits' must be \"N\" or \"HIGH:LOW\", within 31:0")
    width = high - low + 1
    return Field(table.name(), low, width, table.reset(width), table.access(outer),
                 table.get("description", str))


def read_fields(register: Table, access: Access) -> list[Field]:
    fields: list[Field] = []
    for values in register.get("fields", list, []):
        table = Table(values, register.place, "field", "name bits reset host firmware description")
        field = read_field(table, access)
        for other in fields:
            if other.mask & field.mask:
                raise table.error(f"overlaps field {other.name.lower()}")
        fields.append(field)
    if not fields:
        return [Field("", 0, 32, register.reset(32), access, "")]
    if "reset" in register.values:
        raise register.error("with 'fields', each field has its own 'reset'")
    return sorted(fields, key=lambda field: field.low)


def read_register(table: Table, block: Table) -> Register:
    offset = block.multiple_of_four("offset", 0) + table.multiple_of_four("offset", 0)
    count = table.get("count", int, 1)
    stride = table.multiple_of_four("stride", 4, 4)
    if count < 1:
        raise table.error("'count' must be at least 1")
    if offset + (count - 1) * stride >= SPACE_BYTES:
        raise table.error(f"lies beyond the register space, which ends at {SPACE_BYTES:#x}")
    fields = read_fields(table, table.access(block.access(Access())))
    return Register(f"{block.name()}_{table.name()}", offset, count, stride, fields,
                    table.get("description", str), table.get("effect", str, ""))


def read_block(block: Table) -> Block:
    keys = "name offset count stride reset host firmware description effect fields"
    registers = [read_register(Table(values, block.place, "register", keys), block)
                 for values in block.get("register", list)]
    return Block(block.name(), block.multiple_of_four("offset", 0), registers,
                 block.get("description", str), block.place)


def check_unique(blocks: list[Block]) -> None:
    owners: dict[int, str] = {}
    names: set[str] = set()
    for block, register in ((block, register) for block in blocks for register in block.registers):
        for index in range(register.count):
            offset = register.offset + index * register.stride
            if offset in owners:
                raise MapError(
                    f"{block.place}: {register.name} overlaps {owners[offset]} at {offset:#x}")
            owners[offset] = register.name
        fields = [f"{register.name}_{field.name}" for field in register.fields if field.name]
        for name in [register.name, *fields]:
            if name in names:
                raise MapError(f"{block.place}: the name {name} is used twice")
            names.add(name)


def read_file(path: Path) -> list[Block]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise MapError(f"{path}: {error}") from error
    top = Table(values, str(path), "", "format block")
    if top.get("format", int) != FORMAT:
        raise top.error(f"format {values['format']} is not supported; {FORMAT} is")
    keys = "name offset host firmware description register"
    return [read_block(Table(block, top.place, "block", keys)) for block in top.get("block", list)]


def read_map(path: Path) -> list[Block]:
    """The blocks of one file, or of every TOML file in a folder, in the order of their offsets."""
    files = sorted(path.glob("*.toml")) if path.is_dir() else [path]
    if not files:
        raise MapError(f"{path}: holds no TOML file")
    blocks = sorted((block for file in files for block in read_file(file)),
                    key=lambda block: block.offset)
    check_unique(blocks)
    return blocks
