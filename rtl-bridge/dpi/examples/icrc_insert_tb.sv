// The reference icrc_insert under three kinds of check: vectors from `rnicsim vectors icrc`, the
// block's predictor, and the whole-NIC scoreboard, for which the bench plays the rest of a NIC.
// +fault=NAME plants a fault: vectors, predictor, frame, write or completion.
module icrc_insert_tb;
  import rnicsim_pkg::*;

  // verilator lint_off UNUSEDPARAM
  `include "icrc_insert.svh"
  // verilator lint_on UNUSEDPARAM
  localparam int Width = IcrcInsertWidth;
  localparam int Lanes = Width / 8;

  typedef struct packed {
    logic             user;
    logic             last;
    logic [Lanes-1:0] keep;
    logic [Width-1:0] data;
  } beat_t;

  logic clk = 0, rst_n = 0, unused_idle;
  logic in_valid = 0, in_ready, out_valid, out_ready = 0;
  beat_t in_beat = '0, out_beat;

  icrc_insert #(.Width(Width)) u_dut (
    .clk_i       (clk),
    .rst_ni      (rst_n),
    .idle_o      (unused_idle),
    .in_tvalid_i (in_valid),
    .in_tready_o (in_ready),
    .in_tdata_i  (in_beat.data),
    .in_tkeep_i  (in_beat.keep),
    .in_tlast_i  (in_beat.last),
    .in_tuser_i  (in_beat.user),
    .out_tvalid_o(out_valid),
    .out_tready_i(out_ready),
    .out_tdata_o (out_beat.data),
    .out_tkeep_o (out_beat.keep),
    .out_tlast_o (out_beat.last),
    .out_tuser_o (out_beat.user)
  );

  string fault = "";
  chandle block, builder, appender, nic;
  beat_t to_send[$], received[$];
  bytes_t frame_in, frame_out, latest_frame;
  logic [IcrcInsertInBits-1:0] stimulus[IcrcInsertInWords];
  logic [IcrcInsertOutBits-1:0] response[IcrcInsertOutWords];

  function automatic void check(chandle model, int result);
    if (result == Error) $fatal(1, "%s", rnicsim_error());
    if (result == Mismatch) $fatal(1, "%s", rnicsim_mismatch(model, 0, "text"));
  endfunction

  // Adds a beat's bytes to a frame, and clears the lanes that hold none.
  function automatic beat_t collect(beat_t beat, inout bytes_t frame);
    for (int lane = 0; lane < Lanes; lane++) begin
      if (beat.keep[lane]) frame.push_back(beat.data[8*lane+:8]);
      else beat.data[8*lane+:8] = 0;
    end
    beat.user &= beat.last;
    return beat;
  endfunction

  // One clock cycle: drives with random stalls, and tells the predictor of each whole frame.
  task automatic tick();
    bit taken;
    beat_t beat;
    if (!in_valid && to_send.size() != 0 && $urandom_range(3) != 0) begin
      in_valid = 1;
      in_beat  = to_send.pop_front();
    end
    out_ready = $urandom_range(3) != 0;
    #1 taken = in_valid && in_ready;
    if (taken) beat = collect(in_beat, frame_in);
    if (taken && beat.last) begin
      check(block, block_input(block, "in", frame_in, beat.user));
      frame_in.delete();
    end
    if (out_valid && out_ready) begin
      beat = collect(out_beat, frame_out);
      received.push_back(beat);
      if (beat.last) begin
        if (fault == "predictor") frame_out[0] = frame_out[0] ^ 1;
        check(block, block_output(block, "out", frame_out, beat.user));
        latest_frame = frame_out;
        frame_out.delete();
      end
    end
    clk = 1;
    #1 clk = 0;
    if (taken) in_valid = 0;
  endtask

  task automatic drain();
    while (to_send.size() != 0) tick();
    repeat (100) tick();
  endtask

  task automatic play_vectors();
    $readmemh("icrc_insert_in.hex", stimulus);
    $readmemh("icrc_insert_out.hex", response);
    for (int i = 0; i < IcrcInsertInWords; i++) to_send.push_back(stimulus[i]);
    drain();
    if (fault == "vectors") received[3] = received[3] ^ 1;
    if (received.size() != IcrcInsertOutWords) $fatal(1, "%0d beats came", received.size());
    for (int i = 0; i < IcrcInsertOutWords; i++) begin
      if (received[i] != response[i]) $fatal(1, "beat %0d differs from the vectors", i);
    end
  endtask

  bytes_t headers;

  function automatic void set(string field, longint unsigned value);
    check(builder, set_field(builder, "headers", field, headers, value));
  endfunction

  // Starts the headers of a packet from host `from` to host `to`, each of which has QP 0x10 + host.
  function automatic void address(longint from, longint to, longint opcode);
    headers.delete();
    set("eth.source", 64'h0200_0000_0000 + from);
    set("eth.destination", 64'h0200_0000_0000 + to);
    set("ip.source_low", 64'hFFFF_C000_0200 + from);
    set("ip.destination_low", 64'hFFFF_C000_0200 + to);
    set("bth.pkey", 64'hFFFF);
    set("bth.destination_qp", 64'h10 + to);
    set("bth.opcode", opcode);
  endfunction

  // The builder's predictor makes the frame, which has no ICRC yet.
  function automatic bytes_t build(bytes_t payload);
    bytes_t frame;
    bit unused_bad;
    set("payload_length", 64'(payload.size()));
    check(builder, block_input(builder, "headers", headers));
    if (payload.size() != 0) check(builder, block_input(builder, "payload", payload));
    if (block_predict(builder, "frames", frame, unused_bad) <= 0) $fatal(1, "no frame was built");
    return frame;
  endfunction

  function automatic void arrive(bytes_t payload);
    bytes_t frame = build(payload);
    bit unused_bad;
    check(appender, block_input(appender, "in", frame));
    if (block_predict(appender, "out", frame, unused_bad) <= 0) $fatal(1, "no frame was built");
    check(nic, nic_frame_in(nic, frame));
  endfunction

  task automatic transmit(bytes_t payload);
    bytes_t frame = build(payload);
    for (int start = 0; start < frame.size(); start += Lanes) begin
      beat_t beat = '0;
      for (int lane = 0; lane < Lanes && start + lane < frame.size(); lane++) begin
        beat.keep[lane] = 1;
        beat.data[8*lane+:8] = frame[start+lane];
      end
      beat.last = start + Lanes >= frame.size();
      to_send.push_back(beat);
    end
    drain();
    check(nic, nic_frame_out(nic, latest_frame));
  endtask

  // Host 1 sends a message, and receives one.
  task automatic play_nic();
    bytes_t message, nothing;
    nothing.delete();
    for (int i = 0; i < 100; i++) message.push_back(8'($urandom()));
    check(nic, rnicsim_nic_add_qp(nic, {"qpn=0x11 mac=02:00:00:00:00:01 ip=192.0.2.1 mtu=1024 ",
          "peer_qpn=0x12 peer_mac=02:00:00:00:00:02 peer_ip=192.0.2.2"}));
    check(nic, rnicsim_nic_add_region(nic, "key=7 address=0x1000 length=0x2000"));
    check(nic, nic_host_write(nic, 64'h1000, message));

    check(nic, rnicsim_nic_post_send(nic, "qpn=0x11 wr_id=1 opcode=send sge=0x1000:100:7"));
    address(1, 2, 'h04);  // SEND Only
    if (fault == "frame") set("bth.psn", 1);
    transmit(message);
    address(2, 1, 'h11);  // Acknowledge
    if (fault != "completion") arrive(nothing);
    check(nic, rnicsim_nic_completion(nic, "qpn=0x11 queue=send wr_id=1"));

    check(nic, rnicsim_nic_post_receive(nic, "qpn=0x11 wr_id=2 sge=0x2000:512:7"));
    address(2, 1, 'h04);
    set("bth.ack_request", 1);
    arrive(message);
    check(nic, nic_memory_write(nic, fault == "write" ? 64'h2800 : 64'h2000, message));
    check(nic, rnicsim_nic_completion(nic, "qpn=0x11 queue=receive wr_id=2 byte_len=100"));
    address(1, 2, 'h11);
    set("aeth.msn", 1);
    transmit(nothing);
  endtask

  initial begin
    void'($value$plusargs("fault=%s", fault));
    if (rnicsim_api_version() < ApiVersion) $fatal(1, "librnicsim.so is too old");
    block    = rnicsim_open("icrc_insert", "");
    appender = rnicsim_open("icrc_insert", "");
    builder  = rnicsim_open("builder", "");
    nic      = rnicsim_open("nic", "");
    #1 clk = 1;
    #1 clk = 0;
    rst_n = 1;
    play_vectors();
    play_nic();
    check(block, rnicsim_finish(block));
    check(nic, rnicsim_finish(nic));
    $display("PASS: %0d frames of the block, %0d outputs of the NIC",
             rnicsim_count(block, "compared"), rnicsim_count(nic, "compared"));
    $finish;
  end

endmodule
