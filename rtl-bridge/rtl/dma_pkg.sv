// The records on the DMA engine's edge. docs/blocks/dma.md says what each field means.
package dma_pkg;

  localparam logic [1:0] KindRead = 2'd0;
  localparam logic [1:0] KindWrite = 2'd1;
  localparam logic [1:0] KindFence = 2'd2;
  localparam logic [1:0] KindAnswer = 2'd3;

  typedef struct packed {
    logic        bus_master;
    logic        ten_bit_tags;
    logic [2:0]  max_payload;
    logic [2:0]  max_read_request;
    logic [9:0]  tags;
    logic [9:0]  reserved_tags;
    logic [23:0] completion_buffer;
    logic [23:0] reserved_bytes;
    logic [23:0] transmit_buffer;
    logic [15:0] posted_headers;
    logic [15:0] posted_data;
    logic [15:0] non_posted_headers;
    logic [15:0] completion_headers;
    logic [15:0] completion_data;
  } settings_t;

  // A request is its channel's number, then this.
  typedef struct packed {
    logic [1:0]  kind;
    logic [15:0] func;
    logic [15:0] id;
    logic [63:0] address;
    logic [19:0] length;
  } job_t;

  // What is in use of the link's credits and of the transmit buffer, or what comes back.
  typedef struct packed {
    logic [15:0] posted_headers;
    logic [15:0] posted_data;
    logic [15:0] non_posted_headers;
    logic [15:0] completion_headers;
    logic [15:0] completion_data;
    logic [23:0] transmit_buffer;
  } credits_t;

  // What a channel would do with a turn.
  typedef struct packed {
    logic [1:0]  kind;  // KindFence if it makes no TLP
    logic        refused;
    logic        last;
    logic [15:0] func;
    logic [15:0] id;
    logic [63:0] address;
    logic [19:0] length;  // of the whole job
    logic [19:0] offset;
    logic [12:0] bytes;
    logic [10:0] words;
    logic [6:0]  lines;
  } turn_t;

endpackage
