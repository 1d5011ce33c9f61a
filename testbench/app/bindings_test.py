"""`rnicsim cosim` on a user's own RTL. Usage: bindings_test.py RNICSIM [unittest flags]"""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from program_rig import ProgramTest  # noqa: E402

# Blocks in the style of published ones. The top module finds `ack_core` by its name.
ACK_TOP = """
module roce_ack_rx (
  input clk, rst, s_hdr_valid, output s_hdr_ready, input [15:0] s_udp_length, cfg_udp_port,
  input s_tvalid, s_tlast, output s_tready, input [255:0] s_tdata, input [31:0] s_tkeep,
  output m_bth_valid, m_aeth_valid, input m_bth_ready, m_aeth_ready,
  output [7:0] m_bth_op_code, m_aeth_syndrome);
  assign s_hdr_ready = cfg_udp_port == 4791;
  ack_core core (.*);
endmodule
"""
ACK_CORE = """`resetall `timescale 1ns / 1ps `default_nettype none
module ack_core (
  input wire clk, rst, s_tvalid, s_tlast, m_bth_ready, m_aeth_ready, input wire [255:0] s_tdata,
  output wire s_tready, output reg m_bth_valid, m_aeth_valid,
  output reg [7:0] m_bth_op_code, m_aeth_syndrome);
  reg open;
  assign s_tready = !m_bth_valid && !m_aeth_valid;
  always @(posedge clk) begin
    if (m_bth_ready) m_bth_valid <= 0;
    if (m_aeth_ready) m_aeth_valid <= 0;
    if (s_tvalid && s_tready) open <= !s_tlast;
    if (s_tvalid && s_tready && !open) begin
      {m_bth_valid, m_aeth_valid} <= {1'b1, s_tdata[7:0] == 8'h11};
      {m_bth_op_code, m_aeth_syndrome} <= {s_tdata[7:0], s_tdata[103:96]};
    end
    if (rst) {open, m_bth_valid, m_aeth_valid} <= 0;
  end
endmodule
"""
FCS_STRIPPER = """
module fcs_check (
  input clk, rst, s_tvalid, s_tlast, m_tready, input [7:0] s_tdata,
  output s_tready, m_tvalid, m_tlast, error_bad_fcs, output [7:0] m_tdata);
  reg [31:0] held;
  reg [3:0] full;
  assign {s_tready, m_tvalid, m_tlast, m_tdata} =
      {m_tready, s_tvalid && full[3], s_tlast, held[31:24]};
  assign error_bad_fcs = 0;
  always @(posedge clk) begin
    if (s_tvalid && s_tready)
      {held, full} <= {held[23:0], s_tdata, s_tlast ? 4'd0 : {full[2:0], 1'b1}};
    if (rst) full <= 0;
  end
endmodule
"""
# Passes frames of one beat on as they are, unless `mode` says otherwise.
RELAY = """module relay (
  input clk, rst, s_valid, s_last, s_bad, m_ready, input [1:0] mode, input [1023:0] s_data,
  output s_ready, m_valid, m_last, m_bad, output [1023:0] m_data);
  `include "relay.svh"
  assign {s_ready, m_last, m_bad, m_data} = {m_ready, s_last, s_bad, s_data};
  assign m_valid = s_valid && mode != DropsAll && !(s_bad && mode == DropsMarked);
  always @(posedge clk) if (!rst && s_valid && mode == Stops) $stop;
endmodule
"""
RELAY_MODES = "localparam [1:0] DropsMarked = 1, Stops = 2, DropsAll = 3;\n"
RELAY_BINDING = """format = 1
block = "icrc_check"
top = "relay"
sources = ["*.sv"]
verilator_flags = ["-Wall"]
lint = "fatal"
clock = "clk"
resets = { rst = "high" }
tie = { mode = 0 }
[limits]
max_length = 0
frames = ["good"]
[in]
valid = "s_valid"
ready = "s_ready"
data = "s_data"
last = "s_last"
bad = "s_bad"
[out]
valid = "m_valid"
ready = "m_ready"
fields = { m_bad = "bad" }
"""


class BindingTest(ProgramTest):
    folder_prefix = "it's a $folder "


class Drafts(BindingTest):
    def draft(self, source: str) -> str:
        (self.folder / "top.sv").write_text(source)
        self.rnicsim("cosim", "--init", "draft.toml", "top.sv")
        return (self.folder / "draft.toml").read_text()

    def bound(self, binding: str, status: int = 0) -> str:
        (self.folder / "block.toml").write_text(binding)
        done = self.rnicsim("cosim", "block.toml", "--quick-build", "--seeds", "1", "-n", "200",
                            status=status)
        return done.stdout + done.stderr

    def test_a_parser_with_a_handshake_for_each_header(self) -> None:
        (self.folder / "ack_core.v").write_text(ACK_CORE)
        draft = self.draft(ACK_TOP).replace('# "bth.opcode" = ["0x06..0x0b"]',
                                            '"bth.opcode" = [0x04, 0x11]')
        self.assertIn("PASS roce_ack_rx as parser", self.bound(draft))
        self.assertIn("reset rst is bound as active low",
                      self.bound(draft.replace('rst = "high"', 'rst = "low"'), 1))
        self.assertRegex(self.bound(draft.replace('"aeth.syndrome"', '"aeth.msn"'), 2),
                         r"block.toml:\d+: .*has 8 bits.*\n  its inputs: cfg_udp_port\[15:0\]")
        self.assertRegex(self.bound(draft.replace('["good"]', '["fine"]'), 2),
                         r"block.toml:\d+: limit 'frames'")

    def test_an_fcs_checker_is_told_which_frame_it_should_have_dropped(self) -> None:
        draft = self.draft(FCS_STRIPPER)
        self.assertIn('ignore = ["error_bad_fcs"]', draft)
        self.assertRegex(self.bound(draft, 1), r"(?s)for a wrong FCS.*Shrunk.*bytes: wrong FCS")
        draft = draft.replace("[limits]", '[limits]\nframes = ["good"]')
        self.assertIn("PASS fcs_check as mac_rx", self.bound(draft))
        self.assertRegex(self.bound(draft.replace('["none"]', '["pfc"]'), 1),
                         r"(?s)for a pause frame.*Shrunk.*bytes: PFC, priorities")

    def test_an_edit_is_noticed_and_what_is_left_out_is_noted(self) -> None:
        (self.folder / "lib").mkdir()
        (self.folder / "lib/flip.svh").write_text("`define FLIP 0\n")
        (self.folder / "lib/flipper.sv").write_text(
            '`include "flip.svh"\nmodule flipper (input [7:0] a, output [7:0] b);\n'
            "  assign b = a ^ `FLIP;\nendmodule\n")
        (self.folder / "wire.sv").write_text(
            "module plain_wire (input clk, sv, sl, mr, input [7:0] sd, output sr, mv, ml,\n"
            "  output [7:0] md);\n  flipper u (sd, md);\n"
            "  assign {sr, mv, ml} = {mr, sv, sl};\nendmodule\n")
        binding = ('block = "icrc_insert"\ntop = "plain_wire"\nsources = ["wire.sv"]\n'
                   'libraries = ["lib"]\nclock = "clk"\nlimits.frames = ["good"]\n'
                   'limits.max_length = 64\n'
                   'in = {valid = "sv", ready = "sr", data = "sd", last = "sl"}\n'
                   'out = {valid = "mv", ready = "mr", data = "md", last = "ml", '
                   'icrc = "absent"}\n')
        self.assertRegex(self.bound(binding), r"not compared.*icrc|icrc.*not compared")
        (self.folder / "lib/flip.svh").write_text("`define FLIP 1\n")
        self.assertIn("FAIL", self.bound(binding, 1))

    def test_pause_levels_are_found_without_a_valid(self) -> None:
        draft = self.draft("module pause_rx (input clk, rst, mcf_valid, output [7:0] rx_pfc_req);\n"
                           "endmodule\n")
        self.assertIn('block = "mac_rx"', draft)
        self.assertIn('[paused.fields]\nrx_pfc_req = "priorities"', draft)
        self.assertNotIn("\n[registers]", draft)


class Relay(BindingTest):
    def setUp(self) -> None:
        super().setUp()
        self.folder /= "100% süß"
        self.folder.mkdir()
        self.environment["folder"] = "elsewhere"  # which Verilator would put into the path
        self.source = self.folder.resolve() / "relay.sv"
        self.source.write_text(RELAY)
        (self.folder / "relay.svh").write_text(RELAY_MODES)

    def bound(self, status: int, *changes: tuple[str, str], flags: tuple[str, ...] = ()) -> str:
        binding = RELAY_BINDING
        for before, after in changes:
            self.assertIn(before, binding)
            binding = binding.replace(before, after)
        (self.folder / "block.toml").write_text(binding)
        done = self.rnicsim("cosim", "block.toml", "--quick-build", "--seeds", "1", "-n", "50",
                            "--no-diagnosis", *flags, status=status)
        return done.stdout + done.stderr

    def test_messages_about_a_binding(self) -> None:
        for line, before, after in [
            ("12: limit 'frames'", '"good"', '"fine"'),
            ("11: unknown limit 'colour'", "max_length", "colour"),
            ("11: the limits allow no payload", "max_length = 0", "min_length = 5000"),
            ("12: limits.min_length", 'frames = ["good"]', "min_length = 1"),
            ("13: the limits allow no payload", "max_length = 0",
             "max_length = 7\nlength_multiple = 4\nmin_length = 5"),
        ]:
            self.assertIn(f"block.toml:{line}", self.bound(2, (before, after)))

        self.assertRegex(self.bound(1, ("mode = 0", "mode = 3")),
                         r"either the RTL dropped that transaction.*absent_if in \[out\]")
        self.bound(0, ("mode = 0", "mode = 1"), ('"good"', '"good", "marked"'),
                   ("[out]", '[out]\nabsent_if = "bad"'))

    def test_a_path_with_a_space_and_a_dollar_sign_stays_whole(self) -> None:
        coverage = ("--coverage",)
        self.assertIn(f"{self.source}:3 m_bad", self.bound(0, flags=coverage))
        self.assertIn(f"{self.source}:7: $stop",
                      self.bound(1, ("mode = 0", "mode = 2"), flags=coverage))
        # An edit of an include is noticed, too.
        (self.folder / "relay.svh").write_text(RELAY_MODES + "wire broken = ;\n")
        self.assertIn(f"%Error: {self.source}h:2:", self.bound(2, flags=coverage))
        self.source.rename(self.folder / "my relay.sv")
        self.assertIn(f"{self.source.parent}/my relay.sv:", self.bound(2))


if __name__ == "__main__":
    unittest.main()
