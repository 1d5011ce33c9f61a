// The pauses that the peer has asked for, each with the cycle in which it ends.
module mac_pause_timers #(
  parameter int WordBytes = 32
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  logic [63:0]  now_i,
  output logic         idle_o,
  output logic [63:0]  wake_o,

  input  logic         write_i,
  input  logic [8:0]   obey_i,  // PAUSE frames, and PFC frames for each priority
  input  logic         link_down_i,

  input  logic         request_i,
  input  logic         link_level_i,
  input  logic [143:0] arguments_i,  // the bytes after the opcode

  output logic [7:0]   paused_o
);

  localparam int QuantumShift = 6 - $clog2(WordBytes);

  logic [8:0] obey_q;
  logic [7:0] obeyed, paused;
  logic [511:0] ends;

  assign obeyed = !request_i ? '0 : link_level_i ? {8{obey_q[8]}} : arguments_i[15:8] & obey_q[7:0];

  for (genvar i = 0; i < 8; i++) begin : gen_timer
    logic [15:0] swapped;
    logic [63:0] end_q;

    assign swapped        = link_level_i ? arguments_i[15:0] : arguments_i[16*i+16+:16];
    assign paused[i]      = !link_down_i &&
                            (obeyed[i] ? swapped != '0 : paused_o[i] && now_i < end_q);
    assign ends[64*i+:64] = end_q;

    always_ff @(posedge clk_i) begin
      if (obeyed[i]) end_q <= now_i + (64'({swapped[7:0], swapped[15:8]}) << QuantumShift);
    end
  end

  always_comb begin
    wake_o = mac_pkg::Never;
    for (int i = 0; i < 8; i++) begin
      wake_o = paused_o[i] && ends[64*i+:64] < wake_o ? ends[64*i+:64] : wake_o;
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      obey_q   <= '1;
      paused_o <= '0;
      idle_o   <= 1'b1;
    end else begin
      if (write_i) obey_q <= obey_i;
      paused_o <= paused;
      idle_o   <= paused == paused_o;
    end
  end

endmodule
