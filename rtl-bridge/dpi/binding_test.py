"""librnicsim.so as a user loads it: its symbols, its Python binding, and wrong calls."""

import ctypes
import os
import random
import re
import subprocess
import unittest
from pathlib import Path

import rnicsim

HERE = Path(__file__).resolve().parent
# A CNP from a ConnectX-4 Lx, with its ICRC.
CNP = bytes.fromhex("020000000002 020000000001 0800 45c2003c 718c4000 40119161 0a001101 0a001201"
                    "000012b7 00280000 8100ffff 40000118 00000000" + "00" * 16 + "82fd002a")
QP = dict(qpn=0x11, mac="02:00:00:00:00:01", ip="192.0.2.1", mtu=256, peer_qpn=0x12,
          peer_mac="02:00:00:00:00:02", peer_ip="192.0.2.2")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def frame(opcode, payload=b"", sender=2, **fields):
    """Between QP 0x11 of host 1 and QP 0x12 of host 2. "__" in a field's name is a dot."""
    headers = {"eth.source": 0x020000000000 + sender, "eth.destination": 0x020000000003 - sender,
               "ip.source_low": 0xFFFF_C000_0200 + sender, "bth.pkey": 0xFFFF,
               "ip.destination_low": 0xFFFF_C000_0203 - sender, "bth.destination_qp": 0x13 - sender,
               "bth.opcode": opcode, "payload_length": len(payload)}
    with rnicsim.Block("builder") as builder, rnicsim.Block("icrc_insert") as icrc:
        builder.input("headers", headers | {k.replace("__", "."): v for k, v in fields.items()})
        if payload:
            builder.input("payload", payload)
        icrc.input("in", builder.predict("frames")[0])
        return icrc.predict("out")[0]


def connected(raises=True, **changes):
    nic = rnicsim.Nic(raises)
    nic.add_qp(**QP | changes)
    nic.add_region(key=7, address=0x1000, length=0x2000, pages=[0x9000, 0x5000])
    return nic


class Case(unittest.TestCase):
    def blames(self, field, call, *arguments, **keywords):
        with self.assertRaises(rnicsim.MismatchError) as caught:
            call(*arguments, **keywords)
        self.assertEqual(caught.exception.mismatch.field, field)
        return caught.exception.mismatch


class Library(Case):
    declared = set(re.findall(r"\b(rnicsim_\w+)\([^)]", (HERE / "rnicsim.h").read_text()))

    def test_it_exports_its_header_and_needs_no_systemc(self):
        path = os.environ["RNICSIM_LIBRARY"]
        exported = {line.split()[-1].split("@")[0]
                    for line in output_of("nm", "-D", "--defined-only", path).splitlines()}
        self.assertEqual(exported - {"RNICSIM_1"}, self.declared)
        self.assertNotRegex(output_of("nm", "-C", path), r"sc_core|sc_dt|tlm::")
        self.assertNotIn("systemc", output_of("ldd", path))
        self.assertIn("[librnicsim.so.1]", output_of("readelf", "-d", path))

    def test_the_header_is_c_and_the_package_imports_all_of_it(self):
        output_of("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", "-fsyntax-only", "-xc",
                  HERE / "rnicsim.h")
        package = (HERE / "rnicsim_pkg.sv").read_text()
        self.assertEqual(set(re.findall(r'"DPI-C" function \w+ (\w+)', package)), self.declared)

    def test_every_call_refuses_wrong_handles_and_nulls(self):
        library = rnicsim.library()
        closed = library.rnicsim_open(b"nic", None)
        self.assertEqual(library.rnicsim_close(closed), 0)
        self.assertIsNone(library.rnicsim_open(None, None))
        live = [library.rnicsim_open(name, None) for name in (b"nic", b"parser")]
        for name in rnicsim._CALLS:
            call = getattr(library, "rnicsim_" + name)
            rest = [4 if kind in (ctypes.c_int, ctypes.c_uint64) else None
                    for kind in call.argtypes[1:]]
            for handle in [None, 1, closed] + (live if rest else []):
                self.assertIn(call(handle, *rest), (-1, b""), name)
                self.assertIn(name.encode(), library.rnicsim_error())
        self.assertEqual(library.rnicsim_nic_frame_in(live[0], b"x", -1), -1)

    def test_mistakes_are_named(self):
        nic, parser = connected(), rnicsim.Block("parser")
        for message, call in {
            "there are nic.*parser": lambda: rnicsim.Block("passer"),
            "the keys are:.* width": lambda: rnicsim.Block("parser", widht=64),
            "it has frames payload headers": lambda: parser.input("in", b"x"),
            "is an output": lambda: parser.input("payload", b"x"),
            "has no field 'psn'.* bth.psn": lambda: parser.pack("headers", {"psn": 1}),
            "does not fit the 24 bits": lambda: parser.pack("headers", {"bth.psn": 1 << 24}),
            "bytes, not 1": lambda: parser.output("headers", b"x"),
            "QP 0x11 exists": lambda: nic.add_qp(**QP),
            "mtu: '1000'": lambda: nic.add_qp(**QP | dict(qpn=1, mtu=1000)),
            "'rkey' is missing": lambda: nic.post_send(qpn=17, wr_id=1, opcode="read",
                                                       remote_address=0),
            "needs 2 pages": lambda: nic.add_region(key=1, address=4000, length=200, pages=[0]),
            "no QP 0x5": lambda: nic.post_receive(qpn=5, wr_id=1),
        }.items():
            self.assertRaisesRegex(rnicsim.Error, message, call)

    def test_every_module_survives_any_bytes(self):
        dice = random.Random(1)
        for name in rnicsim.models()[1:]:
            with rnicsim.Block(name, raises=False) as block:
                for _ in range(300):
                    port, about = dice.choice(list(block.ports.items()))
                    if about.kind == "packets":
                        item = dice.choice([CNP[:dice.randint(1, 74)], dice.randbytes(90)])
                    else:
                        item = {field: dice.getrandbits(dice.randint(1, bits))
                                for field, (_, bits) in about.fields.items()}
                    (block.input if about.direction == "input" else block.output)(port, item)
                self.assertRaises(rnicsim.MismatchError, block.finish)

    def test_the_nic_survives_any_order_of_nonsense(self):
        dice = random.Random(2)
        for round_, (kind, base) in enumerate([("rc", 0), ("uc", 0x20)] * 20):
            with connected(raises=False, type=kind) as nic:
                for _ in range(100):
                    data = dice.randbytes(dice.choice([0, 8, 256]))
                    where = dice.choice([0x1000, 0x2FF8, 0x9000])
                    sender = dice.randint(1, 2)
                    opcode = base + dice.randrange(21)
                    packet = frame(opcode, data, sender, bth__psn=dice.randrange(2 + round_ // 4),
                                   reth__rkey=7, reth__virtual_address=where,
                                   reth__dma_length=dice.choice([len(data), 600]),
                                   aeth__syndrome=dice.choice([0, 0x21, 0x60, 0x62]))
                    (nic.frame_in if sender == 2 else nic.frame_out)(packet)
                    work = dict(qpn=0x11, wr_id=1, sge=[(where, dice.choice([8, 600]), 7)])
                    dice.choice([
                        lambda: nic.post_receive(**work),
                        lambda: nic.post_send(**work, opcode=dice.choice(["write", "read"]), rkey=1,
                                              remote_address=0, signaled=dice.randrange(2)),
                        lambda: nic.memory_write(where, data),
                        lambda: nic.cqe(dice.randbytes(64)),
                        lambda: nic.completion(qpn=0x11, wr_id=1, status=dice.choice([0] * 9 + [5]),
                                               queue=dice.choice(["send", "receive"])),
                    ])()
                self.assertRaises(rnicsim.MismatchError, nic.finish)


class Blocks(Case):
    def test_predictions_match_a_real_frame(self):
        with rnicsim.Block("icrc_insert", Width=64) as icrc, rnicsim.Block("parser") as parser:
            icrc.input("in", CNP[:-4])
            self.assertEqual(icrc.predict("out"), (CNP, False))
            self.assertIsNone(icrc.predict("out"))
            parser.input("frames", CNP)
            fields = parser.unpack("headers", parser.predict("headers")[0])
            self.assertEqual((fields["bth.destination_qp"], fields["ip.id"]), (0x118, 0x718C))

    def test_a_mismatch_is_data_and_a_waiver_is_counted(self):
        ours, theirs = frame(4, b"abc"), frame(4, b"abc", bth__mig_req=1, ip__id=9)
        with rnicsim.Block("icrc_insert") as icrc:
            icrc.output("out", theirs)  # as from a cut-through design
            found = self.blames("ip.id", icrc.input, "in", ours[:-4])
            self.assertEqual((found.interface, found.transaction, found.expected, found.actual),
                             ("out", 0, "0x0", "0x9"))
            icrc.waive("ip.id", "bth.mig_req")
            for _ in range(3):
                icrc.input("in", ours[:-4])
            icrc.output("out", theirs)
            self.assertEqual((icrc.count("waived.ip.id"), icrc.count("mismatches")), (1, 1))
            self.blames("icrc", icrc.output, "out", theirs[:-4] + ours[-4:])
            self.blames("tuser", icrc.output, "out", ours, bad=True)

    def test_missing_extra_and_no_outputs_fail(self):
        for field, port in (("owed", "in"), ("extra", "out"), ("compared", None)):
            with rnicsim.Block("icrc_check") as block:
                block.input("in", CNP)
                block.reset()
                if port:
                    (block.input if port == "in" else block.output)(port, CNP)
                self.blames(field, block.finish)

    def test_order_may_count_only_within_a_qp(self):
        for order, mismatches in (("qp", 0), ("all", 2)):
            with rnicsim.Block("parser", False, order=order) as board:
                records = []
                with rnicsim.Block("parser") as design:
                    for sender in (1, 2):
                        for parser in (board, design):
                            parser.input("frames", frame(0x11, sender=sender))
                        records.append(design.predict("headers")[0])
                for record in reversed(records):
                    board.output("headers", record)
                self.assertEqual(board.count("mismatches"), mismatches)


class WholeNic(Case):
    write = dict(reth__rkey=7, reth__virtual_address=0x1FFC, reth__dma_length=8)

    def test_a_write_crosses_pages_and_a_read_must_see_it(self):
        with connected() as nic:
            nic.frame_in(frame(0x0A, b"abcdefgh", **self.write))
            nic.frame_in(frame(0x0C, bth__psn=1, **self.write))
            nic.frame_in(frame(0x0C, bth__psn=1, **self.write))
            nic.memory_write(0x5000, b"efgh")
            nic.memory_write(0x9FFC, b"abcd")
            answer = dict(sender=1, bth__psn=1, aeth__msn=2)
            nic.frame_out(frame(0x10, b"abcdefgh", **answer))
            nic.finish()
            self.blames("payload[0]", nic.frame_out, frame(0x10, bytes(8), **answer))

    def test_a_gap_is_owed_a_nak_unless_frames_may_be_dropped(self):
        for may_drop, field in ((False, "owed"), (True, "compared")):
            with connected(may_drop=may_drop) as nic:
                nic.frame_in(frame(0x0A, b"abcdefgh", bth__psn=1, **self.write))
                self.blames(field, nic.finish)

    def test_too_many_reads_fail_and_a_removed_qp_is_forgotten(self):
        with connected(max_reads_out=1) as nic:
            for wr_id in range(2):
                nic.post_send(qpn=0x11, wr_id=wr_id, opcode="read", sge=[(0x1000, 8, 7)], rkey=7,
                              remote_address=0x1FFC)
            nic.frame_out(frame(0x0C, sender=1, **self.write))
            second = frame(0x0C, sender=1, bth__psn=1, **self.write)
            self.blames("max_reads_out", nic.frame_out, second)
            nic.remove_qp(0x11)
            self.blames("bth.destination_qp", nic.frame_out, second)


if __name__ == "__main__":
    unittest.main()
