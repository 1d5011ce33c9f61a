// Turns each change of `toggle`, which is on another clock, into a pulse.
module acme_sync (
    input  logic clk,
    input  logic rst_n,
    input  logic toggle,
    output logic pulse
);

  logic [2:0] stages_q;

  assign pulse = stages_q[2] != stages_q[1];
  always_ff @(posedge clk) stages_q <= rst_n ? {stages_q[1:0], toggle} : '0;

endmodule
