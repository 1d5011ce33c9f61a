// One queue of the DMA engine. It cuts its first job's next TLP, and asks for a turn once that TLP
// has its credits and, for a read, a tag and room in the completion buffer.
module dma_channel #(
  parameter int Depth = 4
) (
  input  logic clk_i,
  input  logic rst_ni,

  // Toggles of these buses are counted once, in the top module, and not again for every channel.
  /* verilator coverage_off */
  // The transmit buffer and the form of tags are not a channel's concern.
  /* verilator lint_off UNUSEDSIGNAL */
  input  dma_pkg::settings_t settings_i,
  input  dma_pkg::credits_t  used_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic [9:0]         used_tags_i,
  input  logic [16:0]        used_lines_i,

  input  logic          push_i,
  input  dma_pkg::job_t job_i,
  output logic          full_o,

  output logic           wants_o,
  output dma_pkg::turn_t turn_o,
  input  logic           granted_i,

  // One of its reads has ended.
  input  logic       release_i,
  input  logic [6:0] release_lines_i
  /* verilator coverage_on */
);

  // The last `reserved` are left to channels that hold few.
  function automatic logic may_take(input logic [24:0] amount, input logic [24:0] used,
                                    input logic [24:0] limit, input logic [24:0] held,
                                    input logic [24:0] reserved);
    may_take = used + amount + (held == '0 || held + amount <= reserved ? '0 : reserved) <= limit;
  endfunction

  function automatic logic covers(input logic [15:0] limit, input logic [15:0] used,
                                  input logic [15:0] amount);
    covers = limit == '0 || 17'(used) + 17'(amount) <= 17'(limit);
  endfunction

  logic waiting, refused, last;
  logic [1:0] kind;
  logic [9:0] held_tags_q;
  logic [16:0] held_lines_q;

  // These show in the top module's turn.
  /* verilator coverage_off */
  dma_pkg::job_t job;
  logic [63:0] address;
  logic [19:0] offset_q, left;
  logic [12:0] limit, bytes;
  logic [10:0] words;
  logic [6:0] lines;
  /* verilator coverage_on */

  dma_fifo #(
    .Bits (118),
    .Depth(Depth)
  ) u_jobs (
    .clk_i,
    .rst_ni,
    .push_i,
    .data_i (job_i),
    .full_o,
    .valid_o(waiting),
    .data_o (job),
    .pop_i  (granted_i && last)
  );

  always_comb begin
    wants_o = 1'b0;
    kind    = dma_pkg::KindFence;
    refused = 1'b0;
    last    = 1'b1;
    address = '0;
    left    = '0;
    limit   = '0;
    bytes   = '0;
    words   = '0;
    lines   = '0;
    if (waiting) begin
      address = job.address + 64'(offset_q);
      if (job.kind == dma_pkg::KindAnswer) begin
        kind = dma_pkg::KindAnswer;
        bytes = job.length[12:0];
        words = bytes[12:2];
        wants_o = covers(settings_i.completion_headers, used_i.completion_headers, 16'd1) &&
            covers(settings_i.completion_data, used_i.completion_data, (16'(words) + 16'd3) >> 2);
      end else if (job.kind == dma_pkg::KindFence || job.length == '0) begin
        wants_o = 1'b1;
      end else if (!settings_i.bus_master) begin
        // Completions for a read's earlier TLPs may still be on their way.
        refused = 1'b1;
        wants_o = job.kind == dma_pkg::KindWrite || held_tags_q == '0;
      end else begin
        kind = job.kind;
        left = job.length - offset_q;
        limit = 13'd128 <<
            (kind == dma_pkg::KindRead ? settings_i.max_read_request : settings_i.max_payload);
        bytes = 13'd4096 - 13'(address[11:0]);
        if (left < 20'(bytes)) bytes = left[12:0];
        if (bytes + 13'(address[1:0]) > limit) bytes = limit - 13'(address[5:0]);
        last  = left == 20'(bytes);
        words = 11'((bytes + 13'(address[1:0]) + 13'd3) >> 2);
        if (kind == dma_pkg::KindWrite) begin
          wants_o = covers(settings_i.posted_headers, used_i.posted_headers, 16'd1) &&
              covers(settings_i.posted_data, used_i.posted_data, (16'(words) + 16'd3) >> 2);
        end else begin
          lines = 7'((bytes + 13'(address[5:0]) + 13'd63) >> 6);
          wants_o = covers(settings_i.non_posted_headers, used_i.non_posted_headers, 16'd1) &&
              may_take(25'd1, 25'(used_tags_i), 25'(settings_i.tags), 25'(held_tags_q),
                       25'(settings_i.reserved_tags)) &&
              may_take(25'(lines) << 6, 25'(used_lines_i) << 6, 25'(settings_i.completion_buffer),
                       25'(held_lines_q) << 6, 25'(settings_i.reserved_bytes));
        end
      end
    end
  end

  // A branch rather than a mask, so that a channel with nothing to do costs a simulator little.
  always_comb begin
    turn_o = '0;
    if (wants_o) begin
      turn_o = {
        kind, refused, last, job.func, job.id, address, job.length, offset_q, bytes, words, lines
      };
    end
  end

  logic reads;
  assign reads = granted_i && kind == dma_pkg::KindRead;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      offset_q     <= '0;
      held_tags_q  <= '0;
      held_lines_q <= '0;
    end else if (granted_i || release_i) begin
      if (granted_i) offset_q <= last ? '0 : offset_q + 20'(bytes);
      held_tags_q <= held_tags_q + 10'(reads) - 10'(release_i);
      held_lines_q <= held_lines_q + (reads ? 17'(lines) : '0) -
          (release_i ? 17'(release_lines_i) : '0);
    end
  end

endmodule
