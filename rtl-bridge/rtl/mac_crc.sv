// The Ethernet CRC register after the first count_i bytes of a beat. Combinational.
//
// The CRC is linear, and zeros do not move a register that is zero. So a partial beat is moved to
// the top, and one XOR matrix serves every count.
module mac_crc #(
  parameter int Width = 512
) (
  input  logic             enable_i,  // saves a simulator the work; crc_o is zero without it
  input  logic [31:0]      crc_i,
  input  logic [Width-1:0] data_i,
  input  logic [6:0]       count_i,
  output logic [31:0]      crc_o
);

  // Row i has the data bits that reach bit i of the register. Row 0 is the shift register's
  // impulse response, and the others follow from its taps. It runs only at elaboration.
  /* verilator coverage_off */
  function automatic logic [32*Width-1:0] make_matrix(input logic [31:0] polynomial);
    logic [31:0] response;
    logic [Width-1:0] first_row, row;
    response = polynomial;
    for (int j = Width - 1; j >= 0; j--) begin
      first_row[j] = response[0];
      response = (response >> 1) ^ (response[0] ? polynomial : 32'd0);
    end
    row = '0;
    for (int i = 31; i >= 0; i--) begin
      row = (polynomial[i] ? row ^ first_row : row) >> 1;
      row[Width-1] = polynomial[i];
      make_matrix[i*Width+:Width] = row;
    end
  endfunction
  /* verilator coverage_on */

  localparam logic [32*Width-1:0] Matrix = make_matrix(32'hEDB88320);

  function automatic logic [31:0] advance(input logic [31:0] crc, input logic [Width-1:0] data,
                                          input logic [6:0] count);
    logic [Width-1:0] top;
    logic [31:0] product;
    top = (data ^ Width'(crc)) << {7'(Width / 8) - count, 3'd0};
    for (int i = 0; i < 32; i++) product[i] = ^(top & Matrix[i*Width+:Width]);
    // Fewer than four bytes do not push all of the register out.
    advance = product ^ (crc >> {count, 3'd0});
  endfunction

  always_comb begin
    crc_o = '0;
    if (enable_i) crc_o = advance(crc_i, data_i, count_i);
  end

endmodule
