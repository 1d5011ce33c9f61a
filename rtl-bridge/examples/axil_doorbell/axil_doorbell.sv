// A doorbell unit with a 32-bit AXI4-Lite slave. Register 0x0000 switches it on. From 0x8000 each
// queue has a register that takes {producer index, index of the last WQE}.
module axil_doorbell (
    input logic clk,
    input logic rst_n,

    input  logic        s_axil_awvalid,
    output logic        s_axil_awready,
    input  logic [15:0] s_axil_awaddr,
    input  logic        s_axil_wvalid,
    output logic        s_axil_wready,
    input  logic [31:0] s_axil_wdata,
    input  logic [ 3:0] s_axil_wstrb,
    output logic        s_axil_bvalid,
    input  logic        s_axil_bready,
    output logic [ 1:0] s_axil_bresp,

    output logic        ring_valid,
    input  logic        ring_ready,
    output logic [12:0] ring_queue,
    output logic [15:0] ring_producer,
    output logic [15:0] ring_index
);

  localparam logic [1:0] Okay = 2'b00, SlaveError = 2'b10;

  logic enabled_q, takes, whole, is_control, is_doorbell;

  assign takes = s_axil_awvalid && s_axil_wvalid && !s_axil_bvalid && !ring_valid;
  assign {s_axil_awready, s_axil_wready} = {2{takes}};
  assign whole = s_axil_wstrb == 4'hf;
  assign is_control = whole && s_axil_awaddr == 0;
  assign is_doorbell = whole && s_axil_awaddr[15];

  always_ff @(posedge clk) begin
    if (s_axil_bready) s_axil_bvalid <= 1'b0;
    if (ring_ready) ring_valid <= 1'b0;
    if (takes) begin
      {s_axil_bvalid, s_axil_bresp} <= {1'b1, is_control || is_doorbell ? Okay : SlaveError};
      if (is_control) enabled_q <= s_axil_wdata[0];
      ring_valid <= is_doorbell && enabled_q;
      {ring_queue, ring_producer, ring_index} <= {s_axil_awaddr[14:2], s_axil_wdata};
    end
    if (!rst_n) {enabled_q, s_axil_bvalid, ring_valid} <= '0;
  end

endmodule
