"""Our captures before judges that share no code with us, and the RTL's hold on what is captured.

Usage: judges_test.py RNICSIM [unittest flags], with a Python that has scapy.
"""

import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from program_rig import PROGRAM, ProgramTest

RTL = Path(__file__).resolve().parents[2] / "rtl-bridge" / "rtl"

# Every opcode that these flows can make, with each amount of padding, and CNPs and pause frames.
SIZES = "size = [0, 1, 2, 3, 4, 255, 256, 257, 1000]\nmtu = 256\niterations = 3\n"
SCENARIO = """
[settings]
link.ecn = 0.05
pcie.lanes = 1
nic.receive.packets = 1
nic.dma_queue = 1
nic.stream_bytes = 64
nic.mac.xoff_bytes = 128
nic.mac.xon_bytes = 64
""" + "".join(f"[[flow]]\nname = '{test}{extra[:3]}'\ntest = '{test}'\n{SIZES}{extra}\n"
              for test, extra in [("write_bw", ""), ("send_bw", ""), ("read_bw", ""),
                                  ("write_bw", "immediates = true"),
                                  ("send_bw", "immediates = true")])
OPCODES = set(range(0x12)) | {0x81}


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == status, f"{command}: {done.returncode}\n{done.stderr}"
    return done


def tshark(capture, *fields, where="frame"):
    """One row of fields for each frame, with tshark's guessing at payloads turned off."""
    command = ["tshark", "-r", capture, "-o", "ip.check_checksum:TRUE", "-Y", where, "-T", "fields"]
    for line in run("tshark", "-G", "heuristic-decodes").stdout.splitlines():
        table, protocol, _ = line.split("\t")[:3]
        if table == "infiniband.payload" and protocol != "ethertype":
            command += ["--disable-protocol", protocol]
    command += ["--disable-heuristic", "eth_over_ib"]
    for field in fields:
        command += ["-e", field]
    return [line.split("\t") for line in run(*command).stdout.splitlines()]


class JudgesTest(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.folder / "all.toml").write_text(SCENARIO)

    def capture(self, name, *flags, status=0):
        path = self.folder / name
        done = run(PROGRAM, "run", self.folder / "all.toml", "--pcap", path, "--json", "-", *flags,
                   status=status)
        return path, json.loads(done.stdout)

    def test_tshark_decodes_every_frame(self):
        for roce, vlan in [("v2-ipv4", "none"), ("v2-ipv4", 7), ("v2-ipv6", "none"), ("v1", 7)]:
            with self.subTest(roce=roce, vlan=vlan):
                path, result = self.capture("a.pcap", "--set", f"nic.roce={roce}",
                                            "--set", f"nic.vlan={vlan}")
                rows = tshark(path, "infiniband.bth.opcode", "macc.opcode", "_ws.malformed",
                              "ip.checksum.status", "vlan.id")
                self.assertEqual([row for row in rows if row[2] or row[3] not in ("", "1")], [])
                self.assertEqual([row for row in rows if not row[0] and row[1] != "0x0101"], [])
                roce_rows = [row for row in rows if row[0]]
                self.assertLess(len(roce_rows), len(rows), "no pause frame")
                opcodes = [int(row[0]) for row in roce_rows]
                self.assertEqual(set(opcodes), OPCODES - ({0x81} if roce == "v1" else set()))
                self.assertEqual({row[4] or "none" for row in roce_rows}, {str(vlan)})
                self.assertEqual(sum(code not in (0x11, 0x81) for code in opcodes),
                                 result["sim"]["data_packets"])

    def test_scapy_computes_the_same_icrc(self):
        for vlan in ["none", 7]:
            path, _ = self.capture("a.pcap", "--set", f"nic.vlan={vlan}")
            packets = [packet for packet in rdpcap(str(path)) if BTH in packet]
            self.assertGreater(len(packets), 300)
            for packet in packets:
                ours = bytes(packet[IP])[:packet[IP].len]
                rebuilt = Ether() / IP(ours)
                rebuilt[BTH].icrc = None
                self.assertEqual(bytes(rebuilt)[14:], ours)

    @unittest.skipUnless(os.environ.get("RNICSIM_HAS_RTL"), "built without Verilator")
    def test_the_rtl_drives_the_wire(self):
        model, model_result = self.capture("model.pcap")
        good, good_result = self.capture("rtl.pcap", "--rtl", "all")
        self.assertEqual(good.read_bytes(), model.read_bytes())
        self.assertEqual(good_result["sim"]["digest"], model_result["sim"]["digest"])

        faulty = shutil.copytree(RTL, self.folder / "rtl")
        source = (faulty / "header_writer.sv").read_text()
        self.assertIn("headers_i.mig_req", source)
        (faulty / "header_writer.sv").write_text(
            source.replace("headers_i.mig_req", "~headers_i.mig_req"))
        flags = ["--rtl", "builder", "--rtl-dir", faulty]

        _, caught = self.capture("caught.pcap", *flags, status=1)
        self.assertIn("bth", caught["error"])
        self.assertEqual(caught["cosim"]["builder"]["mismatches"], 1)

        unwatched, result = self.capture("bad.pcap", *flags, "--set", "cosim.scoreboard=false")
        self.assertNotEqual(result["sim"]["digest"], model_result["sim"]["digest"])
        data = "infiniband.bth.opcode < 0x80"
        for path, mig_req in [(model, "1"), (unwatched, "0")]:
            self.assertEqual({row[0] for row in tshark(path, "infiniband.bth.m", where=data)},
                             {mig_req})


if __name__ == "__main__":
    unittest.main()
