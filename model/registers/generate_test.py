"""Runs the generator as its users do."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MAP = {file.name: file.read_text(encoding="utf-8") for file in (FOLDER / "map").glob("*.toml")}

# What to replace in the real map, with what, and what the error must then say.
FAULTS = [
    ("format = 1", "format = 2", "format 2 is not supported"),
    ("format = 1", "format = ", "line 1"),
    ("offset = 0x18", "offset = 0x14", "INIT_DOORBELL overlaps INIT_QUEUE_LOW at 0x14"),
    ("offset = 0x18", "offset = 0x19", "register doorbell: 'offset' must be a multiple of 4"),
    ("offset = 0x18", 'offset = "0x18"', "register doorbell: 'offset' must be of type int"),
    ("offset = 0x18\n", "", "block init: register doorbell: 'offset' is missing"),
    ("offset = 0x18", "ofset = 0x18", "register doorbell: unknown key 'ofset'"),
    ("count = 128", "count = 1000000000", "register data: lies beyond the register space"),
    ("count = 128", "count = 0", "'count' must be at least 1"),
    ('host = "w1s"', 'host = "wo"', "register doorbell: unknown access 'wo'"),
    ('bits = "7:4"', 'bits = "7:3"', "field log_slots: overlaps field log_stride"),
    ('bits = "7:4"', 'bits = "4:7"', "field log_slots: 'bits' must be"),
    ('bits = "31:12"', 'bits = "32:12"', "field address: 'bits' must be"),
    ("reset = 5", "reset = 16", "reset value 16 does not fit in 4 bits"),
    ('"log_slots"', '"log_stride"', "INIT_QUEUE_LOW_LOG_STRIDE is used twice"),
    ('"log_slots"', '"log slots"', "a name has lower-case letters"),
    ("fields = [{", "fields = [3, {", "each field must be a table"),
]


def generate(files: dict[str, str]) -> tuple[int, str, str | None]:
    """The exit status, the message and the page, for a map."""
    with tempfile.TemporaryDirectory() as folder:
        source, page = Path(folder), Path(folder, "page.md")
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        run = subprocess.run([sys.executable, "-B", FOLDER / "generate.py", source, "--page", page],
                             capture_output=True, text=True, check=False)
        return run.returncode, run.stderr, page.read_text("utf-8") if page.exists() else None


class GeneratorTest(unittest.TestCase):
    def test_reference_page_is_current(self) -> None:
        committed = (FOLDER.parents[1] / "docs/registers.md").read_text(encoding="utf-8")
        self.assertTrue(generate(MAP) == (0, "", committed),
                        "docs/registers.md is out of date: build the target register_page")

    def test_bad_map_names_place_and_cause(self) -> None:
        for old, new, expected in FAULTS:
            with self.subTest(new):
                name = next(name for name in ("init.toml", "dma.toml") if old in MAP[name])
                status, message, page = generate(MAP | {name: MAP[name].replace(old, new, 1)})
                self.assertEqual((status, page), (2, None))
                self.assertIn(f"{name}: ", message)
                self.assertIn(expected, message)


if __name__ == "__main__":
    unittest.main()
