// The rule of a valid/ready interface: an offer stands, unchanged, until it is accepted.
// Synthesis sees an empty module.
module record_assertions #(
  parameter int Bits = 1
) (
  input logic            clk_i,
  input logic            rst_ni,

  input logic            valid_i,
  input logic            ready_i,
  input logic [Bits-1:0] data_i
);

`ifndef SYNTHESIS
  /* verilator coverage_off */

  // $stable would copy the data in every cycle. This copies it once for each offer that waits.
  logic waiting;
  logic [Bits-1:0] offered;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      waiting <= 1'b0;
    end else begin
      waiting <= valid_i && !ready_i;
      if (waiting) begin
        assert (valid_i) else $error("valid fell before ready");
        assert (data_i == offered) else $error("the offer changed before ready");
      end else if (valid_i && !ready_i) begin
        offered <= data_i;
      end
    end
  end

  /* verilator coverage_on */
`endif

endmodule
