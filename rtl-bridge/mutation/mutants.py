"""Mechanical faults in SystemVerilog: one operator, constant or condition each."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Declarations and loop bounds give the design its shape, and a changed one seldom compiles.
STRUCTURE = re.compile(r"\s*(input|output|logic|int|parameter|typedef|module|package|import|for|"
                       r"function|genvar|always_ff|`|\})|.*\b(unused\w*|begin : gen?_)")
ASSERTIONS = re.compile(r"\b\w+_assertions\b[^;]*;")
COMMENT = re.compile(r"//.*")
RANGE = re.compile(r"\[[^][]*:[^][]*\]")
OPERATORS = {" == ": " != ", " != ": " == ", " && ": " || ", " || ": " && ", " < ": " <= ",
             " > ": " >= ", " >= ": " > ", " + ": " - ", " - ": " + ", " & ": " | ", " | ": " & ",
             " ^ ": " | ", " << ": " >> ", " >> ": " << ", " * ": " + "}
LITERAL = re.compile(r"\b(\d+'[bdh][0-9a-fA-F_]*)([0-9a-fA-F])\b")
FILL = re.compile(r"(?<!\w)'([01])\b")
NEGATION = re.compile(r"[!~](?=[\w(])")
CONDITION = re.compile(r"\bif \(")

Edit = tuple[int, int, str]  # from, to, and what goes there


@dataclass(frozen=True)
class Mutant:
    name: str  # it stays the same while the line does
    file: str
    line: int
    before: str
    after: str

    def apply(self, text: str) -> str:
        lines = text.split("\n")
        lines[self.line - 1] = self.after
        return "\n".join(lines)


def operator_edits(code: str) -> Iterator[Edit]:
    for old, new in OPERATORS.items():
        for match in re.finditer(re.escape(old), code):
            yield *match.span(), new
    for match in re.finditer(" <= ", code):
        before = code[:match.start()]
        if before.count("(") > before.count(")") or " = " in before:  # not an assignment
            yield *match.span(), " < "
    for match in NEGATION.finditer(code):
        yield *match.span(), ""


def constant_edits(code: str) -> Iterator[Edit]:
    for match in LITERAL.finditer(code):
        yield *match.span(2), f"{int(match[2], 16) ^ 1:x}"
    for match in FILL.finditer(code):
        yield *match.span(1), "0" if match[1] == "1" else "1"


def condition_edits(code: str) -> Iterator[Edit]:
    for match in CONDITION.finditer(code):
        depth = 1
        for at in range(match.end(), len(code)):
            depth += {"(": 1, ")": -1}.get(code[at], 0)
            if depth == 0:
                yield match.end(), at, "1'b0"
                yield match.end(), at, "1'b1"
                break


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """With every match turned into filler, so that no position moves."""
    return pattern.sub(lambda match: re.sub(r".", "#", match[0]), text)


def mutants_of(path: Path) -> Iterator[Mutant]:
    text = path.read_text()
    masked = blanked(RANGE, blanked(ASSERTIONS, blanked(COMMENT, text)))
    seen: Counter[str] = Counter()
    for number, (line, code) in enumerate(zip(text.split("\n"), masked.split("\n")), 1):
        if STRUCTURE.match(code):
            continue
        for start, end, new in (*operator_edits(code), *constant_edits(code),
                                *condition_edits(code)):
            after = line[:start] + new + line[end:]
            identity = f"{path.name} {line.strip()} {after.strip()}"
            seen[identity] += 1
            name = hashlib.sha256(f"{identity} {seen[identity]}".encode()).hexdigest()[:8]
            yield Mutant(name, path.name, number, line, after)


def sources_by_top(folder: Path) -> dict[str, set[str]]:
    """For each module that no other uses, the files that it is made of, but for assertions."""
    code = {path.stem: COMMENT.sub("", path.read_text()) for path in folder.glob("*.sv")
            if not path.stem.endswith("_assertions")}
    uses = {name: set(re.findall(r"(\w+)::", text) +
                      re.findall(r"^\s*(\w+) (?:#\(|\w+ \()", text, re.M)) & code.keys() - {name}
            for name, text in code.items()}
    tops = {}
    for top in sorted(code.keys() - set().union(*uses.values())):
        found = {top}
        while more := set().union(*(uses[name] for name in found)) - found:
            found |= more
        tops[top] = {name + ".sv" for name in found}
    return tops
