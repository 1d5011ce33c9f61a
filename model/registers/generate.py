#!/usr/bin/env python3
"""Makes the C header, the model's tables, the reference page and the exports from the map."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from exports import ipxact, systemrdl, systemverilog
from register_map import (ACCESS_TYPES, NOTICE, SPACE_BYTES, Block, Field, MapError, Register,
                          read_map, registers_of)

HEADER_START = f"""/* {NOTICE}
 * A register's macro is its byte offset. A field's is its mask. */
#ifndef RNICSIM_REGISTERS_H
#define RNICSIM_REGISTERS_H

#include <stdint.h>

#define RNIC_REGISTER_SPACE_BYTES {SPACE_BYTES:#x}U
#define RNIC_GET(field, word) (((word) & (field)) >> field##_SHIFT)
#define RNIC_PUT(field, value) (((uint32_t)(value) << field##_SHIFT) & (field))

#ifdef __cplusplus
extern "C" {{
#endif

/* The firmware's only way to the hardware. The platform defines them. */
struct rnic_bus;
uint32_t rnic_read(struct rnic_bus* bus, uint32_t offset);
void rnic_write(struct rnic_bus* bus, uint32_t offset, uint32_t value);

#ifdef __cplusplus
}}
#endif"""

PAGE_START = f"""<!-- {NOTICE} -->
# Registers

Registers are 32 bits wide and little-endian. The host reaches them at these offsets in BAR0, and
the firmware at the same offsets on its own bus. Bits and offsets that are not listed read as zero
and ignore writes. In `rnic_registers.h`, each name has the prefix `RNIC_`.

`rnicsim registers FORMAT` prints this map as `c`, `systemverilog`, `systemrdl`, `ipxact` or
`markdown`, and a build leaves the first four in its folder `generated`. To change a register, edit
`model/registers/map/` and build the target `register_page`.

| access | meaning |
|---|---|"""


def c_header(blocks: list[Block]) -> Iterator[str]:
    yield HEADER_START
    for register in registers_of(blocks):
        name = f"RNIC_{register.name}"
        yield f"\n/* {register.meaning} */"
        if register.count == 1:
            yield f"#define {name} {register.offset:#06x}U"
        else:
            yield f"#define {name}(index) ({register.offset:#06x}U + {register.stride}U * (index))"
            yield f"#define {name}_COUNT {register.count}U"
        yield f"#define {name}_RESET_VALUE {register.reset:#010x}U"
        for field in register.fields:
            if field.name:
                yield f"#define {name}_{field.name} {field.mask:#010x}U /* {field.description} */"
                yield f"#define {name}_{field.name}_SHIFT {field.low}U"
    yield "\n#endif"


def access_masks(register: Register, side: Callable[[Field], str]) -> str:
    """An AccessMasks initialiser."""
    groups = [set(ACCESS_TYPES) - {"none"}, {"rw"}, {"w1c"}, {"w1s"}, {"sc"}]
    masks = [sum(field.mask for field in register.fields if side(field) in group)
             for group in groups]
    return "{" + ", ".join(f"{mask:#x}U" for mask in masks) + "}"


def model_table(blocks: list[Block]) -> Iterator[str]:
    registers = registers_of(blocks)
    yield f'// {NOTICE}\n#include <array>\n\n#include "model/registers/register_file.h"'
    yield '#include "model/registers/register_names.h"\n'
    yield "std::span<const rnicsim::RegisterInfo> rnicsim::register_table() {"
    yield f"  static constexpr std::array<RegisterInfo, {len(registers)}> kTable{{{{"
    for register in registers:
        host = access_masks(register, lambda field: field.access.host)
        firmware = access_masks(register, lambda field: field.access.firmware)
        yield (f'      {{"{register.name}", {register.offset:#x}, {register.count}, '
               f"{register.stride}, {register.reset:#x}U, {host}, {firmware}}},")
    yield "  }};\n  return kTable;\n}"
    yield from field_table(registers)


def field_table(registers: list[Register]) -> Iterator[str]:
    rows = [f'      {{{register.offset:#x}, "{field.name}", {field.mask:#x}U}},'
            for register in registers for field in register.fields if field.name]
    yield "\nstd::span<const rnicsim::FieldInfo> rnicsim::field_table() {"
    yield f"  static constexpr std::array<FieldInfo, {len(rows)}> kTable{{{{"
    yield from rows
    yield "  }};\n  return kTable;\n}"


def page_rows(register: Register) -> Iterator[str]:
    def cells(field: Field) -> str:
        bits = f"{field.low + field.width - 1}:{field.low}" if field.width > 1 else field.low
        return f"{bits} | {field.access.host} | {field.access.firmware} | {field.reset}"

    place = f"0x{register.offset:04X} | `{register.name}`"
    if register.count > 1:
        place = f"0x{register.offset:04X} + {register.stride}n | `{register.name}`"
        place += f" (n < {register.count})"
    if not register.fields[0].name:
        yield f"| {place} | {cells(register.fields[0])} | {register.meaning} |"
        return
    yield f"| {place} | | | | | {register.meaning} |"
    for field in register.fields:
        yield f"| | `.{field.name}` | {cells(field)} | {field.description} |"


def reference_page(blocks: list[Block]) -> Iterator[str]:
    yield PAGE_START
    for kind, meaning in ACCESS_TYPES.items():
        yield f"| {kind} | {meaning} |"
    for block in blocks:
        yield f"\n## {block.name}\n\n{block.description}\n"
        yield "| offset | name | bits | host | firmware | reset | meaning |"
        yield "|---|---|---|---|---|---|---|"
        for register in block.registers:
            yield from page_rows(register)


def embedded_exports(blocks: list[Block]) -> Iterator[str]:
    formats = {"c": c_header, "systemverilog": systemverilog, "systemrdl": systemrdl,
               "ipxact": ipxact, "markdown": reference_page}
    yield f'// {NOTICE}\n#include <array>\n\n#include "model/registers/register_names.h"\n'
    yield "using namespace std::string_view_literals;\n"
    yield "std::span<const rnicsim::RegisterExport> rnicsim::register_exports() {"
    yield f"  static constexpr std::array<RegisterExport, {len(formats)}> kTable{{{{"
    for name, render in formats.items():
        yield f'{{"{name}", R"embedded(' + "\n".join(render(blocks)) + '\n)embedded"sv},'
    yield "  }};\n  return kTable;\n}"


def main() -> int:
    outputs = {"header": c_header, "table": model_table, "page": reference_page,
               "systemverilog": systemverilog, "systemrdl": systemrdl, "ipxact": ipxact,
               "embedded": embedded_exports}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path, help="the register map: a folder, or one file")
    for name in outputs:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help="where to write it")
    arguments = parser.parse_args()
    try:
        blocks = read_map(arguments.map)
        for name, render in outputs.items():
            path: Path | None = getattr(arguments, name)
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("\n".join(render(blocks)) + "\n", encoding="utf-8")
    except (MapError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
