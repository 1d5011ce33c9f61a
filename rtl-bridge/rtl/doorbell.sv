// The doorbell unit: decodes writes to the doorbell pages, and assembles WQEs that are pushed
// through them. docs/blocks/doorbell.md has the contract and the fields of each record.
module doorbell #(
  parameter int PushBuffers = 2
) (
  input  logic        clk_i,
  input  logic        rst_ni,
  input  logic [63:0] now_i,
  output logic        idle_o,
  output logic [63:0] wake_o,

  input  logic [31:0] settings_data_i,

  input  logic         write_valid_i,
  output logic         write_ready_o,
  input  logic [559:0] write_data_i,

  input  logic       released_valid_i,
  input  logic [7:0] released_data_i,

  output logic          send_valid_o,
  input  logic          send_ready_i,
  output logic [2135:0] send_data_o,

  output logic        event_valid_o,
  input  logic        event_ready_i,
  output logic [80:0] event_data_o
);

  localparam int SlotBits = PushBuffers > 1 ? $clog2(PushBuffers) : 1;
  localparam int Slots = 1 << SlotBits;
  localparam logic [11:0] CqArm = 12'h020;
  localparam logic [11:0] EqArm = 12'h040;
  localparam logic [11:0] EqUpdate = 12'h048;

  logic [7:0] buffers_q, held_q, held;
  logic [23:0] timeout_q;

  // ---- The write on offer

  logic [15:0] func, index, producer;
  logic [11:0] page, offset;
  logic [7:0] length;
  logic [511:0] data;
  logic [23:0] queue;
  logic [4:0] blocks;
  logic [30:0] half;
  logic arms_cq, updates_eq, begins, whole;

  assign {func, page, offset, length, data} = write_data_i;
  assign index = data[503:488];
  assign queue = data[479:456];
  assign blocks = data[453:448] == '0 ? 5'd1 : 5'((7'(data[453:448]) + 7'd3) >> 2);
  assign producer = index + 16'(blocks);
  assign half = {func, page, offset[10:8]};

  assign arms_cq = offset == CqArm && length == 8'd8;
  assign updates_eq = (offset == EqArm || offset == EqUpdate) && length == 8'd4;
  assign begins = offset[11] && offset[7:0] == '0 && length >= 8'd8;
  assign whole = length == 8'd64;

  // ---- Pushes of which pieces are still to come

  logic [Slots-1:0] open_q;
  (* mem2reg *) logic [30:0] halves_q[Slots];
  (* mem2reg *) logic [23:0] queues_q[Slots];
  (* mem2reg *) logic [63:0] began_q[Slots];
  logic [15:0] indices_q[Slots];
  logic [2:0] blocks_q[Slots];
  logic [1:0] filled_q[Slots];
  logic [511:0] pieces_q[4*Slots];

  logic in_half, in_queue;
  logic [SlotBits-1:0] of_half, of_queue, oldest, vacant;
  logic [63:0] first_began;

  always_comb begin
    in_half  = 1'b0;
    in_queue = 1'b0;
    of_half  = '0;
    of_queue = '0;
    if (write_valid_i && offset[11] && open_q != '0) begin
      for (int i = 0; i < Slots; i++) begin
        if (open_q[i] && halves_q[i] == half) begin
          in_half = 1'b1;
          of_half = i[SlotBits-1:0];
        end
        if (open_q[i] && halves_q[i][30:15] == func && queues_q[i] == queue) begin
          in_queue = 1'b1;
          of_queue = i[SlotBits-1:0];
        end
      end
    end
  end

  always_comb begin
    oldest      = '0;
    vacant = '0;
    first_began = '1;
    if (open_q != '0) begin
      for (int i = 0; i < Slots; i++) begin
        if (!open_q[i]) begin
          vacant = i[SlotBits-1:0];
        end else if (began_q[i] < first_began) begin
          oldest      = i[SlotBits-1:0];
          first_began = began_q[i];
        end
      end
    end
  end

  assign wake_o = open_q == '0 ? '1 : first_began + 64'(timeout_q);

  // ---- The cycle's work: at most one doorbell

  logic send_free, event_free, free, blocked, taken, keeps, opens, rings;
  logic continues, fits, completes, breaks;
  logic [SlotBits-1:0] slot;

  assign free = send_free && event_free;
  // An unfinished push to the same half or the same queue is rung first.
  assign blocked = begins && (in_half || in_queue);
  assign write_ready_o = free && !blocked;
  assign taken = write_valid_i && write_ready_o;
  assign slot = !write_valid_i ? oldest : in_half ? of_half : of_queue;

  assign held = held_q - (released_valid_i ? released_data_i : '0);
  assign keeps = taken && begins && whole && blocks <= 5'd4 && held < buffers_q;
  assign opens = keeps && blocks != 5'd1;
  assign rings = taken && begins && !opens;

  assign continues = taken && in_half;
  assign fits = continues && whole && offset[7:0] == {filled_q[slot], 6'b0};
  assign completes = fits && 3'(filled_q[slot]) + 3'd1 == blocks_q[slot];
  assign breaks = free && (write_valid_i ? blocked || continues && !fits : wake_o <= now_i);

  assign idle_o = !send_valid_o && !event_valid_o && !breaks;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      buffers_q <= '0;
      timeout_q <= '0;
      held_q    <= '0;
      open_q    <= '0;
    end else begin
      {buffers_q, timeout_q} <= settings_data_i;
      held_q <= held + 8'(keeps) - 8'(breaks);
      if (opens) open_q[vacant] <= 1'b1;
      if (completes || breaks) open_q[slot] <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (opens) begin
      halves_q[vacant]  <= half;
      queues_q[vacant]  <= queue;
      began_q[vacant]   <= now_i;
      indices_q[vacant] <= index;
      blocks_q[vacant]  <= blocks[2:0];
    end
    if (opens || fits) begin
      filled_q[opens ? vacant : slot] <= offset[7:6] + 2'd1;
      pieces_q[{opens ? vacant : slot, offset[7:6]}] <= data;
    end
  end

  // ---- Outputs

  logic [2135:0] send_q;
  logic [80:0] event_q;

  assign send_data_o  = send_q;
  assign event_data_o = event_q;

  stream_valid u_send (
    .clk_i,
    .rst_ni,
    .load_i (rings || completes || breaks),
    .free_o (send_free),
    .valid_o(send_valid_o),
    .ready_i(send_ready_i)
  );

  stream_valid u_event (
    .clk_i,
    .rst_ni,
    .load_i (taken && (arms_cq || updates_eq)),
    .free_o (event_free),
    .valid_o(event_valid_o),
    .ready_i(event_ready_i)
  );

  always_ff @(posedge clk_i) begin
    if (rings) begin
      send_q <= {func, page, queue, producer, index, 4'(keeps), keeps ? data : 512'b0, 1536'b0};
    end else if (completes || breaks) begin
      send_q[2135:2048] <= {
        halves_q[slot][30:3],
        queues_q[slot],
        indices_q[slot] + 16'(blocks_q[slot]),
        indices_q[slot],
        completes ? 4'(blocks_q[slot]) : 4'd0
      };
      for (int i = 0; i < 4; i++) begin
        if (breaks || i[1:0] > filled_q[slot]) begin
          send_q[2047-512*i-:512] <= '0;
        end else begin
          send_q[2047-512*i-:512] <= i[1:0] == filled_q[slot] ? data : pieces_q[{slot, i[1:0]}];
        end
      end
    end

    if (taken && arms_cq) begin
      event_q <= {2'd0, func, page, data[471:448], data[503:480], data[509:508], data[504]};
    end else if (taken) begin
      event_q <= {offset == EqArm ? 2'd1 : 2'd2, func, page, 16'b0, data[511:480], 3'b0};
    end
  end

  record_assertions #(
    .Bits(560)
  ) u_write_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(write_valid_i),
    .ready_i(write_ready_o),
    .data_i (write_data_i)
  );

  record_assertions #(
    .Bits(2136)
  ) u_send_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(send_valid_o),
    .ready_i(send_ready_i),
    .data_i (send_data_o)
  );

  record_assertions #(
    .Bits(81)
  ) u_event_assertions (
    .clk_i,
    .rst_ni,
    .valid_i(event_valid_o),
    .ready_i(event_ready_i),
    .data_i (event_data_o)
  );

endmodule
