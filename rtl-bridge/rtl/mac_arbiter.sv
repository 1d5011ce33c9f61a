// Decides what the wire carries and from which byte time: a pause frame if a receive buffer calls
// for one, or else the first frame of a queue. Contract: docs/blocks/mac.md.
module mac_arbiter #(
  parameter int Width     = 512,  // and no other: a pause frame is one beat
  parameter int WordBytes = 32    // byte times on the wire in each cycle
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  input  logic [63:0]        now_i,
  output logic               idle_o,
  output logic [63:0]        wake_o,

  input  logic               registers_valid_i,
  input  logic [55:0]        registers_data_i,
  input  logic               link_down_data_i,
  input  logic [7:0]         paused_data_i,
  input  logic [255:0]       levels_data_i,  // priority 7 first

  // Whether the frame loops back, and its length with the FCS.
  input  logic               queue0_valid_i,
  output logic               queue0_ready_o,
  input  logic [16:0]        queue0_data_i,
  input  logic               queue1_valid_i,
  output logic               queue1_ready_o,
  input  logic [16:0]        queue1_data_i,
  input  logic               queue2_valid_i,
  output logic               queue2_ready_o,
  input  logic [16:0]        queue2_data_i,
  input  logic               queue3_valid_i,
  output logic               queue3_ready_o,
  input  logic [16:0]        queue3_data_i,
  input  logic               queue4_valid_i,
  output logic               queue4_ready_o,
  input  logic [16:0]        queue4_data_i,
  input  logic               queue5_valid_i,
  output logic               queue5_ready_o,
  input  logic [16:0]        queue5_data_i,
  input  logic               queue6_valid_i,
  output logic               queue6_ready_o,
  input  logic [16:0]        queue6_data_i,
  input  logic               queue7_valid_i,
  output logic               queue7_ready_o,
  input  logic [16:0]        queue7_data_i,

  output logic               grant_valid_o,
  output logic [8:0]         grant_data_o,  // is a pause frame, priority, first byte time

  output logic               control_tvalid_o,
  input  logic               control_tready_i,
  output logic [Width-1:0]   control_tdata_o,
  output logic [Width/8-1:0] control_tkeep_o,
  output logic               control_tlast_o,
  output logic               control_tuser_o
);

  localparam int WordShift = $clog2(WordBytes);
  localparam logic [15:0] PreambleAndGap = 16'd20;

  logic [7:0] valid, loops, ready, full, pausing, taken;
  logic [135:0] heads;

  assign valid = {queue7_valid_i, queue6_valid_i, queue5_valid_i, queue4_valid_i,
                  queue3_valid_i, queue2_valid_i, queue1_valid_i, queue0_valid_i};
  assign heads = {queue7_data_i, queue6_data_i, queue5_data_i, queue4_data_i,
                  queue3_data_i, queue2_data_i, queue1_data_i, queue0_data_i};
  assign {queue7_ready_o, queue6_ready_o, queue5_ready_o, queue4_ready_o,
          queue3_ready_o, queue2_ready_o, queue1_ready_o, queue0_ready_o} = taken;

  logic [63:0] free_q;  // the byte time at which the gap after the latest frame ends
  logic [63:0] free_word, start, frame_wake, refresh, storm_deadline;
  logic open, due, send_pause, send_data, watch_idle;
  logic [2:0] chosen;
  logic [15:0] byte_times;
  logic [271:0] pause_frame;
  logic [31:0] crc;

  // A frame that loops back waits for room in its own receive buffer.
  assign ready = valid & ~paused_data_i & ~(loops & full);

  assign free_word  = free_q >> WordShift;
  assign open       = now_i >= free_word && !control_tvalid_o;
  assign send_pause = open && due;
  assign send_data  = open && !due && ready != '0;
  assign taken      = 8'(send_data) << chosen;
  assign start      = now_i == free_word ? free_q : now_i << WordShift;
  assign byte_times = PreambleAndGap + (due ? 16'd64 : heads[17*chosen+:16]);

  assign frame_wake = due || ready != '0 ? free_word : refresh;
  assign wake_o     = frame_wake < storm_deadline ? frame_wake : storm_deadline;
  assign idle_o     = !grant_valid_o && !control_tvalid_o && watch_idle;

  mac_buffer_watch u_watch (
    .clk_i,
    .rst_ni,
    .now_i,
    .idle_o   (watch_idle),
    .wake_o   (storm_deadline),
    .write_i  (registers_valid_i),
    .address_i(registers_data_i[55:48]),
    .data_i   (registers_data_i[47:0]),
    .levels_i (levels_data_i),
    .full_o   (full),
    .pausing_o(pausing)
  );

  mac_announcer u_announcer (
    .clk_i,
    .rst_ni,
    .now_i,
    .wake_o     (refresh),
    .write_i    (registers_valid_i),
    .address_i  (registers_data_i[55:48]),
    .data_i     (registers_data_i[47:0]),
    .wanted_i   (pausing),
    .link_down_i(link_down_data_i),
    .due_o      (due),
    .frame_o    (pause_frame),
    .send_i     (send_pause)
  );

  mac_ets u_ets (
    .clk_i,
    .rst_ni,
    .write_i  (registers_valid_i),
    .address_i(registers_data_i[55:48]),
    .data_i   (registers_data_i[15:0]),
    .ready_i  (ready),
    .chosen_o (chosen),
    .charge_i (send_data),
    .bytes_i  (byte_times)
  );

  mac_crc #(
    .Width(480)
  ) u_crc (
    .enable_i(send_pause),
    .crc_i   (32'hFFFF_FFFF),
    .data_i  (480'(pause_frame)),
    .count_i (7'd60),
    .crc_o   (crc)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      free_q           <= '0;
      grant_valid_o    <= 1'b0;
      control_tvalid_o <= 1'b0;
    end else begin
      if (send_pause || send_data) free_q <= start + 64'(byte_times);
      grant_valid_o    <= send_pause || send_data;
      control_tvalid_o <= send_pause || (control_tvalid_o && !control_tready_i);
    end
  end

  always_ff @(posedge clk_i) begin
    grant_data_o <= {due, due ? 3'd0 : chosen, start[4:0] & 5'(WordBytes - 1)};
    if (send_pause) control_tdata_o <= {~crc, 480'(pause_frame)};
  end

  assign control_tkeep_o = '1;
  assign control_tlast_o = 1'b1;
  assign control_tuser_o = 1'b0;

  for (genvar i = 0; i < 8; i++) begin : gen_queue
    assign loops[i] = heads[17*i+16];

    record_assertions #(
      .Bits(17)
    ) u_assertions (
      .clk_i,
      .rst_ni,
      .valid_i(valid[i]),
      .ready_i(taken[i]),
      .data_i (heads[17*i+:17])
    );
  end

  stream_assertions #(
    .Width(Width)
  ) u_control_assertions (
    .clk_i,
    .rst_ni,
    .tvalid_i(control_tvalid_o),
    .tready_i(control_tready_i),
    .tdata_i (control_tdata_o),
    .tkeep_i (control_tkeep_o),
    .tlast_i (control_tlast_o),
    .tuser_i (control_tuser_o)
  );

endmodule
