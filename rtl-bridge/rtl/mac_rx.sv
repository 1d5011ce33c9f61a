// Checks and strips the FCS, flags the frames that are to be dropped, and obeys pause frames.
// Contract: docs/blocks/mac.md.
module mac_rx #(
  parameter int Width     = 512,  // and no other: the shortest frame is one beat
  parameter int WordBytes = 32    // byte times on the wire in each cycle
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  input  logic [63:0]        now_i,
  output logic               idle_o,
  output logic [63:0]        wake_o,

  input  logic               registers_valid_i,
  input  logic [55:0]        registers_data_i,
  input  logic               link_down_data_i,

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
  output logic               out_tuser_o,

  output logic               verdict_valid_o,
  output logic [2:0]         verdict_data_o,
  output logic [7:0]         paused_data_o
);

  localparam logic [31:0] Residue = 32'hDEBB20E3;

  logic first_q;
  logic [31:0] crc_q;
  logic [175:0] head_q;  // from the EtherType to the last time of a PFC frame

  // A beat waits here until the next one shows whether it has part of the FCS.
  logic held_q, held_last_q, held_drop_q;
  logic [6:0] held_count_q;
  logic [Width-1:0] held_data_q;

  logic take, ends, load, runt, only_fcs, link_level, drop, timers_idle;
  logic [6:0] count;
  logic [31:0] crc;
  logic [175:0] head;
  logic [2:0] verdict;

  assign take   = in_tready_o && in_tvalid_i;
  assign ends   = take && in_tlast_i;
  assign load   = in_tready_o && held_q && (held_last_q || in_tvalid_i);
  assign idle_o = !take && !load && !verdict_valid_o && timers_idle;

  assign count      = 7'($countones(in_tkeep_i));
  assign head       = first_q ? in_tdata_i[8*12+:176] : head_q;
  assign runt       = first_q && !in_tkeep_i[63];
  assign only_fcs   = !first_q && !in_tkeep_i[4];
  assign link_level = head[31:16] == mac_pkg::PauseOpcode;
  assign drop       = verdict != mac_pkg::VerdictData;

  always_comb begin
    if (runt) begin
      verdict = mac_pkg::VerdictRunt;
    end else if (in_tuser_i || crc != Residue) begin
      verdict = mac_pkg::VerdictBadFcs;
    end else if (head[15:0] != mac_pkg::ControlType) begin
      verdict = mac_pkg::VerdictData;
    end else if (link_level || head[31:16] == mac_pkg::PfcOpcode) begin
      verdict = mac_pkg::VerdictPause;
    end else begin
      verdict = mac_pkg::VerdictOtherControl;
    end
  end

  mac_crc #(
    .Width(Width)
  ) u_crc (
    .enable_i(take),
    .crc_i   (first_q ? 32'hFFFF_FFFF : crc_q),
    .data_i  (in_tdata_i),
    .count_i (count),
    .crc_o   (crc)
  );

  mac_pause_timers #(
    .WordBytes(WordBytes)
  ) u_timers (
    .clk_i,
    .rst_ni,
    .now_i,
    .idle_o      (timers_idle),
    .wake_o,
    .write_i     (registers_valid_i && registers_data_i[55:48] == mac_pkg::RegObey),
    .obey_i      (registers_data_i[8:0]),
    .link_down_i (link_down_data_i),
    .request_i   (ends && verdict == mac_pkg::VerdictPause),
    .link_level_i(link_level),
    .arguments_i (head[175:32]),
    .paused_o    (paused_data_o)
  );

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (in_tready_o),
    .load_i  (load),
    .last_i  (held_last_q || only_fcs),
    .bytes_i ({10'd0, held_last_q ? held_count_q : count + 7'd60}),
    .error_i (held_last_q ? held_drop_q : drop),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (out_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      first_q         <= 1'b1;
      held_q          <= 1'b0;
      verdict_valid_o <= 1'b0;
    end else begin
      if (take) first_q <= in_tlast_i;
      if (take || load) held_q <= take && !only_fcs;
      verdict_valid_o <= ends;
    end
  end

  always_ff @(posedge clk_i) begin
    if (load) out_tdata_o <= held_data_q;
    if (take) begin
      crc_q          <= crc;
      head_q         <= head;
      held_data_q    <= in_tdata_i;
      held_count_q   <= runt ? count : count - 7'd4;
      held_last_q    <= in_tlast_i;
      held_drop_q    <= drop;
      verdict_data_o <= verdict;
    end
  end

  logic unused_register_bits;
  assign unused_register_bits = ^registers_data_i[47:9];

  stream_assertions #(
    .Width(Width)
  ) u_in_assertions (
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
  ) u_out_assertions (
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
