// simple_cache with a 32-bit AXI4 master as its memory side. It fills a line with a WRAP burst
// that starts at its third word.
module axi_cache (
    input logic clk,
    input logic rst,

    input  logic         req_vld,
    output logic         req_rdy,
    input  logic         req_we,
    input  logic [ 11:0] req_qpn,
    input  logic [127:0] req_ctx,
    output logic         rsp_vld,
    input  logic         rsp_rdy,
    output logic [127:0] rsp_ctx,

    output logic        M_AXI_ARVALID,
    input  logic        M_AXI_ARREADY,
    output logic [31:0] M_AXI_ARADDR,
    output logic [ 7:0] M_AXI_ARLEN,
    output logic [ 1:0] M_AXI_ARBURST,
    input  logic        M_AXI_RVALID,
    input  logic [31:0] M_AXI_RDATA,
    input  logic        M_AXI_RLAST,
    output logic        M_AXI_AWVALID,
    input  logic        M_AXI_AWREADY,
    output logic [31:0] M_AXI_AWADDR,
    output logic [ 7:0] M_AXI_AWLEN,
    output logic        M_AXI_WVALID,
    input  logic        M_AXI_WREADY,
    output logic [31:0] M_AXI_WDATA,
    output logic        M_AXI_WLAST,
    input  logic        M_AXI_BVALID
);

  logic mem_vld, mem_rdy, mem_we, mem_rvld, addressed_q;
  logic [11:0] mem_qpn;
  logic [127:0] mem_wdata, mem_rdata;
  logic [2:0] sent_q;
  logic [1:0] word_q;

  simple_cache u_cache (.*);

  assign M_AXI_ARVALID = mem_vld && !mem_we;
  assign M_AXI_ARADDR = {16'h8000, mem_qpn, 4'd8};
  assign M_AXI_ARBURST = 2'b10;
  assign M_AXI_AWVALID = mem_vld && mem_we && !addressed_q;
  assign M_AXI_AWADDR = {16'h8000, mem_qpn, 4'd0};
  assign {M_AXI_ARLEN, M_AXI_AWLEN} = {2{8'd3}};
  assign M_AXI_WVALID = mem_vld && mem_we && sent_q != 4;
  assign M_AXI_WDATA = mem_wdata[32*sent_q[1:0]+:32];
  assign M_AXI_WLAST = sent_q == 3;
  assign mem_rdy = mem_we ? M_AXI_BVALID : M_AXI_ARREADY;

  always_ff @(posedge clk) begin
    mem_rvld <= M_AXI_RVALID && M_AXI_RLAST;
    if (M_AXI_RVALID) begin
      mem_rdata[32*word_q+:32] <= M_AXI_RDATA;
      word_q <= word_q + 1;
    end
    if (M_AXI_AWVALID && M_AXI_AWREADY) addressed_q <= 1'b1;
    if (M_AXI_WVALID && M_AXI_WREADY) sent_q <= sent_q + 1;
    if (rst || M_AXI_BVALID) {addressed_q, sent_q} <= '0;
    if (rst) {mem_rvld, word_q} <= {1'b0, 2'd2};
  end

endmodule
