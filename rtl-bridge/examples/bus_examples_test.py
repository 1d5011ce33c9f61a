"""Blocks with AXI and TLP ports. Usage: bus_examples_test.py RNICSIM [unittest flags]"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "testbench" / "tests"))
from program_rig import ProgramTest  # noqa: E402

HERE = Path(__file__).resolve().parent
BOTH_BUSES = HERE.parent / "test-rtl" / "bus_doorbell.sv"
SMALL_CACHE = ["--set", "nic.qp_cache.entries=16", "--set", "nic.qp_cache.ways=1"]
DOORBELL = f"""format = 1
block = "doorbell"
top = "bus_doorbell"
sources = ['{BOTH_BUSES}']
clock = "clk"
resets.rst = "high"
limits = {{ events = false, stray_writes = false }}
[send]
valid = "valid"
ready = "ready"
[send.fields]
function_id = "function"
page = "page"
qpn = "queue"
index = "index"
producer = "producer"
"""
ON_AXI = DOORBELL + "[bus.s]\ntype = 'axi4'\n"
ON_TLPS = DOORBELL + "[bus.tlp]\ntype = 'tlp'\nheader_order = 'bytes'\nbase = 0x10000000000\n"


def edited(text: str, *changes: tuple[str, str]) -> str:
    for before, after in changes:
        assert before in text, before
        text = text.replace(before, after)
    return text


def example(name: str, *changes: tuple[str, str]) -> str:
    text = (HERE / name / f"{name}.toml").read_text()
    text = re.sub(r'"([\w./]+\.s?v)"', lambda source: f"'{HERE / name / source[1]}'", text)
    return edited(text, *changes)


def with_fault(name: str, number: int, *changes: tuple[str, str]) -> str:
    return example(name, ("fault = 0", f"fault = {number}"), *changes)


def without(binding: str, *tables: str) -> str:
    starts = tuple(f"[{table}" for table in tables)
    return "".join(part for part in re.split(r"(?m)^(?=\[)", binding)
                   if not part.startswith(starts))


def half_of_axi_dma(reads: bool) -> tuple[str, str]:
    """The source and the binding of an engine that has the ports of one direction only."""
    source = (HERE / "axi_dma" / "axi_dma.sv").read_text()
    head, body = source.split("\n);\n")
    other = "write_|m_axi_(aw|w|b)" if reads else "read_|m_axi_(ar|r)"
    inner = re.findall(rf"(?m)^ +\w+ +(logic .*\b(?:{other})\w*),?$", head)
    head = re.sub(rf"(?m)^.*\b({other}).*\n?", "", head).rstrip(",\n")
    source = head + "\n);\n" + "".join(f"{port[0]};\n" for port in inner) + body
    binding = (HERE / "axi_dma" / "axi_dma.toml").read_text()
    binding = without(binding, "request.side", "write_" if reads else "read_")
    binding = edited(binding, ('"0..1"', "0" if reads else "1"), ('when = "kind == 0"', ""))
    return source, binding if reads else edited(binding, ("read_desc", "write_desc"))


class BusTest(ProgramTest):
    def check(self, status: int, pattern: str, *arguments: str) -> None:
        self.assertRegex(self.printed(*arguments, status=status), pattern)

    def cosim(self, status: int, pattern: str, binding: str, *flags: str) -> None:
        (self.folder / "block.toml").write_text(binding)
        with self.subTest(pattern):
            self.check(status, pattern, "cosim", "block.toml", "--seeds", "2", "-n", "150", *flags)

    def passes(self, binding: str, *flags: str) -> None:
        self.cosim(0, r"PASS .* \d{3,} transactions compared", binding, *flags)

    def fails(self, pattern: str, binding: str, *flags: str) -> None:
        self.cosim(1, pattern, binding, "--no-diagnosis", "--fail-fast", *flags)

    def test_examples_are_lint_clean(self) -> None:
        for top in [*HERE.glob("*/*.sv"), BOTH_BUSES]:
            subprocess.run(["verilator", "--lint-only", "-Wall", "-y", HERE / "simple_cache", top],
                           check=True)

    def test_axi_dma(self) -> None:
        self.passes(example("axi_dma"))
        self.passes(example("axi_dma", ("narrow = 0", "narrow = 1")))

    def test_an_axi_dma_that_only_reads_or_only_writes(self) -> None:
        for reads, fault, pattern in [(True, 3, "field byte 9 of read"), (False, 1, "new bytes")]:
            source, binding = half_of_axi_dma(reads)
            (self.folder / "axi_dma.sv").write_text(source)
            self.passes(binding, "--quick-build")
            silent = without(binding, "read_status", "write_status")
            self.passes(silent, "--quick-build")
            self.fails(pattern, edited(silent, ("fault = 0", f"fault = {fault}")), "--quick-build")

    def test_a_dma_without_a_status_still_owes_the_rest(self) -> None:
        self.passes(without(example("axi_dma"), "read_status"))
        self.passes(without(example("axi_dma"), "write_status"))
        self.fails("the status of write.*hangs", without(with_fault("axi_dma", 4), "read_status"))
        mute = example("axi_dma", ('"read_data_tvalid"', '"read_data_tvalid & !m_axi_rvalid"'))
        self.fails("the data of read.*hangs", without(mute, "read_status"))

    def test_a_nic_refuses_blocks_that_do_too_little(self) -> None:
        for name, pattern in [("axi_dma", "without interface fetch"), ("axi_cache", "bench alone")]:
            (self.folder / "block.toml").write_text(example(name))
            self.check(2, pattern, "run", "demo", "--rtl", "block.toml", *SMALL_CACHE)

    def test_an_axi_lite_master(self) -> None:
        self.passes(example("axi_dma", ('"axi4"\nin_order = true', '"axi4-lite"'),
                            ('"0..1"', "1"), ("max_length = 700", "max_length = 1")))

    def test_faults_of_an_axi_dma(self) -> None:
        for number, pattern in enumerate([
            "tx_header.*field address: expected new bytes",
            r"m_axi\.a[rw].*len: expected a burst that does not cross 4 KiB",
            r"field byte 9 of read",
            "the status of write.*the RTL hangs",
            r"m_axi\.w.*field wlast",
            r"m_axi\.ar.*field valid: expected 0x1, as offered",
            "field error of read",
        ], start=1):
            # With writes, the bursts of fault 2 would first disagree with their WLAST.
            kinds = ('"0..1"', "0" if number == 2 else '"0..1"')
            self.fails(pattern, with_fault("axi_dma", number, kinds))
        self.fails("field wstrb: expected only lanes",
                   with_fault("axi_dma", 1, ("narrow = 0", "narrow = 1")))

    def test_the_slave_reorders_reads_of_different_ids(self) -> None:
        self.fails(r"field byte \d+ of read", example("axi_dma", ("in_order = true", "")))

    def test_a_failure_on_a_bus_is_shrunk_and_replayed(self) -> None:
        self.cosim(1, r"(?s)Shrunk from 150 actions to 1:.*m_axi\.w.*gtkwave",
                   with_fault("axi_dma", 5))
        self.check(1, "field wlast", "cosim", "block.toml", "--no-diagnosis", "--stimulus",
                   "cosim-failures/axi_dma-seed1.txn")

    def test_a_request_that_no_port_takes_fails(self) -> None:
        self.fails("field when", example("axi_dma", ('"0..1"', '"0..2"')))

    def test_tlp_dma(self) -> None:
        self.passes(example("tlp_dma"))
        self.fails("tx_header.*field address", with_fault("tlp_dma", 1))
        self.fails("tx_tlp.*field last", with_fault("tlp_dma", 2, ('"0..1"', "1")))
        self.fails("the RTL hangs", with_fault("tlp_dma", 3))
        self.fails("field byte", example("tlp_dma", ('"tlp"', '"tlp"\npayload_order = "dwords"')))

    def test_headers_in_the_data(self) -> None:
        inline = example("tlp_dma", ("header_ports = 1", "header_ports = 0"))
        for side in ("tx", "rx"):
            ports = ", ".join(f"{name} = '{side}_tlp_{port}'" for name, port in [
                ("valid", "valid"), ("ready", "ready"), ("data", "data"), ("last", "eop")])
            inline = edited(inline, (f"[bus.{side}_tlp]", f"[bus.{side}]\nports = {{ {ports} }}"))
        self.passes(inline)
        self.fails("interface tx", edited(inline, ('"tlp"', '"tlp"\nheader_order = "bytes"')))

    def test_axi_cache(self) -> None:
        self.passes(example("axi_cache"), *SMALL_CACHE)
        self.fails("m_axi.*field address", example("axi_cache", ("0x8000", "0x9000")), *SMALL_CACHE)
        self.fails("no data before memory has given line",
                   example("axi_cache", ("bytes = 16", "bytes = 32")), *SMALL_CACHE)

    def test_axi_lite_doorbell_and_set_up(self) -> None:
        self.passes(example("axil_doorbell"))
        self.fails("field producer", example("axil_doorbell", ("index + 1", "index + 2")))
        self.fails("the doorbell of queue.*hangs", example("axil_doorbell", ("00 = 1", "00 = 0")))
        self.passes(example("axil_doorbell", ("0x0000 = 1", "0x00 = 0, 0x0 = 1")))
        self.fails("field bresp: expected OKAY, for the write of 0x0004",
                   example("axil_doorbell", ("0x0000", "0x0004")))

    def test_doorbells_as_bursts_and_as_tlps(self) -> None:
        for binding in (ON_AXI, ON_TLPS):
            self.passes(binding)
            self.check(0, "doorbell", "perftest", "send_bw", "-n", "20", "--rtl", "block.toml")
        self.fails("field queue", ON_TLPS + "payload_order = 'dwords'\n")

    def test_mistakes_are_named(self) -> None:
        for pattern, binding in [
            ("(?s)no port m_awvalid.*its inputs.*m_axi_rdata",
             example("axi_dma", ("bus.m_axi", "bus.m"))),
            ("none of axi4, axi4-lite, tlp", example("axi_dma", ('"axi4"', '"ahb"'))),
            ("bus.m_axi.in_order", example("axi_dma", ("in_order", "in_orders"))),
            ("no signal of this bus", example("axi_dma", ("in_order = true", "ports.x = 'clk'"))),
            ("wstrb has 2 bits",
             example("axi_dma", ("in_order = true", "ports.wstrb = 'm_axi_arid'"))),
            ("must be its slave", example("axi_dma", ("in_order", "registers"))),
            ("already stands for it", example("axi_dma") + "[tx_header]\ndata = 'x'\n"),
            ("a write needs one AXI bus", example("axi_dma") + "[[setup]]\nwrite.0 = 1\n"),
            ("needs line_bytes", example("axi_cache", ("line_bytes = 16", ""))),
            ("awaddr has only 16 bits", example("axil_doorbell", ("0x0000", "0x10000"))),
            ("the same traffic", ON_TLPS + "[bus.s]\ntype = 'axi4'\n"),
        ]:
            self.cosim(2, pattern, binding)
        self.cosim(2, "cannot be compared exactly", ON_AXI, "--compare", "exact")

    def test_init_drafts_buses(self) -> None:
        for name, pattern in [
            ("axi_dma", r'"dma".*\[bus.m_axi\]\ntype = "axi4"'),
            ("tlp_dma", r'"dma".*\[bus.rx_tlp\]\ntype = "tlp".*\[bus.tx_tlp\]'),
            ("axil_doorbell", r'"doorbell".*\[bus.s_axil\]\ntype = "axi4-lite"'),
        ]:
            self.check(0, "Wrote", "cosim", "--init", f"{name}.toml", f"{HERE / name / name}.sv")
            draft = (self.folder / f"{name}.toml").read_text()
            self.assertRegex(draft, "(?s)" + pattern)
            self.assertNotRegex(draft, r"awvalid|tlp_valid|tx_header|\[settings")


if __name__ == "__main__":
    unittest.main()
