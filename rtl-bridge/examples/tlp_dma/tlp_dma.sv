// A DMA engine with 32-bit TLP streams. It has byte streams, and one TLP open at a time.
module tlp_dma (
    input logic       clk,
    input logic       rst,
    input logic       header_ports,  // headers are on `hdr`, and not the first dwords of `data`
    input logic [1:0] fault,         // one to find; see below

    input  logic        desc_valid,
    output logic        desc_ready,
    input  logic        desc_write,
    input  logic [63:0] desc_addr,
    input  logic [15:0] desc_len,
    input  logic [ 7:0] desc_tag,
    output logic        status_valid,
    output logic [ 7:0] status_tag,
    output logic        status_error,
    output logic        status_write,

    input  logic       write_data_valid,
    output logic       write_data_ready,
    input  logic [7:0] write_data_data,
    input  logic       write_data_last,
    output logic       read_data_valid,
    input  logic       read_data_ready,
    output logic [7:0] read_data_data,
    output logic       read_data_last,

    output logic         tx_tlp_valid,
    input  logic         tx_tlp_ready,
    output logic [127:0] tx_tlp_hdr,
    output logic [ 31:0] tx_tlp_data,
    output logic         tx_tlp_sop,
    output logic         tx_tlp_eop,
    input  logic         rx_tlp_valid,
    output logic         rx_tlp_ready,
    input  logic [ 95:0] rx_tlp_hdr,
    input  logic [ 31:0] rx_tlp_data,
    input  logic         rx_tlp_eop
);

  localparam logic [1:0] WrongEnable = 1, WrongLength = 2, LosesRead = 3;

  typedef enum logic [2:0] {Idle, Cut, Header, Gather, Send, Await, Deliver, Done} state_e;

  state_e state_q;
  logic [63:0] address_q;
  logic [15:0] left_q, room, cut, piece_q, words;
  logic [3:0] first_be, last_be;
  logic [1:0] dword_q;
  logic [31:0] word_q;
  logic long_header, ends_header, begun_q, refused_q, has_data, moves, ends_word;

  // TLPs end at multiples of 128 bytes.
  assign room = 16'd128 - 16'(address_q[6:0]);
  assign cut = left_q < room ? left_q : room;
  assign words = (16'(address_q[1:0]) + cut + 3) >> 2;
  assign first_be = 4'hf << address_q[1:0];
  assign last_be = fault == WrongEnable ? 4'hf : 4'hf >> 2'(-address_q[1:0] - cut[1:0]);
  assign long_header = address_q[63:32] != 0;

  assign desc_ready = state_q == Idle;
  assign status_valid = state_q == Done;
  assign write_data_ready = state_q == Gather;

  assign ends_header = header_ports || dword_q == (tx_tlp_hdr[125] ? 3 : 2);
  assign tx_tlp_valid = state_q == Header || state_q == Send;
  assign tx_tlp_data = state_q == Send ? word_q : tx_tlp_hdr[{~dword_q, 5'd0}+:32];
  assign tx_tlp_sop = !begun_q;
  assign tx_tlp_eop = state_q == Send ? piece_q == 0 : ends_header && !status_write;

  // A completion without data has failed. Its bytes are delivered all the same.
  assign has_data = header_ports ? rx_tlp_hdr[94] : !rx_tlp_eop;
  assign read_data_valid = state_q == Deliver && (refused_q || rx_tlp_valid);
  assign read_data_data = refused_q ? 8'hff : rx_tlp_data[8*address_q[1:0]+:8];
  assign read_data_last = left_q == 1;
  assign ends_word = address_q[1:0] == 3 || piece_q == 1;
  assign rx_tlp_ready = state_q == Await ? !(header_ports && has_data) :
      state_q == Deliver && !refused_q && read_data_ready && ends_word;
  assign moves = (write_data_valid && write_data_ready) || (read_data_valid && read_data_ready);

  always_ff @(posedge clk) begin
    if (moves) {address_q, left_q, piece_q} <= {address_q + 64'd1, left_q - 16'd1, piece_q - 16'd1};
    if (tx_tlp_valid && tx_tlp_ready) begun_q <= !tx_tlp_eop;
    unique case (state_q)
      Idle:
      if (desc_valid) begin
        {status_write, status_tag, status_error} <= {desc_write, desc_tag, 1'b0};
        {address_q, left_q} <= {desc_addr, desc_len};
        state_q <= Cut;
      end
      Cut: begin
        tx_tlp_hdr <= {
          {1'b0, status_write, long_header, 13'd0, words + 16'(fault == WrongLength && words == 2)},
          {16'h0100, status_tag, words == 1 ? {4'd0, first_be & last_be} : {last_be, first_be}},
          long_header ? {address_q[63:2], 2'd0} : {address_q[31:2], 34'd0}
        };
        {piece_q, dword_q, refused_q} <= {cut, 3'd0};
        state_q <= left_q == 0 ? Done : header_ports && status_write ? Gather : Header;
      end
      Header:
      if (tx_tlp_ready) begin
        dword_q <= ends_header ? 0 : dword_q + 1;
        if (ends_header) state_q <= status_write ? Gather : Await;
      end
      Gather:
      if (moves) begin
        word_q[8*address_q[1:0]+:8] <= write_data_data;
        if (ends_word || write_data_last) state_q <= Send;
      end
      Send: if (tx_tlp_ready) state_q <= piece_q == 0 ? Cut : Gather;
      Await:
      if (rx_tlp_valid) begin
        dword_q <= dword_q == 2 || header_ports ? 0 : dword_q + 1;
        if ((dword_q == 2 || header_ports) && !(fault == LosesRead && !has_data)) begin
          {state_q, refused_q, status_error} <= {Deliver, !has_data, status_error || !has_data};
        end
      end
      Deliver:
      if (moves && piece_q == 1) state_q <= Cut;
      else if (rx_tlp_valid && rx_tlp_ready && rx_tlp_eop) state_q <= Await;
      Done: state_q <= Idle;
    endcase
    if (rst) {state_q, begun_q} <= {Idle, 1'b0};
  end

  logic unused;
  assign unused = ^{rx_tlp_hdr[95], rx_tlp_hdr[93:0]};

endmodule
