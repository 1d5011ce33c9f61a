// Pads frames and appends the FCS, and puts pause frames between them on request.
// Contract: docs/blocks/mac.md.
module mac_tx #(
  parameter int Width = 512
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  input  logic [63:0]        now_i,
  output logic               idle_o,
  output logic [63:0]        wake_o,

  input  logic               registers_valid_i,
  input  logic [55:0]        registers_data_i,
  input  logic [7:0]         pause_request_data_i,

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

  localparam logic [6:0] Bytes = 7'(Width / 8);
  localparam logic [6:0] Shortest = 7'd60;
  localparam logic [Width-1:0] AllBits = '1;

  logic [6:0] missing_q;  // to the shortest frame
  logic tail_q;           // the next beat is padding, or of a pause frame
  logic spills_q;         // the next beat has only the rest of the FCS
  logic [511:0] filler_q;  // what is left of a pause frame, and otherwise zeros

  logic [Width-1:0] data_q;
  logic [6:0] body_q;  // the bytes before the FCS
  logic [31:0] crc_q;
  logic closes_q, spilled_q, error_q;

  logic free, open, first, due, send, take, step, spill;
  logic ended, closes, overflows, error;
  logic [6:0] count, body;
  logic [Width-1:0] data;
  logic [271:0] pause_frame;
  logic [31:0] crc;

  assign open        = free && !tail_q && !spills_q;
  assign first       = missing_q == Shortest;
  assign send        = open && first && due;
  assign in_tready_o = open && !send;
  assign take        = in_tready_o && in_tvalid_i;
  assign step        = take || (free && tail_q);
  assign spill       = free && spills_q;
  assign idle_o      = !step && !spill && !send;

  assign count     = tail_q ? 7'd0 : 7'($countones(in_tkeep_i));
  assign data      = tail_q ? filler_q[Width-1:0] : in_tdata_i & ~(AllBits << {count, 3'd0});
  assign error     = take ? in_tuser_i : error_q;
  assign ended     = tail_q || in_tlast_i;
  assign closes    = ended && missing_q <= Bytes;
  assign body      = !closes ? Bytes : count > missing_q ? count : missing_q;
  assign overflows = closes && body + 7'd4 > Bytes;

  mac_announcer u_announcer (
    .clk_i,
    .rst_ni,
    .now_i,
    .wake_o,
    .write_i    (registers_valid_i),
    .address_i  (registers_data_i[55:48]),
    .data_i     (registers_data_i[47:0]),
    .wanted_i   (pause_request_data_i),
    .link_down_i(1'b0),
    .due_o      (due),
    .frame_o    (pause_frame),
    .send_i     (send)
  );

  mac_crc #(
    .Width(Width)
  ) u_crc (
    .enable_i(step),
    .crc_i   (first ? 32'hFFFF_FFFF : crc_q),
    .data_i  (data),
    .count_i (body),
    .crc_o   (crc)
  );

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (free),
    .load_i  (step || spill),
    .last_i  (spills_q || (closes && !overflows)),
    .bytes_i ({10'd0, (spills_q ? body_q - Bytes : body) + 7'd4}),
    .error_i (error),
    .tvalid_o(out_tvalid_o),
    .tready_i(out_tready_i),
    .tkeep_o (out_tkeep_o),
    .tlast_o (out_tlast_o),
    .tuser_o (out_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      missing_q <= Shortest;
      tail_q    <= 1'b0;
      spills_q  <= 1'b0;
      filler_q  <= '0;
    end else if (send) begin
      tail_q   <= 1'b1;
      filler_q <= 512'(pause_frame);
    end else if (step) begin
      missing_q <= closes ? Shortest : missing_q > Bytes ? missing_q - Bytes : 7'd0;
      tail_q    <= ended && !closes;
      spills_q  <= overflows;
      filler_q  <= filler_q >> Width;
    end else if (spill) begin
      spills_q <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (free) spilled_q <= spills_q;
    error_q <= error && !send;
    if (step) begin
      data_q   <= data;
      body_q   <= body;
      crc_q    <= crc;
      closes_q <= closes;
    end
  end

  // The FCS joins the data behind the registers, which keeps the XOR matrix off this path.
  logic [31:0] fcs;

  assign fcs = ~crc_q ^ {{8{error_q}}, 24'd0};

  always_comb begin
    if (spilled_q) begin
      out_tdata_o = Width'(fcs) >> {Bytes - body_q, 3'd0};
    end else if (closes_q) begin
      out_tdata_o = data_q | Width'(fcs) << {body_q, 3'd0};
    end else begin
      out_tdata_o = data_q;
    end
  end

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
