// Makes a TLP's payload of fetched bytes: moves them to their place in the first word, and fills
// the first and the last word with zeros.
module dma_packer #(
  parameter int Width = 512
) (
  input  logic clk_i,
  input  logic rst_ni,

  input  logic        valid_i,
  input  logic [1:0]  lead_i,
  input  logic [12:0] bytes_i,
  output logic        done_o,

  input  logic             in_tvalid_i,
  output logic             in_tready_o,
  input  logic [Width-1:0] in_tdata_i,

  output logic               out_tvalid_o,
  input  logic               out_tready_i,
  output logic [Width-1:0]   out_tdata_o,
  output logic [Width/8-1:0] out_tkeep_o,
  output logic               out_tlast_o,
  output logic               out_tuser_o
);

  localparam logic [12:0] BeatBytes = 13'(Width / 8);
  localparam logic [Width-1:0] AllBits = '1;

  logic [12:0] sent_q, left;
  logic [23:0] carry_q;  // the last three bytes of the beat before
  logic [Width-1:0] data_q;
  logic free, needs_input, last, load;

  assign left        = bytes_i + 13'(lead_i) - sent_q;
  assign last        = left <= BeatBytes;
  assign needs_input = sent_q < bytes_i;
  assign in_tready_o = valid_i && free && needs_input;
  assign load        = valid_i && free && (in_tvalid_i || !needs_input);
  assign done_o      = load && last;
  assign out_tdata_o = data_q;

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (free),
    .load_i  (load),
    .last_i  (last),
    .bytes_i ((17'(left) + 17'd3) & ~17'd3),
    .error_i (1'b0),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (out_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      sent_q  <= '0;
      carry_q <= '0;
    end else if (load) begin
      sent_q  <= last ? '0 : sent_q + BeatBytes;
      carry_q <= last ? '0 : in_tdata_i[Width-1-:24];
    end
  end

  always_ff @(posedge clk_i) begin
    if (load) begin
      data_q <= Width'({in_tdata_i, carry_q} >> {~lead_i, 3'b0}) & ~(AllBits << {left, 3'b0});
    end
  end

endmodule
