// Splits each frame into a payload that starts in lane 0, and a descriptor with the verdict.
// Contract: docs/blocks/parser.md.
module parser #(
  parameter int Width = 512
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,  // nothing but a transfer can change the state

  input  logic               frames_tvalid_i,
  output logic               frames_tready_o,
  input  logic [Width-1:0]   frames_tdata_i,
  input  logic [Width/8-1:0] frames_tkeep_i,
  input  logic               frames_tlast_i,
  input  logic               frames_tuser_i,

  output logic               payload_tvalid_o,
  input  logic               payload_tready_i,
  output logic [Width-1:0]   payload_tdata_o,
  output logic [Width/8-1:0] payload_tkeep_o,
  output logic               payload_tlast_o,
  output logic               payload_tuser_o,

  output logic               headers_valid_o,
  input  logic               headers_ready_i,
  output roce_pkg::parsed_t  headers_data_o
);

  localparam int Bytes = Width / 8;
  localparam int LaneBits = $clog2(Bytes);
  localparam logic [16:0] Beat = 17'(Bytes);

  logic payload_free, headers_free, take, flush;

  logic flushes_q;  // the next step takes nothing, and loads the end of the payload
  logic [LaneBits-1:0] flush_bytes_q;
  logic [LaneBits-1:2] word_q;

  assign frames_tready_o = payload_free && headers_free && !flushes_q;
  assign take            = frames_tready_o && frames_tvalid_i;
  assign flush           = payload_free && headers_free && flushes_q;
  assign idle_o          = !take && !flush;

  /////////////
  // Headers //
  /////////////

  logic [roce_pkg::HeadBits-1:0] head;
  logic has_vlan, roce, sound, known;
  logic [1:0] encapsulation;
  roce_pkg::extended_t extended;
  roce_pkg::length_t offset, length, packet_end, header_bytes, payload_bytes;

  frame_classifier #(
    .Width(Width)
  ) u_classifier (
    .clk_i,
    .rst_ni,
    .take_i         (take),
    .tdata_i        (frames_tdata_i),
    .tkeep_i        (frames_tkeep_i),
    .tlast_i        (frames_tlast_i),
    .offset_o       (offset),
    .length_o       (length),
    .head_o         (head),
    .has_vlan_o     (has_vlan),
    .encapsulation_o(encapsulation),
    .roce_o         (roce),
    .end_o          (packet_end)
  );

  header_checker u_checker (
    .head_i         (head),
    .length_i       (length),
    .has_vlan_i     (has_vlan),
    .encapsulation_i(encapsulation),
    .end_i          (packet_end),
    .sound_o        (sound),
    .known_o        (known),
    .extended_o     (extended),
    .header_bytes_o (header_bytes),
    .payload_bytes_o(payload_bytes)
  );

  /////////////
  // Payload //
  /////////////

  // Positions in the frame. The payload beat that this step may load starts in the beat before.
  roce_pkg::length_t claimed_end, payload_end, next_start, beat_bytes;
  logic has_payload, loads, flushes;

  assign claimed_end = header_bytes + payload_bytes;
  assign payload_end = frames_tlast_i && length < claimed_end ? length : claimed_end;
  assign next_start  = offset + 17'(header_bytes[LaneBits-1:0]);
  assign beat_bytes  = payload_end + Beat - next_start;

  assign has_payload = roce && sound && known && payload_end > header_bytes;
  assign loads       = has_payload && offset > header_bytes && payload_end + Beat > next_start;
  assign flushes     = has_payload && frames_tlast_i && payload_end > next_start;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      flushes_q <= 1'b0;
    end else if (take || flush) begin
      flushes_q <= take && flushes;
    end
  end

  always_ff @(posedge clk_i) begin
    if (take) begin
      flush_bytes_q <= beat_bytes[LaneBits-1:0];
      word_q        <= header_bytes[LaneBits-1:2];
    end
  end

  beat_aligner #(
    .Width(Width)
  ) u_aligner (
    .clk_i,
    .push_i (take || flush),
    .clear_i(1'b0),
    .data_i (frames_tdata_i),
    .word_i (flushes_q ? word_q : header_bytes[LaneBits-1:2]),
    .data_o (payload_tdata_o)
  );

  axis_output #(
    .Width(Width)
  ) u_payload (
    .clk_i,
    .rst_ni,
    .free_o  (payload_free),
    .load_i  (flush || (take && loads)),
    .last_i  (flushes_q || beat_bytes <= Beat),
    .bytes_i (flushes_q ? 17'(flush_bytes_q) : beat_bytes),
    .error_i (1'b0),
    .tvalid_o(payload_tvalid_o),
    .tready_i(payload_tready_i),
    .tkeep_o (payload_tkeep_o),
    .tlast_o (payload_tlast_o),
    .tuser_o (payload_tuser_o)
  );

  /////////////
  // Verdict //
  /////////////

  logic [2:0] status_d, status_q;
  logic has_payload_q, frame_ends;
  roce_pkg::headers_t headers;

  assign frame_ends = take && frames_tlast_i;

  always_comb begin
    if (!roce) begin
      status_d = roce_pkg::StatusNotRoce;
    end else if (frames_tuser_i) begin
      status_d = roce_pkg::StatusBadIcrc;
    end else if (!sound || length < packet_end) begin
      status_d = roce_pkg::StatusMalformed;
    end else begin
      status_d = known ? roce_pkg::StatusGood : roce_pkg::StatusUnknownOpcode;
    end
  end

  // The verdict is stored with the frame's last beat, but offered only after a flush, if any.
  always_ff @(posedge clk_i) begin
    if (frame_ends) begin
      status_q      <= status_d;
      has_payload_q <= has_payload;
    end
  end

  header_reader u_reader (
    .clk_i,
    .load_i          (frame_ends),
    .good_i          (status_d == roce_pkg::StatusGood),
    .head_i          (head),
    .has_vlan_i      (has_vlan),
    .encapsulation_i (encapsulation),
    .extended_i      (extended),
    .payload_length_i(payload_bytes[15:0]),
    .headers_o       (headers)
  );

  stream_valid u_headers (
    .clk_i,
    .rst_ni,
    .load_i (flush || (frame_ends && !flushes)),
    .free_o (headers_free),
    .valid_o(headers_valid_o),
    .ready_i(headers_ready_i)
  );

  assign headers_data_o = {status_q, has_payload_q, headers};

  stream_assertions #(
    .Width(Width)
  ) u_frames_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(frames_tvalid_i),
    .tready_i(frames_tready_o),
    .tdata_i (frames_tdata_i),
    .tkeep_i (frames_tkeep_i),
    .tlast_i (frames_tlast_i),
    .tuser_i (frames_tuser_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_payload_rules (
    .clk_i,
    .rst_ni,
    .tvalid_i(payload_tvalid_o),
    .tready_i(payload_tready_i),
    .tdata_i (payload_tdata_o),
    .tkeep_i (payload_tkeep_o),
    .tlast_i (payload_tlast_o),
    .tuser_i (payload_tuser_o)
  );

  record_assertions #(
    .Bits(roce_pkg::HeadersBits + 4)
  ) u_headers_rules (
    .clk_i,
    .rst_ni,
    .valid_i(headers_valid_o),
    .ready_i(headers_ready_i),
    .data_i (headers_data_o)
  );

endmodule
