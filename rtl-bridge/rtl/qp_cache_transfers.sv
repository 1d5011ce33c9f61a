// The queue of a cache's reads and write-backs, and the tags of those in flight.
module qp_cache_transfers #(
  parameter int LineBits = 64,
  parameter int Misses = 2,
  parameter int Transfers = 8,
  parameter int Blocking = 0
) (
  input  logic clk_i,
  input  logic rst_ni,
  output logic idle_o,

  output logic accepts_o,  // a request, which may start two transfers
  output logic half_empty_o,

  input  logic                             read_i,
  input  logic                             write_i,
  input  logic [qp_cache_pkg::KeyBits-1:0] key_i,
  input  logic [LineBits-1:0]              data_i,

  input  logic                             filled_i,
  input  logic                             written_i,
  input  logic [$clog2(Transfers)-1:0]     back_tag_i,
  output logic [qp_cache_pkg::KeyBits-1:0] back_key_o,

  output logic                                         memory_valid_o,
  input  logic                                         memory_ready_i,
  output logic [qp_cache_pkg::MemoryBits+LineBits-1:0] memory_data_o
);

  localparam int KeyBits = qp_cache_pkg::KeyBits;
  localparam int TagBits = $clog2(Transfers);
  localparam int CountBits = TagBits + 1;
  localparam int PortTagBits = qp_cache_pkg::TransferTagBits;

  // The oldest transfer has always left the queue, so the queue is never full.
  logic [KeyBits:0] queue[2**TagBits];
  logic [LineBits-1:0] queued_data[2**TagBits];
  logic [TagBits-1:0] head_q, tail_q;
  logic [KeyBits-1:0] keys[Transfers];
  logic [Transfers-1:0] in_flight_q;
  logic [CountBits-1:0] reads_q, writes_q, reads_in_flight_q;

  logic free, may_send, send, head_writes;
  logic [KeyBits-1:0] head_key;
  logic [TagBits-1:0] tag;
  logic [CountBits-1:0] transfers;

  function automatic logic [TagBits-1:0] lowest_clear(input logic [Transfers-1:0] bits);
    lowest_clear = '0;
    for (int t = Transfers - 1; t >= 0; t--) begin
      if (!bits[t]) lowest_clear = TagBits'(t);
    end
  endfunction

  assign transfers = reads_q + writes_q;
  assign accepts_o = transfers < CountBits'(Transfers - 1) && (Blocking == 0 || reads_q == '0);
  assign half_empty_o = transfers < CountBits'(Transfers / 2);
  assign back_key_o = keys[back_tag_i];

  assign {head_writes, head_key} = queue[head_q];
  assign may_send = head_q != tail_q && (head_writes || reads_in_flight_q != CountBits'(Misses));
  assign send = may_send && free;
  assign idle_o = !(may_send || memory_valid_o);

  always_comb begin
    tag = '0;
    if (send) tag = lowest_clear(in_flight_q);
  end

  stream_valid u_valid (
    .clk_i,
    .rst_ni,
    .load_i (send),
    .free_o (free),
    .valid_o(memory_valid_o),
    .ready_i(memory_ready_i)
  );

  always_ff @(posedge clk_i) begin
    if (read_i || write_i) queue[tail_q] <= {write_i, key_i};
    if (write_i) queued_data[tail_q] <= data_i;
    if (send) begin
      keys[tag] <= head_key;
      memory_data_o <= {
        head_writes, PortTagBits'(tag), head_key, head_writes ? queued_data[head_q] : LineBits'(0)
      };
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      head_q <= '0;
      tail_q <= '0;
      in_flight_q <= '0;
      reads_q <= '0;
      writes_q <= '0;
      reads_in_flight_q <= '0;
    end else begin
      head_q <= head_q + TagBits'(send);
      tail_q <= tail_q + TagBits'(read_i || write_i);
      if (send) in_flight_q[tag] <= 1'b1;
      if (filled_i || written_i) in_flight_q[back_tag_i] <= 1'b0;
      reads_q <= reads_q + CountBits'(read_i) - CountBits'(filled_i);
      writes_q <= writes_q + CountBits'(write_i) - CountBits'(written_i);
      reads_in_flight_q <= reads_in_flight_q + CountBits'(send && !head_writes) -
                           CountBits'(filled_i);
    end
  end

endmodule
