// A DMA engine with a 32-bit AXI4 master. It has byte streams, a descriptor port for each
// direction, and up to four reads open.
module axi_dma (
    input logic       clk,
    input logic       rst,
    input logic       narrow,  // beats of one byte
    input logic [2:0] fault,   // one to find; see below

    input  logic        read_desc_valid,
    output logic        read_desc_ready,
    input  logic [47:0] read_desc_addr,
    input  logic [15:0] read_desc_len,
    input  logic [ 7:0] read_desc_tag,
    output logic        read_data_tvalid,
    input  logic        read_data_tready,
    output logic [ 7:0] read_data_tdata,
    output logic        read_data_tlast,
    output logic        read_status_valid,
    output logic [ 7:0] read_status_tag,
    output logic        read_status_error,

    input  logic        write_desc_valid,
    output logic        write_desc_ready,
    input  logic [47:0] write_desc_addr,
    input  logic [15:0] write_desc_len,
    input  logic [ 7:0] write_desc_tag,
    input  logic        write_data_tvalid,
    output logic        write_data_tready,
    input  logic [ 7:0] write_data_tdata,
    input  logic        write_data_tlast,
    output logic        write_status_valid,
    output logic [ 7:0] write_status_tag,

    output logic        m_axi_arvalid,
    input  logic        m_axi_arready,
    output logic [ 1:0] m_axi_arid,
    output logic [47:0] m_axi_araddr,
    output logic [ 7:0] m_axi_arlen,
    output logic [ 2:0] m_axi_arsize,
    output logic [ 1:0] m_axi_arburst,
    input  logic        m_axi_rvalid,
    output logic        m_axi_rready,
    input  logic [ 1:0] m_axi_rid,
    input  logic [31:0] m_axi_rdata,
    input  logic [ 1:0] m_axi_rresp,
    input  logic        m_axi_rlast,
    output logic        m_axi_awvalid,
    input  logic        m_axi_awready,
    output logic [47:0] m_axi_awaddr,
    output logic [ 7:0] m_axi_awlen,
    output logic [ 2:0] m_axi_awsize,
    output logic [ 1:0] m_axi_awburst,
    output logic        m_axi_wvalid,
    input  logic        m_axi_wready,
    output logic [31:0] m_axi_wdata,
    output logic [ 3:0] m_axi_wstrb,
    output logic        m_axi_wlast,
    input  logic        m_axi_bvalid,
    output logic        m_axi_bready
);

  localparam logic [2:0] WrongStrobe = 1, CrossesPages = 2, WrongData = 3, Hangs = 4;
  localparam logic [2:0] NoLast = 5, Withdraws = 6, IgnoresErrors = 7;

  // Bursts end at multiples of 256 bytes.
  function automatic logic [15:0] burst_bytes(logic [7:0] offset, logic [15:0] left);
    logic [15:0] room = 16'd256 - {8'd0, fault == CrossesPages ? offset & 8'd3 : offset};
    return left < room ? left : room;
  endfunction
  function automatic logic [7:0] burst_len(logic [1:0] lane, logic [15:0] bytes);
    return 8'(narrow ? bytes - 16'd1 : (16'(lane) + bytes - 16'd1) >> 2);
  endfunction

  assign {m_axi_arsize, m_axi_awsize} = {2{narrow ? 3'd0 : 3'd2}};
  assign {m_axi_arburst, m_axi_awburst} = {2{2'b01}};

  // Reads. Each has an ID of its own, but its data must come in order.

  typedef struct packed {
    logic [7:0]  tag;
    logic [1:0]  lane;
    logic [15:0] len;
  } read_t;

  read_t reads_q[4], read;
  logic [2:0] head_q, tail_q;
  logic [15:0] ar_left_q, ar_bytes, delivered_q;
  logic [1:0] r_lane;
  logic failed_q, failed, refused_q;

  assign read_desc_ready = ar_left_q == 0 && tail_q - head_q != 3'd4;
  assign ar_bytes = burst_bytes(m_axi_araddr[7:0], ar_left_q);
  assign m_axi_arvalid = ar_left_q != 0 && !(fault == Withdraws && refused_q);
  assign m_axi_arlen = burst_len(m_axi_araddr[1:0], ar_bytes);

  assign read = reads_q[head_q[1:0]];
  assign r_lane = read.lane + delivered_q[1:0];
  assign read_data_tvalid = m_axi_rvalid;
  assign read_data_tdata = m_axi_rdata[8*r_lane+:8] ^ 8'(fault == WrongData && delivered_q == 9);
  assign read_data_tlast = delivered_q == read.len - 1;
  assign m_axi_rready = read_data_tready && (narrow || r_lane == 3 || read_data_tlast);
  assign failed = failed_q || (m_axi_rresp != 0 && fault != IgnoresErrors) ||
      m_axi_rid != head_q[1:0] || (read_data_tlast && !m_axi_rlast);

  always_ff @(posedge clk) begin
    read_status_valid <= 1'b0;
    refused_q <= m_axi_arvalid && !m_axi_arready;
    if (read_desc_valid && read_desc_ready) begin
      reads_q[tail_q[1:0]] <= {read_desc_tag, read_desc_addr[1:0], read_desc_len};
      {m_axi_arid, m_axi_araddr, ar_left_q} <= {tail_q[1:0], read_desc_addr, read_desc_len};
      tail_q <= tail_q + 1;
    end
    if (m_axi_arvalid && m_axi_arready) begin
      m_axi_araddr <= m_axi_araddr + 48'(ar_bytes);
      ar_left_q <= ar_left_q - ar_bytes;
    end
    if (read_data_tvalid && read_data_tready) begin
      delivered_q <= read_data_tlast ? 0 : delivered_q + 1;
      failed_q <= failed && !read_data_tlast;
      if (read_data_tlast) begin
        {read_status_valid, read_status_tag, read_status_error} <= {1'b1, read.tag, failed};
        head_q <= head_q + 1;
      end
    end
    if (rst) {head_q, tail_q, ar_left_q, delivered_q, failed_q, read_status_valid} <= '0;
  end

  // Writes, one at a time. Data does not wait for its address.

  logic [15:0] aw_left_q, aw_bytes, w_left_q, unanswered_q;
  logic [7:0] w_offset_q;
  logic writing_q, ends_burst;

  assign write_desc_ready = !writing_q;
  assign aw_bytes = burst_bytes(m_axi_awaddr[7:0], aw_left_q);
  assign m_axi_awvalid = aw_left_q != 0;
  assign m_axi_awlen = burst_len(m_axi_awaddr[1:0], aw_bytes);
  assign write_data_tready = w_left_q != 0 && !m_axi_wvalid;
  assign ends_burst = w_offset_q == 255 || write_data_tlast;
  assign m_axi_bready = fault != Hangs;
  assign write_status_valid = writing_q && {aw_left_q, w_left_q, unanswered_q} == 0;

  always_ff @(posedge clk) begin
    if (write_desc_valid && write_desc_ready) begin
      {writing_q, write_status_tag} <= {1'b1, write_desc_tag};
      {m_axi_awaddr, w_offset_q} <= {write_desc_addr, write_desc_addr[7:0]};
      {aw_left_q, w_left_q} <= {2{write_desc_len}};
    end
    if (m_axi_awvalid && m_axi_awready) begin
      m_axi_awaddr <= m_axi_awaddr + 48'(aw_bytes);
      aw_left_q <= aw_left_q - aw_bytes;
    end
    if (write_data_tvalid && write_data_tready) begin
      m_axi_wdata[8*w_offset_q[1:0]+:8] <= write_data_tdata;
      m_axi_wstrb[w_offset_q[1:0]] <= 1'b1;
      if (fault == WrongStrobe && write_data_tlast) m_axi_wstrb[3] <= 1'b1;
      m_axi_wvalid <= narrow || w_offset_q[1:0] == 3 || ends_burst;
      m_axi_wlast <= ends_burst && fault != NoLast;
      w_offset_q <= w_offset_q + 1;
      w_left_q <= w_left_q - 1;
    end
    if (m_axi_wvalid && m_axi_wready) {m_axi_wvalid, m_axi_wstrb} <= '0;
    unanswered_q <= unanswered_q + 16'(m_axi_awvalid && m_axi_awready) -
        16'(m_axi_bvalid && m_axi_bready);
    if (write_status_valid) writing_q <= 1'b0;
    if (rst) {writing_q, aw_left_q, w_left_q, unanswered_q, m_axi_wvalid, m_axi_wstrb} <= '0;
  end

endmodule
