"""The register map for other tools: a SystemVerilog package, SystemRDL 2.0 and IP-XACT 2014."""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

from register_map import NOTICE, SIDES, SPACE_BYTES, Block, Field, Register, registers_of

IPXACT = "http://www.accellera.org/XMLSchema/IPXACT/1685-2014"
RDL_ACCESS = {
    "ro": "sw = r;",
    "rw": "sw = rw;",
    "w1c": "sw = rw; onwrite = woclr;",
    "w1s": "sw = rw; onwrite = woset;",
    "sc": "sw = rw; onwrite = woset; hwclr = true;",
}
IPXACT_WRITES = {"w1c": "oneToClear", "w1s": "oneToSet", "sc": "oneToSet"}


def systemverilog(blocks: list[Block]) -> Iterator[str]:
    def constant(name: str, value: int) -> str:
        return f"  localparam logic [31:0] RNIC_{name} = 32'h{value:08x};"

    yield f"// {NOTICE}\n// A register's constant is its byte offset. A field's is its mask."
    yield "package rnic_registers_pkg;\n  /* verilator lint_off UNUSED */"
    for register in registers_of(blocks):
        yield f"\n  // {register.meaning}"
        yield constant(register.name, register.offset)
        yield constant(f"{register.name}_RESET_VALUE", register.reset)
        if register.count > 1:
            yield constant(f"{register.name}_COUNT", register.count)
            yield constant(f"{register.name}_STRIDE", register.stride)
        for field in (field for field in register.fields if field.name):
            yield constant(f"{register.name}_{field.name}", field.mask)
            yield constant(f"{register.name}_{field.name}_SHIFT", field.low)
            yield constant(f"{register.name}_{field.name}_WIDTH", field.width)
    yield "\n  /* verilator lint_on UNUSED */\nendpackage"


def seen_from(side: str, blocks: list[Block]) -> Iterator[Register]:
    """What one side can reach. Neither format can interleave arrays, so those are unrolled."""
    for whole in registers_of(blocks):
        fields = [replace(field, name=field.name or "VALUE") for field in whole.fields
                  if field.access.of(side) != "none"]
        register = replace(whole, fields=fields)
        if fields and register.stride == 4:
            yield register
        elif fields:
            for index in range(register.count):
                yield replace(register, name=f"{register.name}_{index}", count=1,
                              offset=register.offset + index * register.stride)


def rdl_description(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f' desc = "{escaped}";' if text else ""


def systemrdl(blocks: list[Block]) -> Iterator[str]:
    yield f"// {NOTICE}"
    for side in SIDES:
        yield f"\naddrmap rnic_{side} {{\n  default hw = rw;\n  default we = true;"
        for register in seen_from(side, blocks):
            yield f"\n  reg {{{rdl_description(register.meaning)}"
            for field in register.fields:
                properties = RDL_ACCESS[field.access.of(side)] + rdl_description(field.description)
                bits = f"{field.low + field.width - 1}:{field.low}"
                yield f"    field {{ {properties} }} {field.name}[{bits}] = {field.reset:#x};"
            array = f"[{register.count}]" if register.count > 1 else ""
            yield f"  }} {register.name}{array} @ {register.offset:#x};"
        yield "};"


def add(parent: ElementTree.Element, tag: str, **leaves: object) -> ElementTree.Element:
    return add_leaves(ElementTree.SubElement(parent, f"{{{IPXACT}}}{tag}"), **leaves)


def add_leaves(element: ElementTree.Element, **leaves: object) -> ElementTree.Element:
    """In their order, which the schema fixes. None leaves one out."""
    for tag, value in leaves.items():
        if value is not None:
            ElementTree.SubElement(element, f"{{{IPXACT}}}{tag}").text = str(value)
    return element


def add_field(register: ElementTree.Element, field: Field, access: str) -> None:
    text = field.description + (" Self-clearing." if access == "sc" else "")
    element = add(register, "field", name=field.name, description=text or None, bitOffset=field.low)
    add(add(element, "resets"), "reset", value=f"'h{field.reset:x}")
    add_leaves(element, bitWidth=field.width, volatile=None if access == "rw" else "true",
               access="read-only" if access == "ro" else "read-write",
               modifiedWriteValue=IPXACT_WRITES.get(access))


def ipxact(blocks: list[Block]) -> Iterator[str]:
    ElementTree.register_namespace("ipxact", IPXACT)
    component = add_leaves(ElementTree.Element(f"{{{IPXACT}}}component"), vendor="rnicsim",
                           library="rnicsim", name="rnic", version="1.0")
    maps = add(component, "memoryMaps")
    for side in SIDES:
        space = add(add(maps, "memoryMap", name=side), "addressBlock", name="registers",
                    baseAddress=0, range=f"'h{SPACE_BYTES:x}", width=32, usage="register")
        for register in seen_from(side, blocks):
            element = add(space, "register", name=register.name, description=register.meaning,
                          dim=register.count if register.count > 1 else None,
                          addressOffset=f"'h{register.offset:x}", size=32)
            for field in register.fields:
                add_field(element, field, field.access.of(side))
    ElementTree.indent(component)
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {NOTICE} -->'
    yield ElementTree.tostring(component, encoding="unicode")
