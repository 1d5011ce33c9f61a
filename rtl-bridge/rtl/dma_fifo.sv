// A FIFO whose first entry can be read from the cycle after it was written.
module dma_fifo #(
  parameter int Bits  = 8,
  parameter int Depth = 4   // a power of two, from 2 up
) (
  input  logic clk_i,
  input  logic rst_ni,

  input  logic push_i,
  output logic full_o,
  output logic valid_o,
  input  logic pop_i,

  // Toggles of the data are counted where it is made and used.
  /* verilator coverage_off */
  input  logic [Bits-1:0] data_i,
  output logic [Bits-1:0] data_o
  /* verilator coverage_on */
);

  localparam int IndexBits = $clog2(Depth);

  /* verilator coverage_off */
  logic [Bits-1:0] entries_q[Depth];
  /* verilator coverage_on */
  logic [IndexBits:0] head_q, tail_q;

  assign valid_o = head_q != tail_q;
  assign full_o  = tail_q - head_q == Depth[IndexBits:0];
  assign data_o  = entries_q[head_q[IndexBits-1:0]];

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      head_q <= '0;
      tail_q <= '0;
    end else begin
      if (push_i) tail_q <= tail_q + 1'b1;
      if (pop_i) head_q <= head_q + 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    if (push_i) entries_q[tail_q[IndexBits-1:0]] <= data_i;
  end

endmodule
