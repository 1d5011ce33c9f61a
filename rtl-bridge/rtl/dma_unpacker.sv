// Takes the bytes that were asked for out of a completion's payload. It holds one beat back, since
// each beat that it puts out ends with up to three bytes of the next.
module dma_unpacker #(
  parameter int Width    = 512,
  parameter int NoteBits = 1
) (
  input  logic clk_i,
  input  logic rst_ni,

  input  logic                valid_i,
  input  logic [1:0]          lead_i,
  input  logic [12:0]         bytes_i,  // 0: it has no payload
  input  logic [NoteBits-1:0] note_i,
  output logic                taken_o,

  // The completion is through, with the note that came with it.
  output logic                through_o,
  output logic [NoteBits-1:0] note_o,
  output logic                busy_o,

  input  logic             in_tvalid_i,
  output logic             in_tready_o,
  input  logic [Width-1:0] in_tdata_i,
  input  logic             in_tlast_i,

  output logic               out_tvalid_o,
  input  logic               out_tready_i,
  output logic [Width-1:0]   out_tdata_o,
  output logic [Width/8-1:0] out_tkeep_o,
  output logic               out_tlast_o,
  output logic               out_tuser_o
);

  localparam logic [12:0] BeatBytes = 13'(Width / 8);

  logic held_q, held_last_q;
  logic [Width-1:0] held_data_q, data_q;
  logic [1:0] lead_q;
  logic [12:0] left_q;
  logic [NoteBits-1:0] note_q;
  logic free, empty, take, retire, load, last;

  assign empty       = bytes_i == '0;
  assign in_tready_o = valid_i && free && !empty;
  assign take        = valid_i && free && (empty || in_tvalid_i);
  assign taken_o     = take && (empty || in_tlast_i);
  assign through_o   = held_q && held_last_q && free;
  assign retire      = through_o || held_q && take;
  assign load        = retire && left_q != '0;
  assign last        = left_q <= BeatBytes;
  assign note_o      = note_q;
  assign busy_o      = held_q || out_tvalid_o;
  assign out_tdata_o = data_q;

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (free),
    .load_i  (load),
    .last_i  (last),
    .bytes_i (17'(left_q)),
    .error_i (1'b0),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (out_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      held_q <= 1'b0;
    end else begin
      held_q <= take || held_q && !retire;
    end
  end

  always_ff @(posedge clk_i) begin
    if (load) begin
      data_q <= Width'({in_tdata_i[23:0], held_data_q} >> {lead_q, 3'b0});
      left_q <= last ? '0 : left_q - BeatBytes;
    end
    if (take) begin
      held_data_q <= in_tdata_i;
      held_last_q <= taken_o;
      if (!held_q || held_last_q) begin
        lead_q <= lead_i;
        left_q <= bytes_i;
        note_q <= note_i;
      end
    end
  end

endmodule
