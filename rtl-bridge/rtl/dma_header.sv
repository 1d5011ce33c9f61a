// The header of a turn's TLP, with its first byte in the highest bits.
module dma_header (
  input  logic [1:0]  kind_i,
  input  logic [15:0] function_i,
  input  logic [63:0] address_i,
  input  logic [1:0]  bytes_i,  // modulo 4
  input  logic [10:0] words_i,
  input  logic [9:0]  tag_i,    // for a read

  output logic [127:0] header_o,
  output logic         long_o
);

  localparam logic [15:0] FirstFunctionId = 16'h0100;
  localparam logic [4:0] Completion = 5'b01010;

  logic write;
  logic [9:0] tag;
  logic [1:0] trail;
  logic [3:0] first_be, last_be;

  assign write  = kind_i == dma_pkg::KindWrite;
  assign tag    = write ? '0 : tag_i;
  assign trail  = -(address_i[1:0] + bytes_i);
  assign long_o = kind_i != dma_pkg::KindAnswer && address_i[63:32] != '0;

  always_comb begin
    first_be = 4'hF << address_i[1:0];
    last_be  = 4'hF >> trail;
    if (words_i == 11'd1) begin
      first_be = first_be & last_be;
      last_be  = '0;
    end

    if (kind_i == dma_pkg::KindAnswer) begin
      header_o = {1'b0, words_i != '0, 1'b0, Completion, 14'b0, words_i[9:0], address_i, 32'b0};
    end else begin
      header_o[127:96] = {1'b0, write, long_o, 5'b0, tag[9], 3'b0, tag[8], 9'b0, words_i[9:0]};
      header_o[95:64]  = {FirstFunctionId + function_i, tag[7:0], last_be, first_be};
      header_o[63:0]   = long_o ? {address_i[63:2], 2'b0} : {address_i[31:2], 34'b0};
    end
  end

endmodule
