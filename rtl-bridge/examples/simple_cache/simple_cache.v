// A cache unlike the reference: direct-mapped, blocking, without tags, and with 128-bit lines.
module simple_cache #(
    parameter FORGET_DIRTY = 0  // a fault to find: a read hit marks its line clean
) (
    input clk,
    input rst,

    input          req_vld,
    output         req_rdy,
    input          req_we,
    input  [ 11:0] req_qpn,
    input  [127:0] req_ctx,

    output         rsp_vld,
    input          rsp_rdy,
    output [127:0] rsp_ctx,

    output         mem_vld,
    input          mem_rdy,
    output         mem_we,
    output [ 11:0] mem_qpn,
    output [127:0] mem_wdata,
    input          mem_rvld,
    input  [127:0] mem_rdata
);

  localparam [2:0] IDLE = 0, LOOK = 1, EVICT = 2, FETCH = 3, AWAIT = 4, REPLY = 5;

  reg [2:0] state;
  reg we;
  reg [11:0] qpn;
  reg [127:0] ctx;

  reg [15:0] valid, dirty;
  reg [7:0] tags[0:15];
  reg [127:0] lines[0:15];

  wire [3:0] set = qpn[3:0];
  wire hit = valid[set] && tags[set] == qpn[11:4];

  assign req_rdy = state == IDLE;
  assign rsp_vld = state == REPLY;
  assign rsp_ctx = lines[set];
  assign mem_vld = state == EVICT || state == FETCH;
  assign mem_we = state == EVICT;
  assign mem_qpn = mem_we ? {tags[set], set} : qpn;
  assign mem_wdata = lines[set];

  always @(posedge clk) begin
    case (state)
      IDLE:
      if (req_vld) {state, we, qpn, ctx} <= {LOOK, req_we, req_qpn, req_ctx};
      LOOK:
      if (!hit && dirty[set]) state <= EVICT;
      else if (we) begin
        {state, valid[set], dirty[set]} <= {IDLE, 2'b11};
        tags[set] <= qpn[11:4];
        lines[set] <= ctx;
      end else begin
        state <= hit ? REPLY : FETCH;
        if (FORGET_DIRTY != 0) dirty[set] <= 1'b0;
      end
      EVICT: if (mem_rdy) {state, dirty[set]} <= {LOOK, 1'b0};
      FETCH: if (mem_rdy) state <= AWAIT;
      AWAIT:
      if (mem_rvld) begin
        {state, valid[set]} <= {REPLY, 1'b1};
        tags[set] <= qpn[11:4];
        lines[set] <= mem_rdata;
      end
      default: if (rsp_rdy) state <= IDLE;
    endcase
    if (rst) {state, valid, dirty} <= {IDLE, 32'd0};
  end

endmodule
