// Appends the ICRC to RoCE frames and passes others unchanged. Contract: docs/blocks/icrc.md.
module icrc_insert #(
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

  localparam int Bytes = Width / 8;

  logic free, take, spill, appends, overflows;
  logic has_vlan, roce;
  logic [1:0] encapsulation;
  logic [31:0] icrc;
  roce_pkg::length_t offset, length, count;

  logic [Width-1:0] data_q;
  logic [$clog2(Bytes):0] count_q;  // the frame's own bytes in its last input beat
  logic appends_q;                  // the output beat has the start of the ICRC
  logic spilled_q;                  // the output beat has only the rest of it
  logic spills_q;                   // that beat is loaded next
  logic error_q;

  assign in_tready_o = free && !spills_q;
  assign take        = in_tready_o && in_tvalid_i;
  assign spill       = free && spills_q;
  assign idle_o      = !take && !spill;

  assign count     = length - offset;
  assign appends   = in_tlast_i && roce;
  assign overflows = appends && count + roce_pkg::IcrcBytes > 17'(Bytes);

  logic [roce_pkg::HeadBits-1:0] unused_head;
  roce_pkg::length_t unused_end;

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
    .end_o          (unused_end)
  );

  icrc_engine #(
    .Width(Width)
  ) u_engine (
    .clk_i,
    .take_i         (take),
    .data_i         (in_tdata_i),
    .offset_i       (offset),
    .end_i          (length),
    .has_vlan_i     (has_vlan),
    .encapsulation_i(encapsulation),
    .icrc_o         (icrc)
  );

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (free),
    .load_i  (take || spill),
    .last_i  (spills_q || (in_tlast_i && !overflows)),
    .bytes_i (spills_q ? 17'(count_q) + roce_pkg::IcrcBytes - 17'(Bytes)
                       : count + (appends ? roce_pkg::IcrcBytes : 17'd0)),
    .error_i (spills_q ? error_q : in_tuser_i),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (out_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      spills_q <= 1'b0;
    end else if (take || spill) begin
      spills_q <= take && overflows;
    end
  end

  always_ff @(posedge clk_i) begin
    if (take || spill) spilled_q <= spill;
    if (take) begin
      data_q    <= in_tdata_i;
      count_q   <= count[$clog2(Bytes):0];
      appends_q <= appends;
      error_q   <= in_tuser_i;
    end
  end

  // The ICRC joins the data behind the registers, which keeps the XOR matrix off this path.
  localparam logic [Width-1:0] AllBits = '1;
  logic [2:0] sent;  // ICRC bytes in the beat before the spilled one

  assign sent = 3'(Bytes - 32'(count_q));

  always_comb begin
    if (spilled_q) begin
      out_tdata_o = Width'(icrc) >> {sent, 3'd0};
    end else if (appends_q) begin
      out_tdata_o = data_q & ~(AllBits << {count_q, 3'd0}) | Width'(icrc) << {count_q, 3'd0};
    end else begin
      out_tdata_o = data_q;
    end
  end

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
