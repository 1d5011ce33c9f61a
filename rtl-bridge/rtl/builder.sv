// Turns a descriptor and its payload into a RoCE frame without its ICRC.
// Contract: docs/blocks/builder.md.
module builder #(
  parameter int Width = 512
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,  // nothing but a transfer can change the state

  input  logic               headers_valid_i,
  output logic               headers_ready_o,
  input  roce_pkg::headers_t headers_data_i,

  input  logic               payload_tvalid_i,
  output logic               payload_tready_o,
  input  logic [Width-1:0]   payload_tdata_i,
  input  logic [Width/8-1:0] payload_tkeep_i,
  input  logic               payload_tlast_i,
  input  logic               payload_tuser_i,

  output logic               frames_tvalid_o,
  input  logic               frames_tready_i,
  output logic [Width-1:0]   frames_tdata_o,
  output logic [Width/8-1:0] frames_tkeep_o,
  output logic               frames_tlast_o,
  output logic               frames_tuser_o
);

  localparam int Bytes = Width / 8;
  localparam int LaneBits = $clog2(Bytes);
  localparam logic [16:0] Beat = 17'(Bytes);

  typedef enum logic [1:0] {
    StFirst,  // the next step takes a descriptor
    StRest,   // it loads a later beat of the frame
    StDrop    // it drops a beat of a payload that is too long
  } state_e;

  state_e state_d, state_q;

  // What is left of the frame before this step: from the descriptor, or from the registers.
  roce_pkg::length_t header_left, header_left_q;  // stays below a beat once the payload starts
  roce_pkg::length_t payload_left, payload_left_q;
  roce_pkg::length_t frame_left, frame_left_q;
  logic open, open_d, open_q;  // the payload's last beat is still to come
  logic bad, bad_d, bad_q;

  roce_pkg::length_t header_bytes, payload_bytes, offered_bytes;
  logic first, free, wants_payload, step, take, load, last;

  assign first         = state_q == StFirst;
  assign payload_bytes = {1'b0, headers_data_i.payload_length};
  assign offered_bytes = 17'($countones(payload_tkeep_i));

  assign header_left  = first ? header_bytes : header_left_q;
  assign payload_left = first ? payload_bytes : payload_left_q;
  assign frame_left   = first ? header_bytes + ((payload_bytes + 17'd3) & ~17'd3) : frame_left_q;
  assign open         = first ? payload_bytes != '0 : open_q;
  assign bad          = !first && bad_q;

  assign wants_payload = state_q == StDrop || (open && header_left < Beat && payload_left != '0);
  assign step = free && (!first || headers_valid_i) && (!wants_payload || payload_tvalid_i);
  assign take = step && wants_payload;
  assign load = step && state_q != StDrop;
  assign last = frame_left <= Beat;

  assign headers_ready_o  = step && first;
  assign payload_tready_o = take;
  assign idle_o           = !step;

  always_comb begin
    open_d = open && !(take && payload_tlast_i);
    bad_d  = bad;
    if (take) begin
      bad_d = bad || (payload_tlast_i ? offered_bytes != payload_left || payload_tuser_i
                                      : payload_left <= Beat);
    end
    if (load && !last) begin
      state_d = StRest;
    end else begin
      state_d = open_d ? StDrop : StFirst;
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= StFirst;
    end else if (step) begin
      state_q <= state_d;
    end
  end

  always_ff @(posedge clk_i) begin
    if (step) begin
      header_left_q  <= header_left < Beat ? header_left : header_left - Beat;
      payload_left_q <= !take ? payload_left : payload_left < Beat ? '0 : payload_left - Beat;
      frame_left_q   <= frame_left - Beat;
      open_q         <= open_d;
      bad_q          <= bad_d;
    end
  end

  // Headers and payload are each zero outside their own bytes, which also makes the pad.
  localparam logic [Width-1:0] AllBits = '1;
  logic [Width-1:0] header_data, wanted_data, payload_data;
  logic [LaneBits:0] wanted_bytes;

  assign wanted_bytes = offered_bytes < payload_left ? offered_bytes[LaneBits:0]
                                                     : payload_left[LaneBits:0];

  always_comb begin
    if (!take) begin
      wanted_data = '0;
    end else if (wanted_bytes[LaneBits]) begin
      wanted_data = payload_tdata_i;
    end else begin
      wanted_data = payload_tdata_i & ~(AllBits << {wanted_bytes[LaneBits-1:0], 3'd0});
    end
  end

  header_writer #(
    .Width(Width)
  ) u_headers (
    .clk_i,
    .headers_i(headers_data_i),
    .bytes_o  (header_bytes),
    .load_i   (headers_ready_o),
    .next_i   (load),
    .data_o   (header_data)
  );

  beat_aligner #(
    .Width(Width)
  ) u_aligner (
    .clk_i,
    .push_i (load),
    .clear_i(first),
    .data_i (wanted_data),
    .word_i (~header_left[LaneBits-1:2]),
    .data_o (payload_data)
  );

  assign frames_tdata_o = header_data | payload_data;

  axis_output #(
    .Width(Width)
  ) u_output (
    .clk_i,
    .rst_ni,
    .free_o  (free),
    .load_i  (load),
    .last_i  (last),
    .bytes_i (frame_left),
    .error_i (bad_d),
    .tvalid_o(frames_tvalid_o),
    .tready_i(frames_tready_i),
    .tkeep_o (frames_tkeep_o),
    .tlast_o (frames_tlast_o),
    .tuser_o (frames_tuser_o)
  );

  record_assertions #(
    .Bits(roce_pkg::HeadersBits)
  ) u_headers_rules (
    .clk_i,
    .rst_ni,
    .valid_i(headers_valid_i),
    .ready_i(headers_ready_o),
    .data_i (headers_data_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_payload_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(payload_tvalid_i),
    .tready_i(payload_tready_o),
    .tdata_i (payload_tdata_i),
    .tkeep_i (payload_tkeep_i),
    .tlast_i (payload_tlast_i),
    .tuser_i (payload_tuser_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_frames_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(frames_tvalid_o),
    .tready_i(frames_tready_i),
    .tdata_i (frames_tdata_o),
    .tkeep_i (frames_tkeep_o),
    .tlast_i (frames_tlast_o),
    .tuser_i (frames_tuser_o)
  );

endmodule
