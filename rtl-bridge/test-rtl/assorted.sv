// Unrelated small circuits in one module, so that many bindings share one build.
`resetall `timescale 1ns / 1ns `default_nettype wire
`include "assorted.svh"

module assorted #(
  parameter int BusBits = 8
) (
  input  logic               clk,
  input  logic               rst,
  input  logic               crc_clk,
  input  logic               crc_rst_n,

  // Two registers, for any wires at all. The wide one works once it is unlocked and while its
  // ping comes back.
  input  logic               s_valid,
  output logic               s_ready,
  input  logic [BusBits-1:0] s_bus,
  output logic               m_valid,
  input  logic               m_ready,
  output logic [BusBits-1:0] m_bus,
  input  logic               s_head_valid,
  output logic               s_head_ready,
  input  logic [200:0]       s_head,
  output logic               m_head_valid,
  input  logic               m_head_ready,
  output logic [200:0]       m_head,
  input  logic [7:0]         key,
  output logic               unlocked,
  output logic               ping,
  input  logic               pong,
  input  logic [BusBits-1:0] flip,
  input  logic [2:0]         fault,

  // CRC-32, with the first byte in the high lane and no ready.
  input  logic               st_valid,
  input  logic [63:0]        st_data,
  input  logic               st_sop,
  input  logic               st_eop,
  input  logic [2:0]         st_empty,
  output logic               crc_valid,
  output logic [31:0]        crc,
  output logic [31:0]        residue,

  // From low lane first with keep to high lane first with a count, within the cycle.
  input  logic               low_valid,
  output logic               low_ready,
  input  logic [31:0]        low_data,
  input  logic [3:0]         low_keep,
  input  logic               low_last,
  output logic               high_valid,
  input  logic               high_ready,
  output logic [31:0]        high_data,
  output logic [1:0]         high_count,
  output logic               high_first,
  output logic               high_last
);
  localparam logic [2:0] Stuck = 1, Mute = 2, Repeats = 3, Fickle = 4, Swaps = 5;

  logic [BusBits-1:0] held_q;
  logic               holds_q, release_q;
  logic [2:0]         warm_q;
  logic               free;

  assign free     = !m_valid || m_ready;
  assign unlocked = warm_q[2];
  assign s_ready  = free && unlocked && pong == ping && fault != Stuck && !release_q;

  always_ff @(posedge clk) begin
    ping   <= !ping;
    warm_q <= {warm_q[1:0], warm_q[0] || key == `UNLOCK_KEY};
    if ((m_ready && fault != Repeats) || fault == Fickle) m_valid <= 1'b0;
    if (s_valid && s_ready && fault == Swaps && !holds_q) begin
      {holds_q, held_q} <= {1'b1, s_bus};
    end else if (s_valid && s_ready) begin
      {m_valid, m_bus, release_q} <= {fault != Mute, s_bus ^ flip, holds_q};
    end else if (release_q && free) begin
      {m_valid, m_bus, release_q, holds_q} <= {1'b1, held_q, 2'b00};
    end
    if (rst) {m_valid, holds_q, release_q, warm_q} <= '0;
  end

  assign s_head_ready = !m_head_valid || m_head_ready;
  always_ff @(posedge clk) begin
    if (s_head_ready) {m_head_valid, m_head} <= {s_head_valid, s_head};
    if (rst) m_head_valid <= 1'b0;
  end

  logic [31:0] nibbles[2**`CRC_TABLE_BITS];
  logic [31:0] state_d, state_q;
  initial $readmemh("crc_nibbles.hex", nibbles);

  always_comb begin
    state_d = st_sop ? '1 : state_q;
    for (int lane = 7; lane >= 0; lane--) begin
      if (!st_eop || lane >= int'(st_empty)) begin
        state_d = state_d ^ 32'(st_data[8*lane+:8]);
        state_d = (state_d >> 4) ^ nibbles[state_d[3:0]];
        state_d = (state_d >> 4) ^ nibbles[state_d[3:0]];
      end
    end
  end
  always_ff @(posedge crc_clk) begin
    if (st_valid) state_q <= state_d;
    crc_valid <= crc_rst_n && st_valid && st_eop;
  end
  assign crc     = ~state_q;
  assign residue = state_q ^ 32'hDEBB20E3;

  assign {high_valid, low_ready, high_last} = {low_valid, high_ready, low_last};
  assign high_data  = {low_data[7:0], low_data[15:8], low_data[23:16], low_data[31:24]};
  assign high_count = 2'($countones(low_keep));
  always_ff @(posedge clk) begin
    if (low_valid && low_ready) high_first <= low_last;
    if (rst) high_first <= 1'b1;
  end
endmodule
