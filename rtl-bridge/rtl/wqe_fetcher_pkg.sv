// The records on the ports of wqe_fetcher. Positions count 64-byte blocks and wrap at 16 bits.
package wqe_fetcher_pkg;

  localparam logic [2:0] Open = 3'd0;
  localparam logic [2:0] Progress = 3'd1;
  localparam logic [2:0] Close = 3'd2;
  localparam logic [2:0] Offer = 3'd3;
  localparam logic [2:0] Withdraw = 3'd4;

  typedef struct packed {
    logic [2:0]  kind;
    logic [5:0]  slot;
    logic [15:0] turn;
    logic [15:0] pcie_function;
    logic [23:0] qpn;
    logic [63:0] address;
    logic [3:0]  log_blocks;
    logic [15:0] position;
    logic [15:0] producer;
    logic [4:0]  blocks;
    logic [4:0]  batches;
    logic [9:0]  buffer;
  } command_t;

  localparam int CommandBits = 185;
  localparam int ReadBits = 109;  // slot, turn, function, address, blocks
  localparam int PushBits = 33;  // used, slot, turn, buffer

endpackage
