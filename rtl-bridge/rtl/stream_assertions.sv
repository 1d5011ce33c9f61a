// The rules of a packet interface. An offer stands, unchanged, until it is accepted. tkeep is full
// on every beat but the last, where it has one or more lanes from lane 0 up.
// Synthesis sees an empty module.
module stream_assertions #(
  parameter int Width = 512
) (
  input logic               clk_i,
  input logic               rst_ni,

  input logic               tvalid_i,
  input logic               tready_i,
  input logic [Width-1:0]   tdata_i,
  input logic [Width/8-1:0] tkeep_i,
  input logic               tlast_i,
  input logic               tuser_i
);

`ifndef SYNTHESIS
  /* verilator coverage_off */

  // $stable would copy the data in every cycle. This copies it once for each offer that waits.
  logic waiting;
  logic [Width-1:0] offered_data;
  logic [Width/8+1:0] offered_marks;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      waiting <= 1'b0;
    end else begin
      waiting <= tvalid_i && !tready_i;
      if (waiting) begin
        assert (tvalid_i) else $error("tvalid fell before tready");
        assert (tdata_i == offered_data && {tkeep_i, tlast_i, tuser_i} == offered_marks)
        else $error("the offer changed before tready");
      end else if (tvalid_i) begin
        assert (tlast_i ? tkeep_i[0] && (tkeep_i >> 1 & ~tkeep_i) == '0 : &tkeep_i)
        else $error("tkeep has a gap");
        if (!tready_i) begin
          offered_data  <= tdata_i;
          offered_marks <= {tkeep_i, tlast_i, tuser_i};
        end
      end
    end
  end

  /* verilator coverage_on */
`endif

endmodule
