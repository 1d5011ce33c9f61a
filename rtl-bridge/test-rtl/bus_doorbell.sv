// Send doorbells in their own layout, from a 32-bit AXI4 slave or a 64-bit stream of TLPs that is
// in the order of the wire and has long headers.
module bus_doorbell (
    input logic clk,
    input logic rst,

    input  logic        s_awvalid,
    output logic        s_awready,
    input  logic [39:0] s_awaddr,
    input  logic [ 7:0] s_awlen,
    input  logic        s_wvalid,
    output logic        s_wready,
    input  logic [31:0] s_wdata,
    input  logic        s_wlast,
    output logic        s_bvalid,
    input  logic        s_bready,

    input  logic        tlp_tvalid,
    output logic        tlp_tready,
    input  logic [63:0] tlp_tdata,
    input  logic [ 1:0] tlp_tkeep,
    input  logic        tlp_tlast,

    output logic        valid,
    input  logic        ready,
    output logic [15:0] function_id,
    output logic [11:0] page,
    output logic [23:0] qpn,
    output logic [15:0] index,
    output logic [15:0] producer
);

  logic open_q, rings;
  logic [4:0] beat_q;
  logic [11:0] offset_q;
  logic [63:0] lanes_q, control, swapped;

  assign control = {<<8{lanes_q}};
  assign swapped = {<<8{tlp_tdata}};
  assign {index, qpn} = {control[55:40], control[31:8]};
  assign producer = index + (control[5:0] == 0 ? 16'd1 : (16'(control[5:0]) + 16'd3) >> 2);
  assign rings = offset_q[11] && offset_q[7:0] == 0;
  assign s_awready = !open_q && !s_bvalid && !valid;
  assign s_wready = open_q;
  assign tlp_tready = !valid;

  always_ff @(posedge clk) begin
    if (ready) valid <= 1'b0;
    if (s_bready) s_bvalid <= 1'b0;
    if (s_awvalid && s_awready) {open_q, function_id, page, offset_q} <= {1'b1, s_awaddr};
    if (s_wvalid && s_wready) begin
      if (beat_q < 2) lanes_q[32*beat_q[0]+:32] <= s_wdata;
      beat_q <= s_wlast ? 0 : beat_q + 1;
      if (s_wlast) {open_q, s_bvalid, valid} <= {2'b01, rings};
    end
    if (tlp_tvalid && tlp_tready) begin
      if (beat_q == 1) {function_id, page, offset_q} <= swapped[39:0];
      if (beat_q == 2) lanes_q <= tlp_tdata;
      beat_q <= tlp_tlast ? 0 : beat_q + 1;
      if (tlp_tlast) valid <= rings && (beat_q > 2 || tlp_tkeep == 2'b11);
    end
    if (rst) {open_q, s_bvalid, valid, beat_q} <= '0;
  end

  logic unused;
  assign unused = ^{s_awlen, offset_q[10:8], swapped[63:40], control[63:56], control[39:32], control[7:6]};

endmodule
