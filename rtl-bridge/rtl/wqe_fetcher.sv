// Decides what to read of each send engine's ring and when, and which pushed WQEs stand in for
// reads. It does one operation a cycle. Contract: docs/blocks/wqe_fetcher.md.
module wqe_fetcher #(
  parameter int Slots = 24,
  parameter int Batches = 4,
  parameter int BatchBlocks = 8,
  parameter int PushBuffers = 16
) (
  input  logic clk_i,
  input  logic rst_ni,
  output logic idle_o,

  input  logic                                    command_valid_i,
  output logic                                    command_ready_o,
  input  logic [wqe_fetcher_pkg::CommandBits-1:0] command_data_i,

  output logic                                    read_valid_o,
  input  logic                                    read_ready_i,
  output logic [wqe_fetcher_pkg::ReadBits-1:0]    read_data_o,

  output logic                                    push_valid_o,
  input  logic                                    push_ready_i,
  output logic [wqe_fetcher_pkg::PushBits-1:0]    push_data_o
);

  localparam int SlotBits = $clog2(Slots);
  localparam int BufferBits = PushBuffers > 1 ? $clog2(PushBuffers) : 1;
  // Holds any number of blocks that can be ahead. A pushed WQE has at most 16.
  localparam int AheadBits = $clog2(Batches * (BatchBlocks > 16 ? BatchBlocks : 16) + 1);
  localparam int UsedBits = AheadBits + 1;

  typedef struct packed {
    logic [15:0] turn;
    logic [15:0] pcie_function;
    logic [23:0] qpn;
    logic [63:0] address;
    logic [3:0]  log_blocks;
  } ring_t;

  typedef struct packed {
    logic [15:0]          producer;
    logic [15:0]          requested;
    logic [6:0]           batches;
    logic [AheadBits-1:0] ahead;
    logic [UsedBits-1:0]  used;  // in this turn; it stops once its top bit is set
  } state_t;

  logic [123:0] rings[Slots];
  logic [39+2*AheadBits:0] states[Slots];
  logic [Slots-1:0] open_q;
  logic [SlotBits-1:0] slot_q;  // of the last command: no other slot can want a batch

  logic [23:0] push_qpns[PushBuffers];
  logic [15:0] push_positions[PushBuffers];
  logic [4:0] push_blocks[PushBuffers];
  logic [PushBuffers-1:0] offered_q, doomed_q;

  // The offered pushes of a QP that start in the `count` blocks from `from`.
  function automatic logic [PushBuffers-1:0] pushes_in(
      input logic [23:0] qpn, input logic [15:0] from, input logic [16:0] count);
    for (int b = 0; b < PushBuffers; b++) begin
      pushes_in[b] = offered_q[b] && push_qpns[b] == qpn &&
                     {1'b0, 16'(push_positions[b] - from)} < count;
    end
  endfunction

  function automatic logic [BufferBits-1:0] lowest(input logic [PushBuffers-1:0] bits);
    lowest = '0;
    for (int b = PushBuffers - 1; b >= 0; b--) begin
      if (bits[b]) lowest = BufferBits'(b);
    end
  endfunction

  function automatic logic [15:0] least(input logic [15:0] a, input logic [15:0] b);
    least = a < b ? a : b;
  endfunction

  wqe_fetcher_pkg::command_t command;
  ring_t ring;
  state_t state, commanded;
  logic [SlotBits-1:0] slot;
  logic [BufferBits-1:0] offered_buffer;
  logic unused_bits;
  assign command = command_data_i;
  assign slot = SlotBits'(command.slot);
  assign offered_buffer = BufferBits'(command.buffer);
  assign unused_bits = ^{command.slot, command.buffer, commanded.producer};
  assign ring = rings[slot_q];
  assign state = states[slot_q];
  assign commanded = states[slot];

  // The next batch of the slot.
  logic wants;
  logic [15:0] posted, ring_blocks, in_ring, read_blocks, blocks;
  assign posted = state.producer - state.requested;
  assign wants = open_q[slot_q] && posted != '0 && state.batches != 7'(Batches) &&
                 {1'b0, state.ahead} <= state.used;
  assign ring_blocks = 16'd1 << ring.log_blocks;
  assign in_ring = state.requested & (ring_blocks - 16'd1);
  assign read_blocks = least(least(16'(BatchBlocks), posted), ring_blocks - in_ring);

  // The operation of this cycle: free a push that is of no use, or else fetch, or take a command.
  logic read_free, push_free, advance, dooming, drops, fetches, uses_push, reads, takes;
  logic [PushBuffers-1:0] candidates;
  logic [BufferBits-1:0] buffer;
  assign advance = read_free && push_free;
  assign dooming = doomed_q != '0;
  assign drops = advance && dooming;
  assign fetches = advance && !dooming && wants;
  assign command_ready_o = !(dooming || wants);
  assign takes = command_valid_i && command_ready_o;
  assign idle_o = command_ready_o && !(read_valid_o || push_valid_o);

  always_comb begin
    candidates = doomed_q;
    if (fetches) candidates = pushes_in(ring.qpn, state.requested, 17'd1);
  end
  assign buffer = lowest(candidates);
  assign uses_push = fetches && candidates != '0 && 16'(push_blocks[buffer]) <= posted;
  assign reads = fetches && !uses_push;
  assign blocks = uses_push ? 16'(push_blocks[buffer]) : read_blocks;

  logic opens, progresses, closes, offers, withdraws;
  assign opens = takes && command.kind == wqe_fetcher_pkg::Open;
  assign progresses = takes && command.kind == wqe_fetcher_pkg::Progress;
  assign closes = takes && command.kind == wqe_fetcher_pkg::Close;
  assign offers = takes && command.kind == wqe_fetcher_pkg::Offer;
  assign withdraws = closes || (takes && command.kind == wqe_fetcher_pkg::Withdraw);

  always_ff @(posedge clk_i) begin
    if (opens) begin
      rings[slot] <= {
        command.turn, command.pcie_function, command.qpn, command.address, command.log_blocks
      };
      states[slot] <= {command.producer, command.position, (8 + 2 * AheadBits)'(0)};
    end
    if (progresses) begin
      states[slot] <= {
        command.producer,
        commanded.requested,
        commanded.batches - 7'(command.batches),
        commanded.ahead - AheadBits'(command.blocks),
        commanded.used[AheadBits] ? commanded.used : commanded.used + UsedBits'(command.blocks)
      };
    end
    if (fetches) begin
      states[slot_q] <= {
        state.producer,
        state.requested + blocks,
        state.batches + 7'd1,
        state.ahead + AheadBits'(blocks),
        state.used
      };
    end
    if (offers) begin
      push_qpns[offered_buffer] <= command.qpn;
      push_positions[offered_buffer] <= command.position;
      push_blocks[offered_buffer] <= command.blocks;
    end
    if (reads) begin
      read_data_o <= {
        6'(slot_q), ring.turn, ring.pcie_function, ring.address + 64'({in_ring, 6'd0}), 7'(blocks)
      };
    end
    if (uses_push) push_data_o <= {1'b1, 6'(slot_q), ring.turn, 10'(buffer)};
    if (drops) push_data_o <= wqe_fetcher_pkg::PushBits'(buffer);
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      open_q <= '0;
      slot_q <= '0;
      offered_q <= '0;
      doomed_q <= '0;
    end else begin
      if (takes) slot_q <= slot;
      if (opens || closes) open_q[slot] <= opens;
      if (offers) offered_q[offered_buffer] <= 1'b1;
      if (withdraws) doomed_q <= pushes_in(command.qpn, '0, '1);
      if (reads) doomed_q <= pushes_in(ring.qpn, state.requested, 17'(blocks));
      if (drops || uses_push) begin
        offered_q[buffer] <= 1'b0;
        doomed_q[buffer]  <= 1'b0;
      end
    end
  end

  stream_valid u_read (
    .clk_i,
    .rst_ni,
    .load_i (reads),
    .free_o (read_free),
    .valid_o(read_valid_o),
    .ready_i(read_ready_i)
  );

  stream_valid u_push (
    .clk_i,
    .rst_ni,
    .load_i (drops || uses_push),
    .free_o (push_free),
    .valid_o(push_valid_o),
    .ready_i(push_ready_i)
  );

  record_assertions #(
    .Bits(wqe_fetcher_pkg::CommandBits)
  ) u_command_rules (
    .clk_i,
    .rst_ni,
    .valid_i(command_valid_i),
    .ready_i(command_ready_o),
    .data_i (command_data_i)
  );

  record_assertions #(
    .Bits(wqe_fetcher_pkg::ReadBits)
  ) u_read_rules (
    .clk_i,
    .rst_ni,
    .valid_i(read_valid_o),
    .ready_i(read_ready_i),
    .data_i (read_data_o)
  );

  record_assertions #(
    .Bits(wqe_fetcher_pkg::PushBits)
  ) u_push_rules (
    .clk_i,
    .rst_ni,
    .valid_i(push_valid_o),
    .ready_i(push_ready_i),
    .data_i (push_data_o)
  );

endmodule
