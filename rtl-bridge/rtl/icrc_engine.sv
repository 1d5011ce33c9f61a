// The ICRC of a frame, one beat a cycle; icrc_o covers the beats up to the last cycle.
//
// The CRC is linear, and zeros do not move a register that is zero. So one XOR matrix serves every
// case: the Ethernet header is zeroed instead of skipped, and a partial beat is moved to the top.
module icrc_engine #(
  parameter int Width = 512
) (
  input  logic              clk_i,

  input  logic              take_i,
  input  logic [Width-1:0]  data_i,
  input  roce_pkg::length_t offset_i,  // of this beat; 0 starts a frame
  input  roce_pkg::length_t end_i,     // bytes from here on do not count; not beyond this beat
  input  logic              has_vlan_i,
  input  logic [1:0]        encapsulation_i,

  output logic [31:0]       icrc_o
);

  localparam int Bytes = Width / 8;
  localparam int CountBits = $clog2(Bytes) + 1;
  localparam int HeadBits = roce_pkg::HeadBits;
  localparam logic [31:0] Polynomial = 32'hEDB88320;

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

  localparam logic [32*Width-1:0] Matrix = make_matrix(Polynomial);

  // Bits that count as ones, from four bytes before the network header. Those four are what is
  // left of the eight leading 0xFF bytes, once the CRC's initial value has cancelled the others.
  localparam logic [HeadBits-1:0] Byte = HeadBits'(8'hFF) << 32;
  localparam logic [HeadBits-1:0] Lead = HeadBits'(32'hFFFF_FFFF);
  localparam logic [HeadBits-1:0] Grh = Lead | HeadBits'(64'hFF00_0000_FFFF_FF0F) << 32;
  localparam logic [HeadBits-1:0] OnesV1 = Grh | Byte << 8 * 44;
  localparam logic [HeadBits-1:0] OnesIpv6 = Grh | Byte << 8 * 46 | Byte << 8 * 47 | Byte << 8 * 52;
  localparam logic [HeadBits-1:0] OnesIpv4 = Lead | Byte << 8 * 1 | Byte << 8 * 8 | Byte << 8 * 10 |
                                             Byte << 8 * 11 | Byte << 8 * 26 | Byte << 8 * 27 |
                                             Byte << 8 * 32;
  localparam logic [HeadBits-1:0] Everything = '1;

  function automatic logic [Width-1:0] mask(input logic [Width-1:0] data, input logic [16:0] offset,
                                            input logic has_vlan, input logic [1:0] encapsulation);
    logic [HeadBits-1:0] ones, covered;
    mask = data;
    if (offset < 17'(roce_pkg::HeadBytes)) begin
      case (encapsulation)
        roce_pkg::EncapIpv4: ones = has_vlan ? OnesIpv4 << 8 * 14 : OnesIpv4 << 8 * 10;
        roce_pkg::EncapIpv6: ones = has_vlan ? OnesIpv6 << 8 * 14 : OnesIpv6 << 8 * 10;
        default:             ones = has_vlan ? OnesV1 << 8 * 14 : OnesV1 << 8 * 10;
      endcase
      covered = has_vlan ? Everything << 8 * 14 : Everything << 8 * 10;
      for (int i = 0; i < HeadBits; i += Width) begin
        if (offset == 17'(i / 8)) mask = data & covered[i+:Width] | ones[i+:Width];
      end
    end
  endfunction

  function automatic logic [31:0] advance(input logic [31:0] crc, input logic [Width-1:0] data,
                                          input logic [CountBits-1:0] count);
    logic [Width-1:0] top;
    logic [31:0] product;
    top = (data ^ Width'(crc)) << {CountBits'(Bytes) - count, 3'd0};
    for (int i = 0; i < 32; i++) product[i] = ^(top & Matrix[i*Width+:Width]);
    // Fewer than four bytes do not push all of the register out.
    advance = product ^ (crc >> {count, 3'd0});
  endfunction

  logic [31:0] crc_q;

  // The functions are called here, so that a simulator runs them once for each beat and no more.
  always_ff @(posedge clk_i) begin
    if (take_i && end_i > offset_i) begin
      crc_q <= advance(offset_i == '0 ? 32'd0 : crc_q,
                       mask(data_i, offset_i, has_vlan_i, encapsulation_i),
                       CountBits'(end_i - offset_i));
    end
  end

  assign icrc_o = ~crc_q;

endmodule
