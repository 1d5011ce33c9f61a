// Checks an ICRC. The packet comes masked and cannot be refused. The verdict leaves on another
// clock, as a syndrome that is zero when good.
module acme_crc (
    input logic        rx_clk,
    input logic        rx_rst,
    input logic        st_valid,
    input logic [63:0] st_data,
    input logic        st_sop,
    input logic        st_eop,
    input logic [ 2:0] st_empty,

    input  logic        host_clk,
    input  logic        host_rst_n,
    output logic        verdict_valid,
    output logic [31:0] verdict_syndrome
);

  localparam logic [31:0] Residue = 32'hdebb20e3;

  logic [31:0] nibbles[16];
  logic [31:0] crc_q, crc;
  logic toggle_q;

  initial $readmemh("crc_nibbles.hex", nibbles);

  always_comb begin
    crc = st_sop ? '1 : crc_q;
    for (int lane = 7; lane >= 0; lane--) begin
      if (!st_eop || lane >= int'(st_empty)) begin
        crc ^= 32'(st_data[8*lane+:8]);
        crc = crc >> 4 ^ nibbles[crc[3:0]];
        crc = crc >> 4 ^ nibbles[crc[3:0]];
      end
    end
  end

  always_ff @(posedge rx_clk) begin
    if (st_valid) crc_q <= crc;
    if (st_valid && st_eop) {toggle_q, verdict_syndrome} <= {!toggle_q, crc ^ Residue};
    if (rx_rst) toggle_q <= 1'b0;
  end

  acme_sync u_sync (.clk(host_clk), .rst_n(host_rst_n), .toggle(toggle_q), .pulse(verdict_valid));

endmodule
