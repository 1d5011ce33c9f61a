// A set-associative write-back cache of QP contexts, which does one operation a cycle.
// The defaults are small enough to synthesise without SRAM macros. Contract: docs/blocks/cache.md.
module qp_cache #(
  parameter int Entries = 8,
  parameter int Ways = 4,
  parameter int LineBits = 64,
  parameter int Fifo = 0,  // replacement: 0 for LRU
  parameter int Blocking = 0,
  parameter int Misses = 2,
  parameter int Transfers = 8,
  parameter int Holders = 3  // the most holds at one time
) (
  input  logic clk_i,
  input  logic rst_ni,
  output logic idle_o,

  input  logic                                           request_valid_i,
  output logic                                           request_ready_o,
  input  logic [qp_cache_pkg::RequestBits+LineBits-1:0]  request_data_i,

  output logic                                           response_valid_o,
  input  logic                                           response_ready_i,
  output logic [qp_cache_pkg::ResponseBits+LineBits-1:0] response_data_o,

  output logic                                           memory_valid_o,
  input  logic                                           memory_ready_i,
  output logic [qp_cache_pkg::MemoryBits+LineBits-1:0]   memory_data_o,

  input  logic                                           fill_valid_i,
  output logic                                           fill_ready_o,
  input  logic [qp_cache_pkg::FillBits+LineBits-1:0]     fill_data_i,

  input  logic                                           written_valid_i,
  output logic                                           written_ready_o,
  input  logic [qp_cache_pkg::TransferTagBits-1:0]       written_data_i
);

  localparam int KeyBits = qp_cache_pkg::KeyBits;
  localparam int TagBits = qp_cache_pkg::TagBits;
  // Every line of the victim buffer is held or has a transfer.
  localparam int Lines = Entries + Holders + Transfers;
  localparam int NumberBits = $clog2(Lines);
  localparam int UserBits = $clog2(Holders + 1);
  localparam int BackTagBits = $clog2(Transfers);

  typedef struct packed {
    logic [UserBits-1:0] users;
    logic filling;
    logic moving;  // filling, or being written back
    logic loaded;
    logic dirty;
    logic waited_for;  // by a list of reads, which are known by their tags
    logic [TagBits-1:0] first_tag;
    logic [TagBits-1:0] last_tag;
  } state_t;

  logic [LineBits-1:0] data[Lines];
  logic [UserBits+5+2*TagBits-1:0] states[Lines];
  logic [TagBits-1:0] next_tags[2**TagBits];
  logic [2**TagBits-1:0] waiting_q;

  // What the last operation left to do: answer the reads that waited, then settle a victim.
  logic answering_q, settling_q;
  logic [NumberBits-1:0] answer_line_q;
  logic [TagBits-1:0] answer_tag_q;

  logic [1:0] kind;
  logic write, fill_error;
  logic [TagBits-1:0] tag;
  logic [KeyBits-1:0] request_key, back_key, victim_key, key;
  assign {kind, write, tag, request_key} = request_data_i[LineBits+:qp_cache_pkg::RequestBits];
  assign fill_error = fill_data_i[LineBits];

  // The operation of this cycle.
  logic advance, busy, accepts, half_empty, transfers_idle;
  logic answer, settle, filled, written, back, request;
  assign busy = answering_q || settling_q;
  assign answer = advance && answering_q;
  assign settle = advance && settling_q && !answering_q;
  assign fill_ready_o = advance && !busy;
  assign written_ready_o = fill_ready_o && !fill_valid_i;
  assign request_ready_o = written_ready_o && !written_valid_i && accepts && !waiting_q[tag];
  assign filled = fill_valid_i && fill_ready_o;
  assign written = written_valid_i && written_ready_o;
  assign back = filled || written;
  assign request = request_valid_i && request_ready_o;
  assign idle_o = transfers_idle && !(busy || response_valid_o);

  // Its line.
  logic found, in_set, set_full;
  logic [NumberBits-1:0] found_line, victim_line, line;
  state_t state, next;
  assign key = back ? back_key : request_key;
  assign line = answering_q ? answer_line_q : settling_q ? victim_line : found_line;
  assign state = found ? states[line] : '0;

  // What it does.
  logic accesses, reads, releases, stores, prefetches, uses, fetches, waits, responds;
  logic let_go, writes_back, drops;
  assign accesses = request && (kind == qp_cache_pkg::Access || kind == qp_cache_pkg::Hold);
  assign reads = accesses && !write;
  assign releases = request && kind == qp_cache_pkg::Release && state.users != '0;
  assign stores = write && (accesses || releases);
  assign prefetches = request && kind == qp_cache_pkg::Prefetch && !found && half_empty;
  assign uses = accesses || prefetches;
  assign waits = reads && (state.filling || !state.loaded);
  assign fetches = prefetches || (waits && !state.filling);
  assign responds = answer || (reads && !waits);
  assign let_go = settle && state.users == '0 && !state.moving;
  assign writes_back = let_go && state.dirty;
  assign drops = let_go && !state.dirty;

  assign next.users = state.users + UserBits'(accesses && kind == qp_cache_pkg::Hold) -
                      UserBits'(releases);
  assign next.filling = fetches || (state.filling && !back);
  assign next.moving = fetches || writes_back || (state.moving && !back);
  assign next.loaded = state.loaded || stores || (filled && !fill_error);
  assign next.dirty = stores || (state.dirty && !writes_back);
  assign next.waited_for = waits || (state.waited_for && !back);
  assign next.first_tag = state.waited_for ? state.first_tag : tag;
  assign next.last_tag = waits ? tag : state.last_tag;

  always_ff @(posedge clk_i) begin
    if (uses || releases || back || writes_back) states[line] <= next;
    if (stores || (filled && !state.loaded)) begin
      data[line] <= filled ? fill_data_i[LineBits-1:0] : request_data_i[LineBits-1:0];
    end
    if (waits && state.waited_for) next_tags[state.last_tag] <= tag;
    if (responds) begin
      response_data_o <= {
        answer ? answer_tag_q : tag, !state.loaded, state.loaded ? data[line] : LineBits'(0)
      };
    end
    if (advance) begin
      answer_line_q <= line;
      answer_tag_q  <= answering_q ? next_tags[answer_tag_q] : state.first_tag;
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      answering_q <= 1'b0;
      settling_q  <= 1'b0;
      waiting_q   <= '0;
    end else if (answer) begin
      answering_q <= answer_tag_q != state.last_tag;
      waiting_q[answer_tag_q] <= 1'b0;
    end else if (advance) begin
      answering_q <= filled && state.waited_for;
      settling_q  <= !in_set && (uses ? set_full : back || releases);
      if (waits) waiting_q[tag] <= 1'b1;
    end
  end

  stream_valid u_response (
    .clk_i,
    .rst_ni,
    .load_i (responds),
    .free_o (advance),
    .valid_o(response_valid_o),
    .ready_i(response_ready_i)
  );

  qp_cache_directory #(
    .Sets      (Entries / Ways),
    .Ways      (Ways),
    .Slots     (Holders + Transfers),
    .Fifo      (Fifo),
    .NumberBits(NumberBits)
  ) u_directory (
    .clk_i,
    .rst_ni,
    .look_i       (back || request),
    .key_i        (key),
    .found_o      (found),
    .in_set_o     (in_set),
    .line_o       (found_line),
    .full_o       (set_full),
    .use_i        (uses),
    .victim_key_o (victim_key),
    .victim_line_o(victim_line),
    .drop_i       (drops)
  );

  logic [BackTagBits-1:0] back_tag;
  logic unused_tag_bits;
  assign back_tag = fill_valid_i ? fill_data_i[LineBits+1+:BackTagBits] :
                                   written_data_i[BackTagBits-1:0];
  assign unused_tag_bits = ^{written_data_i, fill_data_i[LineBits+:qp_cache_pkg::FillBits]};

  qp_cache_transfers #(
    .LineBits (LineBits),
    .Misses   (Misses),
    .Transfers(Transfers),
    .Blocking (Blocking)
  ) u_transfers (
    .clk_i,
    .rst_ni,
    .idle_o      (transfers_idle),
    .accepts_o   (accepts),
    .half_empty_o(half_empty),
    .read_i      (fetches),
    .write_i     (writes_back),
    .key_i       (settling_q ? victim_key : request_key),
    .data_i      (LineBits'(data[line])),  // without the cast, yosys 0.23 fails an assertion
    .filled_i    (filled),
    .written_i   (written),
    .back_tag_i  (back_tag),
    .back_key_o  (back_key),
    .memory_valid_o,
    .memory_ready_i,
    .memory_data_o
  );

  record_assertions #(
    .Bits(qp_cache_pkg::RequestBits + LineBits)
  ) u_request_rules (
    .clk_i,
    .rst_ni,
    .valid_i(request_valid_i),
    .ready_i(request_ready_o),
    .data_i (request_data_i)
  );

  record_assertions #(
    .Bits(qp_cache_pkg::ResponseBits + LineBits)
  ) u_response_rules (
    .clk_i,
    .rst_ni,
    .valid_i(response_valid_o),
    .ready_i(response_ready_i),
    .data_i (response_data_o)
  );

  record_assertions #(
    .Bits(qp_cache_pkg::MemoryBits + LineBits)
  ) u_memory_rules (
    .clk_i,
    .rst_ni,
    .valid_i(memory_valid_o),
    .ready_i(memory_ready_i),
    .data_i (memory_data_o)
  );

  record_assertions #(
    .Bits(qp_cache_pkg::FillBits + LineBits)
  ) u_fill_rules (
    .clk_i,
    .rst_ni,
    .valid_i(fill_valid_i),
    .ready_i(fill_ready_o),
    .data_i (fill_data_i)
  );

  record_assertions #(
    .Bits(qp_cache_pkg::TransferTagBits)
  ) u_written_rules (
    .clk_i,
    .rst_ni,
    .valid_i(written_valid_i),
    .ready_i(written_ready_o),
    .data_i (written_data_i)
  );

endmodule
