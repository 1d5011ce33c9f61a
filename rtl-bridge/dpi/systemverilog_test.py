"""Builds the example testbench as docs/c-api.md says, and runs it with and without faults."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
RTL = HERE.parent / "rtl"


class Example(unittest.TestCase):
    @classmethod
    def execute(cls, *command):
        return subprocess.run(command, cwd=cls.folder, stdout=subprocess.PIPE, text=True,
                              stderr=subprocess.STDOUT, timeout=600)

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        library = Path(os.environ["RNICSIM_LIBRARY"]).parent
        for command in (
            [os.environ["RNICSIM"], "vectors", "icrc", "--out", ".", "--set", "nic.width_bits=64"],
            ["verilator", "--binary", "-Wall", "-y", RTL, "--top-module", "icrc_insert_tb",
             RTL / "roce_pkg.sv", HERE / "rnicsim_pkg.sv", HERE / "examples/icrc_insert_tb.sv",
             "-LDFLAGS", f"-L{library} -lrnicsim -Wl,-rpath,{library}",
             "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"],
        ):
            result = cls.execute(*command)
            assert result.returncode == 0, result.stdout

    def test_it_passes(self):
        result = self.execute("obj_dir/Vicrc_insert_tb")
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("PASS: 102 frames of the block, 5 outputs of the NIC", result.stdout)

    def test_planted_faults_fail(self):
        for fault, message in {"vectors": "beat 3 differs", "predictor": "out #0: .*expected",
                               "frame": "bth.psn: expected 0x0, got 0x1",
                               "write": "no write at 0x2800", "completion": "before_ack"}.items():
            result = self.execute("obj_dir/Vicrc_insert_tb", "+fault=" + fault)
            self.assertNotEqual(result.returncode, 0, fault)
            self.assertRegex(result.stdout, message)

    def test_vectors_follow_the_seed_and_bad_input_exits_2(self):
        def vectors(*arguments):
            return self.execute(os.environ["RNICSIM"], "vectors", *arguments)

        texts = []
        for seed in "112":
            self.assertEqual(vectors("parser", "--seed", seed).returncode, 0)
            texts.append((self.folder / "vectors/parser_headers.hex").read_text().split("\n")[1:])
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])
        for arguments, message in ((["crc"], "the blocks are.* icrc"),
                                   (["icrc", "--out", "icrc_insert.svh/x"], "--out")):
            result = vectors(*arguments)
            self.assertEqual(result.returncode, 2)
            self.assertRegex(result.stdout, message)


if __name__ == "__main__":
    unittest.main()
