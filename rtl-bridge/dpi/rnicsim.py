"""rnicsim's golden models for Python benches such as cocotb's. See docs/c-api.md.

The library is the file that $RNICSIM_LIBRARY names, or else librnicsim.so.1 on the loader's path.
"""

import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, TypeVar

API_VERSION = 1
_MISMATCH = 1
_MOST_KEPT = 1000
_LONGEST_OUTPUT = 1 << 17

# A list of numbers for `pages`, and of (address, length, key) for `sge`.
Value = int | str | bytes | Sequence[int] | Sequence[Sequence[int]] | None
_Self = TypeVar("_Self", bound="Model")

_BYTES = (c_char_p, c_int)
_CALLS: dict[str, tuple[Any, ...]] = {  # the result, and the arguments after the handle
    "close": (c_int,),
    "waive": (c_int, c_char_p),
    "finish": (c_int,),
    "count": (c_int64, c_char_p),
    "mismatch": (c_char_p, c_int, c_char_p),
    "describe": (c_char_p,),
    "input": (c_int, c_char_p, *_BYTES, c_int),
    "output": (c_int, c_char_p, *_BYTES, c_int),
    "predict": (c_int, c_char_p, *_BYTES, POINTER(c_int)),
    "reset": (c_int,),
    "record_bytes": (c_int, c_char_p),
    "set_field": (c_int, c_char_p, c_char_p, *_BYTES, c_uint64),
    "get_field": (c_int, c_char_p, c_char_p, *_BYTES, POINTER(c_uint64)),
    **{f"nic_{name}": (c_int, c_char_p) for name in (
        "add_qp", "fail_qp", "remove_qp", "add_region", "remove_region", "post_send",
        "post_receive", "completion")},
    **{f"nic_{name}": (c_int, *_BYTES) for name in ("frame_in", "frame_out", "cqe")},
    **{f"nic_{name}": (c_int, c_uint64, *_BYTES) for name in ("host_write", "memory_write")},
}


class Error(ValueError):
    """The bench made a wrong call."""


@dataclass(frozen=True)
class Mismatch:
    interface: str
    transaction: int
    context: str
    field: str
    expected: str
    actual: str
    text: str


class MismatchError(AssertionError):
    """The design is wrong."""

    def __init__(self, mismatch: Mismatch) -> None:
        super().__init__(mismatch.text)
        self.mismatch = mismatch


@dataclass(frozen=True)
class Port:
    direction: str  # input, output or judged
    kind: str  # packets, records, pulses or levels
    fields: dict[str, tuple[int, int]]  # lowest bit and width


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(os.environ.get("RNICSIM_LIBRARY", "librnicsim.so.1"))
    if loaded.rnicsim_api_version() < API_VERSION:
        raise Error("librnicsim.so is older than rnicsim.py")
    loaded.rnicsim_error.restype = loaded.rnicsim_models.restype = c_char_p
    loaded.rnicsim_open.restype = c_void_p
    loaded.rnicsim_open.argtypes = [c_char_p, c_char_p]
    for name, (result, *arguments) in _CALLS.items():
        function = getattr(loaded, "rnicsim_" + name)
        function.restype = result
        function.argtypes = [c_void_p, *arguments]
    return loaded


def models() -> list[str]:
    return str(library().rnicsim_models().decode()).split()


def _raise_if_refused() -> None:
    if message := library().rnicsim_error():
        raise Error(message.decode(errors="replace"))


def _word(value: Value, separator: str = ",") -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, Sequence):
        return separator.join(_word(each, ":") for each in value)
    return str(int(value or 0))


def _words(values: Mapping[str, Value]) -> str:
    return " ".join(f"{key}={_word(value)}" for key, value in values.items() if value is not None)


def _unsigned(value: int) -> int:
    if not 0 <= value < 1 << 64:
        raise Error(f"{value} does not fit in 64 bits")
    return value


class Model:
    """With `raises` false, mismatches are only collected, and finish() raises the first."""

    def __init__(self, name: str, raises: bool = True, **settings: Value) -> None:
        self._raises = raises
        self._handle = library().rnicsim_open(name.encode(), _words(settings).encode())
        _raise_if_refused()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, name: str, *arguments: object) -> Any:
        encoded = (each.encode() if isinstance(each, str) else each for each in arguments)
        result = getattr(library(), "rnicsim_" + name)(self._handle, *encoded)
        _raise_if_refused()
        return result

    def _tell(self, name: str, *arguments: object) -> None:
        if self._call(name, *arguments) == _MISMATCH and self._raises:
            raise MismatchError(self._mismatch(min(self.count("mismatches"), _MOST_KEPT) - 1))

    def _mismatch(self, index: int) -> Mismatch:
        interface, number, *rest = (self._call("mismatch", index, part).decode()
                                    for part in Mismatch.__dataclass_fields__)
        return Mismatch(interface, int(number), *rest)

    def close(self) -> None:
        self._call("close")

    def waive(self, *fields: str) -> None:
        for field in fields:
            self._call("waive", field)

    def count(self, name: str) -> int:
        return int(self._call("count", name))

    def mismatches(self) -> list[Mismatch]:
        return [self._mismatch(index) for index in range(min(self.count("mismatches"), _MOST_KEPT))]

    def finish(self) -> None:
        if self._call("finish") == _MISMATCH:
            raise MismatchError(self._mismatch(0))


class Block(Model):
    """One module. A packet is bytes; a record is its packed value, or its fields by name."""

    @functools.cached_property
    def ports(self) -> dict[str, Port]:
        ports = {}
        for line in self._call("describe").decode().splitlines():
            name, direction, kind, *fields = line.split()
            places = (field.split(":") for field in fields)
            ports[name] = Port(direction, kind, {f: (int(at), int(bits)) for f, at, bits in places})
        return ports

    def pack(self, port: str, item: bytes | int | Mapping[str, int]) -> bytes:
        if isinstance(item, (bytes, bytearray)):
            return bytes(item)
        length = self._call("record_bytes", port)
        if isinstance(item, int):
            return item.to_bytes(length, "little")
        record = ctypes.create_string_buffer(length)
        for field, value in item.items():
            self._call("set_field", port, field, record, length, _unsigned(value))
        return record.raw

    def unpack(self, port: str, record: bytes | int) -> dict[str, int]:
        value = record if isinstance(record, int) else int.from_bytes(record, "little")
        return {field: value >> lsb & ((1 << bits) - 1)
                for field, (lsb, bits) in self.ports[port].fields.items()}

    def input(self, port: str, item: bytes | int | Mapping[str, int], bad: bool = False) -> None:
        data = self.pack(port, item)
        self._tell("input", port, data, len(data), bad)

    def output(self, port: str, item: bytes | int | Mapping[str, int], bad: bool = False) -> None:
        data = self.pack(port, item)
        self._tell("output", port, data, len(data), bad)

    def predict(self, port: str) -> tuple[bytes, bool] | None:
        """Takes the next predicted output, with its tuser."""
        room = ctypes.create_string_buffer(_LONGEST_OUTPUT)
        bad = c_int()
        length = self._call("predict", port, room, len(room), ctypes.byref(bad))
        return (room.raw[:length], bool(bad.value)) if length else None

    def reset(self) -> None:
        self._call("reset")


class Nic(Model):
    """The whole-NIC scoreboard. Keyword arguments are the keys of docs/c-api.md."""

    def __init__(self, raises: bool = True) -> None:
        super().__init__("nic", raises)

    def add_qp(self, **attributes: Value) -> None:
        self._tell("nic_add_qp", _words(attributes))

    def fail_qp(self, qpn: int) -> None:
        self._tell("nic_fail_qp", f"qpn={qpn}")

    def remove_qp(self, qpn: int) -> None:
        self._tell("nic_remove_qp", f"qpn={qpn}")

    def add_region(self, **attributes: Value) -> None:
        self._tell("nic_add_region", _words(attributes))

    def remove_region(self, key: int) -> None:
        self._tell("nic_remove_region", f"key={key}")

    def post_send(self, **attributes: Value) -> None:
        self._tell("nic_post_send", _words(attributes))

    def post_receive(self, **attributes: Value) -> None:
        self._tell("nic_post_receive", _words(attributes))

    def host_write(self, address: int, data: bytes) -> None:
        self._tell("nic_host_write", _unsigned(address), bytes(data), len(data))

    def frame_in(self, frame: bytes) -> None:
        self._tell("nic_frame_in", bytes(frame), len(frame))

    def frame_out(self, frame: bytes) -> None:
        self._tell("nic_frame_out", bytes(frame), len(frame))

    def memory_write(self, address: int, data: bytes) -> None:
        self._tell("nic_memory_write", _unsigned(address), bytes(data), len(data))

    def completion(self, **attributes: Value) -> None:
        self._tell("nic_completion", _words(attributes))

    def cqe(self, entry: bytes) -> None:
        self._tell("nic_cqe", bytes(entry), len(entry))
