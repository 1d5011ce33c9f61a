"""A cocotb 2 test of the reference icrc_insert. Run this file to build and simulate it."""

import os
import random
import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb_tools.runner import get_results, get_runner

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))
import rnicsim  # noqa: E402


def random_frame(builder):
    payload = random.randbytes(random.randint(1, 300))
    builder.input("headers", {"bth.opcode": 0x04, "bth.psn": random.getrandbits(24),
                              "encapsulation": random.randrange(3), "payload_length": len(payload)})
    builder.input("payload", payload)
    return builder.predict("frames")[0]


async def drive(dut, frame):
    lanes = len(dut.in_tkeep_i)
    for start in range(0, len(frame), lanes):
        beat = frame[start:start + lanes]
        dut.in_tdata_i.value = int.from_bytes(beat, "little")
        dut.in_tkeep_i.value = (1 << len(beat)) - 1
        dut.in_tlast_i.value = start + lanes >= len(frame)
        dut.in_tvalid_i.value = 1
        await RisingEdge(dut.clk_i)
        while not dut.in_tready_o.value:
            await RisingEdge(dut.clk_i)
    dut.in_tvalid_i.value = 0


async def watch(dut, golden):
    frame = b""
    while True:
        dut.out_tready_i.value = random.random() < 0.8
        await RisingEdge(dut.clk_i)
        if dut.out_tvalid_o.value and dut.out_tready_i.value:
            beat = int(dut.out_tdata_o.value).to_bytes(len(dut.out_tkeep_o), "little")
            frame += beat[:int(dut.out_tkeep_o.value).bit_length()]
            if dut.out_tlast_o.value:
                golden.output("out", frame, bad=bool(dut.out_tuser_o.value))
                frame = b""


@cocotb.test()
async def frames_get_their_icrc(dut):
    Clock(dut.clk_i, 2).start()
    dut.rst_ni.value = dut.in_tvalid_i.value = dut.in_tuser_i.value = 0
    await ClockCycles(dut.clk_i, 2)
    dut.rst_ni.value = 1
    with rnicsim.Block("builder") as builder, rnicsim.Block("icrc_insert") as golden:
        cocotb.start_soon(watch(dut, golden))
        for _ in range(100):
            frame = random_frame(builder)
            await drive(dut, frame)
            golden.input("in", frame)
        await ClockCycles(dut.clk_i, 50)
        golden.finish()
        assert golden.count("compared") == 100


if __name__ == "__main__":
    rtl = HERE.parent.parent / "rtl"
    runner = get_runner(os.environ.get("SIM", "verilator"))
    runner.build(sources=[rtl / "roce_pkg.sv", rtl / "icrc_insert.sv"], hdl_toplevel="icrc_insert",
                 build_args=["-y", str(rtl)], parameters={"Width": 64})
    results = runner.test(test_module=Path(__file__).stem, hdl_toplevel="icrc_insert")
    sys.exit(get_results(results)[1] != 0)
