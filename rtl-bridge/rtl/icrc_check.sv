// Passes frames unchanged, and sets tuser on RoCE frames whose ICRC is wrong or cut off.
// Contract: docs/blocks/icrc.md.
module icrc_check #(
  parameter int Width = 512
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,  // nothing but a transfer can change the state

  input  logic               in_tvalid_i,
  output logic               in_tready_o,
  input  logic [Width-1:0]   in_tdata_i,
  input  logic [Width/8-1:0] in_tkeep_i,
  input  logic               in_tlast_i,
  input  logic               in_tuser_i,

  output logic               out_tvalid_o,
  input  logic               out_tready_i,
  output logic [Width-1:0]   out_tdata_o,
  output logic [Width/8-1:0] out_tkeep_o,
  output logic               out_tlast_o,
  output logic               out_tuser_o
);

  // What the CRC becomes when it runs on through a correct ICRC.
  localparam logic [31:0] Residue = 32'h2144DF1C;
  // Any IP length field has arrived by this byte, and no ICRC starts before it.
  localparam logic [16:0] LengthKnown = 17'd24;

  logic take, cut_off, marked;
  logic has_vlan, roce;
  logic [1:0] encapsulation;
  logic [31:0] icrc;
  roce_pkg::length_t offset, length, packet_end, least_end;

  logic [Width-1:0] data_q;
  logic judged_q;  // the output beat ends a RoCE frame

  assign take   = in_tvalid_i && in_tready_o;
  assign idle_o = !take;

  assign least_end = roce_pkg::network_offset(has_vlan) + roce_pkg::network_bytes(encapsulation) +
                     roce_pkg::BthBytes + roce_pkg::IcrcBytes;
  assign cut_off   = packet_end < least_end || length < packet_end;

  logic [roce_pkg::HeadBits-1:0] unused_head;

  frame_classifier #(
    .Width(Width)
  ) u_classifier (
    .clk_i,
    .rst_ni,
    .take_i         (take),
    .tdata_i        (in_tdata_i),
    .tkeep_i        (in_tkeep_i),
    .tlast_i        (in_tlast_i),
    .offset_o       (offset),
    .length_o       (length),
    .head_o         (unused_head),
    .has_vlan_o     (has_vlan),
    .encapsulation_o(encapsulation),
    .roce_o         (roce),
    .end_o          (packet_end)
  );

  icrc_engine #(
    .Width(Width)
  ) u_engine (
    .clk_i,
    .take_i         (take),
    .data_i         (in_tdata_i),
    .offset_i       (offset),
    .end_i          (length > LengthKnown && length > packet_end ? packet_end : length),
    .has_vlan_i     (has_vlan),
    .encapsulation_i(encapsulation),
    .icrc_o         (icrc)
  );

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (in_tready_o),
    .load_i  (take),
    .last_i  (in_tlast_i),
    .bytes_i (length - offset),
    .error_i (in_tuser_i || (roce && cut_off)),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (marked)
  );

  always_ff @(posedge clk_i) begin
    if (take) begin
      data_q   <= in_tdata_i;
      judged_q <= in_tlast_i && roce;
    end
  end

  assign out_tdata_o = data_q;
  assign out_tuser_o = marked || (judged_q && icrc != Residue);

  stream_assertions #(
    .Width(Width)
  ) u_in_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(in_tvalid_i),
    .tready_i(in_tready_o),
    .tdata_i (in_tdata_i),
    .tkeep_i (in_tkeep_i),
    .tlast_i (in_tlast_i),
    .tuser_i (in_tuser_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_out_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(out_tvalid_o),
    .tready_i(out_tready_i),
    .tdata_i (out_tdata_o),
    .tkeep_i (out_tkeep_o),
    .tlast_i (out_tlast_o),
    .tuser_i (out_tuser_o)
  );

endmodule
