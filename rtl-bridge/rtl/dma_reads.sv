// The DMA engine's reads in flight: it gives out tags, finds the place of each completion's bytes
// in their job, and tells when a job has all of them.
module dma_reads #(
  parameter int Width    = 512,
  parameter int Channels = 4,
  parameter int Tags     = 8,
  parameter int Ids      = 32,
  parameter int Latency  = 3
) (
  input  logic clk_i,
  input  logic rst_ni,

  input  logic ten_bit_tags_i,

  input  logic                        start_i,
  input  logic [$clog2(Channels)-1:0] channel_i,
  input  logic [15:0]                 id_i,
  input  logic [19:0]                 length_i,
  input  logic [19:0]                 offset_i,
  input  logic [12:0]                 bytes_i,
  input  logic [6:0]                  lines_i,
  output logic [9:0]                  tag_o,

  output logic [9:0]                  used_tags_o,
  output logic [16:0]                 used_lines_o,
  output logic                        release_o,
  output logic [$clog2(Channels)-1:0] release_channel_o,
  output logic [6:0]                  release_lines_o,
  output logic                        busy_o,

  input  logic        header_valid_i,
  output logic        header_ready_o,
  // The root complex is trusted with the IDs and the attributes.
  /* verilator lint_off UNUSEDSIGNAL */
  input  logic [95:0] header_data_i,
  /* verilator lint_on UNUSEDSIGNAL */

  input  logic             payload_tvalid_i,
  output logic             payload_tready_o,
  input  logic [Width-1:0] payload_tdata_i,
  input  logic             payload_tlast_i,

  output logic        place_valid_o,
  output logic [49:0] place_data_o,
  output logic        status_valid_o,
  output logic [16:0] status_data_o,

  output logic               data_tvalid_o,
  input  logic               data_tready_i,
  output logic [Width-1:0]   data_tdata_o,
  output logic [Width/8-1:0] data_tkeep_o,
  output logic               data_tlast_o,
  output logic               data_tuser_o
);

  localparam int IndexBits = Tags > 1 ? $clog2(Tags) : 1;
  localparam int Indices = 1 << IndexBits;
  localparam int IdBits = $clog2(Ids);
  localparam int NoteBits = IndexBits + 19;
  // The top two bits of a 10-bit tag are never both zero.
  localparam logic [9:0] FirstTenBitTag = 10'd256;

  // By tag: the job and where in it the read ends; the channel and the lines that it holds.
  logic [35:0] targets_q[Indices];
  logic [$clog2(Channels)+6:0] holdings_q[Indices];
  // By job: whether a read has failed, and the bytes still to come.
  logic [20:0] jobs_q[Ids];

  // Tags that have come back are a stack. With that empty, all below used_tags_q are in flight.
  logic [IndexBits-1:0] stack_q[Indices];
  logic [IndexBits:0] stacked_q, stacked;
  logic [IndexBits-1:0] fresh;
  logic [9:0] used_tags_q;
  logic [16:0] used_lines_q;

  assign stacked = stacked_q - (IndexBits + 1)'(start_i && stacked_q != '0);
  assign fresh = stacked_q == '0 ? used_tags_q[IndexBits-1:0] : stack_q[stacked[IndexBits-1:0]];
  assign tag_o = 10'(fresh) + (ten_bit_tags_i ? FirstTenBitTag : '0);
  assign used_tags_o = used_tags_q;
  assign used_lines_o = used_lines_q;

  // The header on offer.
  logic land, failed, job_failed;
  logic [9:0] tag;
  logic [IndexBits-1:0] index;
  logic [12:0] byte_count, carried, bytes;
  logic [15:0] id;
  logic [19:0] read_end, job_left;

  assign tag = {header_data_i[87], header_data_i[83], header_data_i[15:8]};
  assign index = IndexBits'(tag < FirstTenBitTag ? tag : tag - FirstTenBitTag);
  assign failed = header_data_i[47:45] != '0;
  assign byte_count = {header_data_i[43:32] == '0, header_data_i[43:32]};
  assign carried = {header_data_i[73:64] == '0, header_data_i[73:64], 2'b0} -
      13'(header_data_i[1:0]);
  assign bytes = failed || byte_count < carried ? byte_count : carried;
  assign {id, read_end} = targets_q[index];
  assign job_failed = jobs_q[id[IdBits-1:0]][20] || failed;
  assign job_left = jobs_q[id[IdBits-1:0]][19:0] - 20'(bytes);

  // The completion whose payload is coming in, and the one that is just through.
  logic current_q, place_q, status_q, taken, through, unpacking, ends_read, ends_job, ending;
  logic [1:0] lead_q;
  logic [12:0] payload_q;
  logic [49:0] place_data_q;
  logic [16:0] status_data_q, status;
  logic [NoteBits-1:0] note_q, note;
  logic [IndexBits-1:0] last_read, ended;
  logic [Latency:0] ending_q;

  assign header_ready_o = !current_q || taken;
  assign land = header_valid_i && header_ready_o;
  assign {ends_read, last_read, ends_job, status} = note;
  assign release_o = ending_q[Latency];
  assign {release_channel_o, release_lines_o} = holdings_q[ended];

  assign place_valid_o = place_q;
  assign place_data_o = place_data_q;
  assign status_valid_o = status_q;
  assign status_data_o = status_data_q;
  assign busy_o = current_q || unpacking || ending;

  // A read keeps its tag and its lines while its data is in the pipeline behind this module.
  /* verilator lint_off PINCONNECTEMPTY */
  dma_fifo #(
    .Bits (IndexBits),
    .Depth(1 << $clog2(Latency + 1))
  ) u_ending (
    .clk_i,
    .rst_ni,
    .push_i (through && ends_read),
    .data_i (last_read),
    .full_o (),
    .valid_o(ending),
    .data_o (ended),
    .pop_i  (release_o)
  );
  /* verilator lint_on PINCONNECTEMPTY */

  dma_unpacker #(
    .Width   (Width),
    .NoteBits(NoteBits)
  ) u_unpacker (
    .clk_i,
    .rst_ni,
    .valid_i     (current_q),
    .lead_i      (lead_q),
    .bytes_i     (payload_q),
    .note_i      (note_q),
    .taken_o     (taken),
    .through_o   (through),
    .note_o      (note),
    .busy_o      (unpacking),
    .in_tvalid_i (payload_tvalid_i),
    .in_tready_o (payload_tready_o),
    .in_tdata_i  (payload_tdata_i),
    .in_tlast_i  (payload_tlast_i),
    .out_tvalid_o(data_tvalid_o),
    .out_tready_i(data_tready_i),
    .out_tdata_o (data_tdata_o),
    .out_tkeep_o (data_tkeep_o),
    .out_tlast_o (data_tlast_o),
    .out_tuser_o (data_tuser_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      stacked_q    <= '0;
      used_tags_q  <= '0;
      used_lines_q <= '0;
      current_q    <= 1'b0;
      place_q      <= 1'b0;
      status_q     <= 1'b0;
      ending_q     <= '0;
    end else begin
      stacked_q <= stacked + (IndexBits + 1)'(release_o);
      used_tags_q <= used_tags_q + 10'(start_i) - 10'(release_o);
      used_lines_q <= used_lines_q + (start_i ? 17'(lines_i) : '0) -
          (release_o ? 17'(release_lines_o) : '0);
      if (header_ready_o) current_q <= header_valid_i;
      place_q  <= land;
      status_q <= through && ends_job;
      ending_q <= {ending_q[Latency-1:0], through && ends_read};
    end
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      targets_q[fresh]  <= {id_i, offset_i + 20'(bytes_i)};
      holdings_q[fresh] <= {channel_i, lines_i};
      if (offset_i == '0) jobs_q[id_i[IdBits-1:0]] <= {1'b0, length_i};
    end
    if (land) begin
      jobs_q[id[IdBits-1:0]] <= {job_failed, job_left};
      lead_q <= header_data_i[1:0];
      payload_q <= failed ? '0 : bytes;
      note_q <= {bytes == byte_count, index, job_left == '0, id, job_failed};
      place_data_q <= {id, read_end - 20'(byte_count), bytes, failed};
    end
    if (release_o) stack_q[stacked[IndexBits-1:0]] <= ended;
    status_data_q <= status;
  end

endmodule
