// The records on the ports of qp_cache. Each that has data carries it below these fields.
package qp_cache_pkg;

  localparam int KeyBits = 40;  // a PCIe function of 16 bits, and an index of 24
  localparam int TagBits = 8;
  localparam int TransferTagBits = 12;

  localparam logic [1:0] Access = 2'd0;
  localparam logic [1:0] Prefetch = 2'd1;
  localparam logic [1:0] Hold = 2'd2;
  localparam logic [1:0] Release = 2'd3;

  localparam int RequestBits = 3 + TagBits + KeyBits;  // kind, write, tag, key
  localparam int ResponseBits = TagBits + 1;  // tag, error
  localparam int MemoryBits = 1 + TransferTagBits + KeyBits;  // write, tag, key
  localparam int FillBits = TransferTagBits + 1;  // tag, error

endpackage
