// Which line of the data array has which key. A line is in a set or in a slot of the victim buffer,
// and an eviction swaps the two, so no data moves. Each set is kept in order, next victim last.
module qp_cache_directory #(
  parameter int Sets = 2,
  parameter int Ways = 2,
  parameter int Slots = 2,
  parameter int Fifo = 0,
  parameter int NumberBits = 3
) (
  input  logic clk_i,
  input  logic rst_ni,

  input  logic                             look_i,
  input  logic [qp_cache_pkg::KeyBits-1:0] key_i,
  output logic                             found_o,   // always, without look_i
  output logic                             in_set_o,
  output logic [NumberBits-1:0]            line_o,    // a free line if the key is not found
  output logic                             full_o,    // the key's set
  input  logic                             use_i,     // puts the line at the front of its set

  // The slot that the last look found, or that took the line which it evicted.
  output logic [qp_cache_pkg::KeyBits-1:0] victim_key_o,
  output logic [NumberBits-1:0]            victim_line_o,
  input  logic                             drop_i
);

  localparam int KeyBits = qp_cache_pkg::KeyBits;
  localparam int SetBits = Sets > 1 ? $clog2(Sets) : 1;
  localparam int SlotBits = $clog2(Slots);
  localparam int WayBits = 1 + KeyBits + NumberBits;  // valid, key, line
  localparam int RowBits = Ways * WayBits;

  logic [RowBits-1:0] rows[Sets];
  logic [KeyBits+NumberBits-1:0] slots[Slots];
  // The arrays have no reset: until it is first written, a place stands for its own line.
  logic [Sets-1:0] row_written_q;
  logic [Slots-1:0] slot_written_q;
  logic [Slots-1:0] slot_valid_q;
  logic [SlotBits-1:0] victim_q;

  logic [SetBits-1:0] set;
  logic [RowBits-1:0] row;
  logic [SlotBits-1:0] slot;
  logic in_slot;
  int way;

  function automatic logic [RowBits-1:0] empty_row(input logic [SetBits-1:0] of_set);
    for (int w = 0; w < Ways; w++) begin
      empty_row[w*WayBits+:WayBits] = WayBits'(NumberBits'(Slots + 32'(of_set) * Ways + w));
    end
  endfunction

  // Ways if the key is not in the row.
  function automatic int way_in(input logic [RowBits-1:0] of_row, input logic [KeyBits-1:0] key);
    way_in = Ways;
    for (int w = 0; w < Ways; w++) begin
      if (of_row[w*WayBits+NumberBits+:KeyBits+1] == {1'b1, key}) way_in = w;
    end
  endfunction

  // {1, the slot of the key}, or else {0, a free slot}.
  function automatic logic [SlotBits:0] slot_for(input logic [KeyBits-1:0] key);
    slot_for = '0;
    for (int s = 0; s < Slots; s++) begin
      if (!slot_valid_q[s]) begin
        if (!slot_for[SlotBits]) slot_for = {1'b0, SlotBits'(s)};
      end else if (slots[s][NumberBits+:KeyBits] == key) begin
        slot_for = {1'b1, SlotBits'(s)};
      end
    end
  endfunction

  // The ways before `from` move back by one, over it.
  function automatic logic [RowBits-1:0] with_front(input logic [RowBits-1:0] old, input int from,
                                                    input logic [WayBits-1:0] front);
    with_front = old;
    with_front[WayBits-1:0] = front;
    for (int w = 1; w < Ways; w++) begin
      if (w <= from) with_front[w*WayBits+:WayBits] = old[(w-1)*WayBits+:WayBits];
    end
  endfunction

  assign set = SetBits'((32'(key_i[23:0]) + 32'(key_i[39:24])) % Sets);
  assign row = row_written_q[set] ? rows[set] : empty_row(set);
  assign way = look_i ? way_in(row, key_i) : 0;
  assign in_set_o = way != Ways;

  always_comb begin
    {in_slot, slot} = '0;
    if (!in_set_o) {in_slot, slot} = slot_for(key_i);
  end

  assign found_o = in_set_o || in_slot;
  assign full_o = row[RowBits-1];
  assign line_o = in_set_o ? row[way*WayBits+:NumberBits] :
                  slot_written_q[slot] ? slots[slot][NumberBits-1:0] : NumberBits'(slot);

  logic place, reorder;
  logic [KeyBits+NumberBits-1:0] evicted;
  assign evicted = row[RowBits-WayBits+:WayBits-1];
  assign place   = use_i && !in_set_o;
  assign reorder = Fifo != 0 ? place : use_i;

  always_ff @(posedge clk_i) begin
    if (look_i) begin
      victim_q <= slot;
      {victim_key_o, victim_line_o} <= use_i ? evicted : {key_i, line_o};
    end
    if (reorder) rows[set] <= with_front(row, way, {1'b1, key_i, line_o});
    if (place) slots[slot] <= evicted;
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      row_written_q  <= '0;
      slot_written_q <= '0;
      slot_valid_q   <= '0;
    end else if (place) begin
      row_written_q[set]   <= 1'b1;
      slot_written_q[slot] <= 1'b1;
      slot_valid_q[slot]   <= full_o;
    end else if (drop_i) begin
      slot_valid_q[victim_q] <= 1'b0;
    end
  end

endmodule
