// The DMA engine: channels of requests in, TLPs out, completions back. docs/blocks/dma.md has the
// contract and the fields of each record.
module dma #(
  parameter int Width    = 512,
  parameter int Channels = 4,    // a power of two; channel 0 goes before the others
  parameter int Depth    = 4,    // requests in each channel, a power of two
  parameter int Tags     = 8,
  parameter int Latency  = 3     // cycles from a read's last beat until the core has its data
) (
  input  logic clk_i,
  input  logic rst_ni,
  output logic idle_o,

  input  dma_pkg::settings_t settings_data_i,

  input  logic         request_valid_i,
  output logic         request_ready_o,
  input  logic [125:0] request_data_i,

  output logic        slot_valid_o,
  output logic [7:0]  slot_data_o,
  output logic        write_status_valid_o,
  output logic [16:0] write_status_data_o,
  output logic        read_status_valid_o,
  output logic [16:0] read_status_data_o,

  output logic               fetch_valid_o,
  output logic [49:0]        fetch_data_o,
  input  logic               write_data_tvalid_i,
  output logic               write_data_tready_o,
  input  logic [Width-1:0]   write_data_tdata_i,
  input  logic [Width/8-1:0] write_data_tkeep_i,
  input  logic               write_data_tlast_i,
  input  logic               write_data_tuser_i,

  output logic               place_valid_o,
  output logic [49:0]        place_data_o,
  output logic               read_data_tvalid_o,
  input  logic               read_data_tready_i,
  output logic [Width-1:0]   read_data_tdata_o,
  output logic [Width/8-1:0] read_data_tkeep_o,
  output logic               read_data_tlast_o,
  output logic               read_data_tuser_o,

  output logic               tx_header_valid_o,
  input  logic               tx_header_ready_i,
  output logic [127:0]       tx_header_data_o,
  output logic               tx_payload_tvalid_o,
  input  logic               tx_payload_tready_i,
  output logic [Width-1:0]   tx_payload_tdata_o,
  output logic [Width/8-1:0] tx_payload_tkeep_o,
  output logic               tx_payload_tlast_o,
  output logic               tx_payload_tuser_o,

  input  logic               rx_header_valid_i,
  output logic               rx_header_ready_o,
  input  logic [95:0]        rx_header_data_i,
  input  logic               rx_payload_tvalid_i,
  output logic               rx_payload_tready_o,
  input  logic [Width-1:0]   rx_payload_tdata_i,
  input  logic [Width/8-1:0] rx_payload_tkeep_i,
  input  logic               rx_payload_tlast_i,
  input  logic               rx_payload_tuser_i,

  input  logic              returned_valid_i,
  input  dma_pkg::credits_t returned_data_i
);

  localparam int ChannelBits = $clog2(Channels);
  localparam int TurnBits = 171;
  localparam int BeatWordBits = $clog2(Width / 32);

  dma_pkg::settings_t settings_q;
  dma_pkg::credits_t used_q, spent, back;
  logic [10:0] beats_left_q;  // of the TLP on the datapath
  logic [ChannelBits-1:0] served_q;

  // ---- Channels

  logic [ChannelBits-1:0] target, chosen, release_channel;
  logic [Channels-1:0] full, wants;
  (* mem2reg *) logic [TurnBits-1:0] turns[Channels];
  logic choose, release_read;
  logic [6:0] release_lines;
  logic [9:0] used_tags;
  logic [16:0] used_lines;

  assign target = request_data_i[118+:ChannelBits];
  assign request_ready_o = !full[target];

  for (genvar i = 0; i < Channels; i++) begin : gen_channels
    logic [TurnBits-1:0] offer;
    assign turns[i] = offer;

    dma_channel #(
      .Depth(Depth)
    ) u_channel (
      .clk_i,
      .rst_ni,
      .settings_i     (settings_q),
      .used_i         (used_q),
      .used_tags_i    (used_tags),
      .used_lines_i   (used_lines),
      .push_i         (request_valid_i && request_ready_o && target == i),
      .job_i          (request_data_i[117:0]),
      .full_o         (full[i]),
      .wants_o        (wants[i]),
      .turn_o         (offer),
      .granted_i      (choose && chosen == i),
      .release_i      (release_read && release_channel == i),
      .release_lines_i(release_lines)
    );
  end

  // ---- The turn

  dma_pkg::turn_t turn;
  logic [Channels-1:0] later, candidates;
  logic headers_full, payloads_full, reads, sends, fetches, long_header;
  logic [10:0] payload_words;
  logic [15:0] data_credits;
  logic [127:0] header;
  logic [9:0] tag;

  assign later = wants >> served_q >> 1 << 1 << served_q;
  assign candidates = wants[0] || later == '0 ? wants : later;
  always_comb begin
    chosen = '0;
    for (int i = Channels - 1; i >= 0; i--) begin
      if (candidates[i]) chosen = i[ChannelBits-1:0];
    end
  end

  assign choose = wants != '0 && beats_left_q == '0 && !headers_full && !payloads_full &&
      used_q.transmit_buffer < settings_q.transmit_buffer;
  assign turn = turns[chosen];
  assign reads = choose && turn.kind == dma_pkg::KindRead;
  assign sends = choose && turn.kind != dma_pkg::KindFence;
  assign payload_words = reads ? '0 : turn.words;
  assign fetches = choose && payload_words != '0;
  assign data_credits = (16'(turn.words) + 16'd3) >> 2;

  assign fetch_valid_o = fetches;
  assign fetch_data_o = {turn.id, turn.offset, turn.bytes, 1'b0};
  assign slot_valid_o = choose && turn.last;
  assign slot_data_o = 8'(chosen);
  assign write_status_valid_o = slot_valid_o && !reads;
  assign write_status_data_o = {turn.id, turn.refused};

  always_comb begin
    spent = '0;
    if (sends) begin
      spent.transmit_buffer = (24'(payload_words) + (long_header ? 24'd4 : 24'd3)) << 2;
      if (reads) begin
        spent.non_posted_headers = 16'd1;
      end else if (turn.kind == dma_pkg::KindWrite) begin
        spent.posted_headers = 16'd1;
        spent.posted_data    = data_credits;
      end else begin
        spent.completion_headers = 16'd1;
        spent.completion_data    = data_credits;
      end
    end
  end
  assign back = returned_valid_i ? returned_data_i : '0;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      settings_q   <= '0;
      used_q       <= '0;
      beats_left_q <= '0;
      served_q     <= '0;
    end else begin
      settings_q <= settings_data_i;
      if (sends || returned_valid_i) begin
        used_q <= {
          used_q.posted_headers + spent.posted_headers - back.posted_headers,
          used_q.posted_data + spent.posted_data - back.posted_data,
          used_q.non_posted_headers + spent.non_posted_headers - back.non_posted_headers,
          used_q.completion_headers + spent.completion_headers - back.completion_headers,
          used_q.completion_data + spent.completion_data - back.completion_data,
          used_q.transmit_buffer + spent.transmit_buffer - back.transmit_buffer
        };
      end
      if (fetches) begin
        beats_left_q <= (payload_words - 11'd1) >> BeatWordBits;
      end else if (beats_left_q != '0) begin
        beats_left_q <= beats_left_q - 11'd1;
      end
      if (choose && chosen != '0) served_q <= chosen;
    end
  end

  // ---- To the link

  logic packing, packed_one;
  logic [14:0] payload;

  dma_header u_header (
    .kind_i    (turn.kind),
    .function_i(turn.func),
    .address_i (turn.address),
    .bytes_i   (turn.bytes[1:0]),
    .words_i   (turn.words),
    .tag_i     (tag),
    .header_o  (header),
    .long_o    (long_header)
  );

  dma_fifo #(
    .Bits(128)
  ) u_headers (
    .clk_i,
    .rst_ni,
    .push_i (sends),
    .data_i (header),
    .full_o (headers_full),
    .valid_o(tx_header_valid_o),
    .data_o (tx_header_data_o),
    .pop_i  (tx_header_valid_o && tx_header_ready_i)
  );

  dma_fifo #(
    .Bits(15)
  ) u_payloads (
    .clk_i,
    .rst_ni,
    .push_i (fetches),
    .data_i ({turn.kind == dma_pkg::KindWrite ? turn.address[1:0] : 2'b0, turn.bytes}),
    .full_o (payloads_full),
    .valid_o(packing),
    .data_o (payload),
    .pop_i  (packed_one)
  );

  dma_packer #(
    .Width(Width)
  ) u_packer (
    .clk_i,
    .rst_ni,
    .valid_i     (packing),
    .lead_i      (payload[14:13]),
    .bytes_i     (payload[12:0]),
    .done_o      (packed_one),
    .in_tvalid_i (write_data_tvalid_i),
    .in_tready_o (write_data_tready_o),
    .in_tdata_i  (write_data_tdata_i),
    .out_tvalid_o(tx_payload_tvalid_o),
    .out_tready_i(tx_payload_tready_i),
    .out_tdata_o (tx_payload_tdata_o),
    .out_tkeep_o (tx_payload_tkeep_o),
    .out_tlast_o (tx_payload_tlast_o),
    .out_tuser_o (tx_payload_tuser_o)
  );

  // ---- From the link

  logic receiving;

  // There is an id for every request that can be queued or in flight.
  dma_reads #(
    .Width   (Width),
    .Channels(Channels),
    .Tags    (Tags),
    .Latency (Latency),
    .Ids     (1 << $clog2(Channels * Depth + Tags))
  ) u_reads (
    .clk_i,
    .rst_ni,
    .ten_bit_tags_i   (settings_q.ten_bit_tags),
    .start_i          (reads),
    .channel_i        (chosen),
    .id_i             (turn.id),
    .length_i         (turn.length),
    .offset_i         (turn.offset),
    .bytes_i          (turn.bytes),
    .lines_i          (turn.lines),
    .tag_o            (tag),
    .used_tags_o      (used_tags),
    .used_lines_o     (used_lines),
    .release_o        (release_read),
    .release_channel_o(release_channel),
    .release_lines_o  (release_lines),
    .busy_o           (receiving),
    .header_valid_i   (rx_header_valid_i),
    .header_ready_o   (rx_header_ready_o),
    .header_data_i    (rx_header_data_i),
    .payload_tvalid_i (rx_payload_tvalid_i),
    .payload_tready_o (rx_payload_tready_o),
    .payload_tdata_i  (rx_payload_tdata_i),
    .payload_tlast_i  (rx_payload_tlast_i),
    .place_valid_o,
    .place_data_o,
    .status_valid_o   (read_status_valid_o),
    .status_data_o    (read_status_data_o),
    .data_tvalid_o    (read_data_tvalid_o),
    .data_tready_i    (read_data_tready_i),
    .data_tdata_o     (read_data_tdata_o),
    .data_tkeep_o     (read_data_tkeep_o),
    .data_tlast_o     (read_data_tlast_o),
    .data_tuser_o     (read_data_tuser_o)
  );

  // A payload is being packed for as long as its beats are counted.
  assign idle_o = !(choose || tx_header_valid_o || packing || tx_payload_tvalid_o || receiving);

  // ---- Assertions

  record_assertions #(
    .Bits(126)
  ) u_request_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(request_valid_i),
    .ready_i(request_ready_o),
    .data_i (request_data_i)
  );

  record_assertions #(
    .Bits(128)
  ) u_tx_header_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(tx_header_valid_o),
    .ready_i(tx_header_ready_i),
    .data_i (tx_header_data_o)
  );

  record_assertions #(
    .Bits(96)
  ) u_rx_header_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(rx_header_valid_i),
    .ready_i(rx_header_ready_o),
    .data_i (rx_header_data_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_write_data_assertions (
    .clk_i,
    .rst_ni,
    .tvalid_i(write_data_tvalid_i),
    .tready_i(write_data_tready_o),
    .tdata_i (write_data_tdata_i),
    .tkeep_i (write_data_tkeep_i),
    .tlast_i (write_data_tlast_i),
    .tuser_i (write_data_tuser_i)
  );

  stream_assertions #(
    .Width(Width)
  ) u_read_data_assertions (
    .clk_i,
    .rst_ni,
    .tvalid_i(read_data_tvalid_o),
    .tready_i(read_data_tready_i),
    .tdata_i (read_data_tdata_o),
    .tkeep_i (read_data_tkeep_o),
    .tlast_i (read_data_tlast_o),
    .tuser_i (read_data_tuser_o)
  );

  stream_assertions #(
    .Width(Width)
  ) u_tx_payload_assertions (
    .clk_i,
    .rst_ni,
    .tvalid_i(tx_payload_tvalid_o),
    .tready_i(tx_payload_tready_i),
    .tdata_i (tx_payload_tdata_o),
    .tkeep_i (tx_payload_tkeep_o),
    .tlast_i (tx_payload_tlast_o),
    .tuser_i (tx_payload_tuser_o)
  );

  stream_assertions #(
    .Width(Width)
  ) u_rx_payload_assertions (
    .clk_i,
    .rst_ni,
    .tvalid_i(rx_payload_tvalid_i),
    .tready_i(rx_payload_tready_o),
    .tdata_i (rx_payload_tdata_i),
    .tkeep_i (rx_payload_tkeep_i),
    .tlast_i (rx_payload_tlast_i),
    .tuser_i (rx_payload_tuser_i)
  );

endmodule
