// Wraps acme_framer: flattens its command, holds its P_Key, and gives the UDP stack its header.
module acme_builder #(
    parameter int CountBits = 32
) (
    input logic clk,
    input logic rst,
    input logic enable,

    input  logic                 cfg_write,
    input  logic [         15:0] cfg_pkey,
    output logic                 cfg_done,
    output logic                 arb_request,
    input  logic                 arb_grant,
    output logic                 busy,
    output logic [CountBits-1:0] packets_sent,

    input  logic        cmd_valid,
    output logic        cmd_ready,
    input  logic [ 7:0] cmd_opcode,
    input  logic [23:0] cmd_dest_qp,
    input  logic [23:0] cmd_psn,
    input  logic [15:0] cmd_length,
    input  logic [82:0] cmd_route,

    input  logic        pay_valid,
    output logic        pay_ready,
    input  logic [31:0] pay_data,
    input  logic [ 2:0] pay_count,
    input  logic        pay_last,
    input  logic        pay_user,

    output logic        udp_valid,
    input  logic        udp_ready,
    output logic [82:0] udp_route,
    output logic [15:0] udp_length,

    output logic        pkt_valid,
    input  logic        pkt_ready,
    output logic [31:0] pkt_data,
    output logic        pkt_sop,
    output logic        pkt_last,
    output logic        pkt_user
);

  // UDP header, BTH and ICRC.
  localparam logic [15:0] Overhead = 8 + 12 + 4;

  logic [15:0] pkey;
  logic grant;

  assign arb_request = cmd_valid && enable;
  assign grant = arb_grant && !udp_valid;
  assign busy = udp_valid || pkt_valid;

  acme_framer u_framer (.cmd({cmd_opcode, cmd_dest_qp, cmd_psn, cmd_length}), .*);

  always_ff @(posedge clk) begin
    if (cfg_write) {cfg_done, pkey} <= {1'b1, cfg_pkey};
    if (udp_ready) udp_valid <= 1'b0;
    if (cmd_valid && cmd_ready) begin
      {udp_valid, udp_route} <= {1'b1, cmd_route};
      udp_length <= Overhead + (cmd_length + 16'd3 & ~16'd3);
      packets_sent <= packets_sent + 1;
    end
    if (rst) {cfg_done, udp_valid, packets_sent} <= '0;
  end

endmodule
