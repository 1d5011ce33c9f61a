// Puts a BTH before the payload of a SEND, and pads it. A UDP stack adds the other headers. The
// first byte of a word is its highest.
`include "acme.svh"

module acme_framer (
    input logic        clk,
    input logic        rst,
    input logic [15:0] pkey,
    input logic        grant,

    input  logic               cmd_valid,
    output logic               cmd_ready,
    input  acme_pkg::command_t cmd,

    input  logic        pay_valid,
    output logic        pay_ready,
    input  logic [31:0] pay_data,
    input  logic [ 2:0] pay_count,
    input  logic        pay_last,
    input  logic        pay_user,

    output logic        pkt_valid,
    input  logic        pkt_ready,
    output logic [31:0] pkt_data,
    output logic        pkt_sop,
    output logic        pkt_last,
    output logic        pkt_user
);

`ifdef ACME_MIGRATED
  localparam logic MigReq = 1'b1;
`else
  localparam logic MigReq = 1'b0;
`endif

  typedef enum logic [2:0] {Bth0, Bth1, Bth2, Payload, Idle} state_e;

  state_e state_q;
  acme_pkg::command_t cmd_q;
  logic [1:0] pad;
  logic [31:0] used;
  logic ack_request;

  assign pad = -cmd_q.length[1:0];
  assign used = pay_last && pay_count > 1 ? ~(32'hffffffff >> 8 * pay_count) : '1;
  assign ack_request = cmd_q.opcode == `ACME_SEND_LAST || cmd_q.opcode == `ACME_SEND_ONLY;

  assign cmd_ready = state_q == Idle && grant;
  assign pay_ready = state_q == Payload && pkt_ready;
  assign pkt_valid = state_q == Payload ? pay_valid : state_q != Idle;
  assign pkt_sop = state_q == Bth0;
  assign pkt_last = state_q == Payload ? pay_last : state_q == Bth2 && cmd_q.length == 0;
  assign pkt_user = state_q == Payload && pay_user;

  always_comb begin
    case (state_q)
      Bth0: pkt_data = {cmd_q.opcode, 1'b0, MigReq, pad, 4'd0, pkey};
      Bth1: pkt_data = {8'd0, cmd_q.qpn};
      Bth2: pkt_data = {ack_request, 7'd0, cmd_q.psn};
      default: pkt_data = pay_data & used;
    endcase
  end

  always_ff @(posedge clk) begin
    if (cmd_valid && cmd_ready) {state_q, cmd_q} <= {Bth0, cmd};
    if (pkt_valid && pkt_ready) begin
      state_q <= pkt_last ? Idle : state_q == Payload ? Payload : state_e'(state_q + 3'd1);
    end
    if (rst) state_q <= Idle;
  end

endmodule
