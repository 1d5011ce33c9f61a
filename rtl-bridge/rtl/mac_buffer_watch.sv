// Turns the levels of the receive buffers into XOFF and XON, and gives up on ones that are stuck.
module mac_buffer_watch (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  logic [63:0]  now_i,
  output logic         idle_o,
  output logic [63:0]  wake_o,

  input  logic         write_i,
  input  logic [7:0]   address_i,
  input  logic [47:0]  data_i,

  input  logic [255:0] levels_i,
  output logic [7:0]   full_o,    // has reached XOFF, and not come down to XON
  output logic [7:0]   pausing_o
);

  logic [7:0] lossless_q;
  logic [31:0] xoff_q, xon_q;
  logic [47:0] timeout_q;

  logic [7:0] full_q, given_up_q, was_pausing, given_up;
  logic [63:0] since_q;
  logic restart;

  for (genvar i = 0; i < 8; i++) begin : gen_full
    assign full_o[i] = levels_i[32*i+:32] >= xoff_q || (full_q[i] && levels_i[32*i+:32] > xon_q);
  end

  assign was_pausing = full_q & lossless_q & ~given_up_q;
  assign restart     = was_pausing == '0 || (was_pausing & ~full_o) != '0;
  assign wake_o      = restart || timeout_q == '0 ? mac_pkg::Never : since_q + 64'(timeout_q);
  assign given_up    = now_i >= wake_o ? full_o : given_up_q & full_o;
  assign pausing_o   = full_o & lossless_q & ~given_up;
  assign idle_o      = full_o == full_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      full_q     <= '0;
      given_up_q <= '0;
    end else begin
      full_q     <= full_o;
      given_up_q <= given_up;
    end
  end

  always_ff @(posedge clk_i) begin
    if (restart) since_q <= now_i;
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      lossless_q <= '1;
      xoff_q     <= 32'd64000;
      xon_q      <= 32'd48000;
      timeout_q  <= '0;
    end else if (write_i) begin
      if (address_i == mac_pkg::RegLossless) lossless_q <= data_i[7:0];
      if (address_i == mac_pkg::RegXoff) xoff_q <= data_i[31:0];
      if (address_i == mac_pkg::RegXon) xon_q <= data_i[31:0];
      if (address_i == mac_pkg::RegStorm) timeout_q <= data_i;
    end
  end

endmodule
