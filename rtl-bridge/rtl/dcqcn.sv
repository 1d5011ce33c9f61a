// DCQCN's notification point, reaction point and rate limiter, for one event at a time on a state
// that comes with it. It has no timers: a flow catches up from its timestamps, a step a cycle.
// Contract: docs/blocks/dcqcn.md.
module dcqcn (
  input  logic                 clk_i,
  input  logic                 rst_ni,
  output logic                 idle_o,

  input  logic                 registers_valid_i,
  output logic                 registers_ready_o,
  input  dcqcn_pkg::register_t registers_data_i,

  input  logic                 request_valid_i,
  output logic                 request_ready_o,
  input  dcqcn_pkg::request_t  request_data_i,

  input  logic                 context_valid_i,
  output logic                 context_ready_o,
  input  dcqcn_pkg::flow_t     context_data_i,

  output logic                 response_valid_o,
  input  logic                 response_ready_i,
  output dcqcn_pkg::response_t response_data_o,

  output logic                 update_valid_o,
  input  logic                 update_ready_i,
  output dcqcn_pkg::flow_t     update_data_o
);

  localparam logic [3:0] StIdle = 4'd0;
  localparam logic [3:0] StLoad = 4'd1;
  localparam logic [3:0] StNotify = 4'd2;
  localparam logic [3:0] StTimer = 4'd3;  // how many increases the timer owes
  localparam logic [3:0] StRaise = 4'd4;  // one increase, or a straight run of them
  localparam logic [3:0] StPace = 4'd5;
  localparam logic [3:0] StBytes = 4'd6;  // how many increases the byte counter owes
  localparam logic [3:0] StCheck = 4'd7;  // whether a CNP counts, and alpha's periods since the cut
  localparam logic [3:0] StDecay = 4'd8;  // one bit of those periods, by squaring
  localparam logic [3:0] StCut = 4'd9;

  // The paper's values, at 100 Gb/s and 322.265625 MHz.
  localparam logic [32*dcqcn_pkg::Registers-1:0] Defaults = {
    64'h275_6CD0_0000, 32'd645, 32'd0, 32'd16114, 32'd17725, 32'd17725, 32'd10_000_000, 32'd5,
    32'h8000_0000, 32'h80_0000, 32'd200_000, 32'd40_000, 32'd1000, 32'd100_000_000
  };

  // A value times a fraction of dcqcn_pkg::One, rounded.
  function automatic logic [31:0] scale(input logic [31:0] value, input logic [31:0] fraction);
    scale = 32'((64'(value) * 64'(fraction) + 64'h4000_0000) >> 31);
  endfunction

  // Long division. By zero, it gives all ones.
  function automatic logic [63:0] divide(input logic [63:0] whole, input logic [31:0] part);
    logic [32:0] rest;
    logic [63:0] digits;
    rest   = '0;
    digits = whole;
    for (int i = 0; i < 64; i++) begin
      rest   = {rest[31:0], digits[63]};
      digits = {digits[62:0], rest >= 33'(part)};
      rest   = digits[0] ? rest - 33'(part) : rest;
    end
    divide = digits;
  endfunction

  logic [32*dcqcn_pkg::Registers-1:0] registers_q;
  logic [3:0] state_q, state_d;
  dcqcn_pkg::request_t request_q;
  dcqcn_pkg::flow_t flow_q, flow_d;
  logic [63:0] left_q, left_d;  // increases to make, or periods to decay
  logic [31:0] factor_q, factor_d;
  logic by_timer_q, by_timer_d;
  logic acted_q, acted_d;

  dcqcn_pkg::settings_t settings;
  logic limited, finishing, unused_fresh;
  logic [3:0] after_timer;
  logic [31:0] rate, keep;
  logic [63:0] since_cut, packet_time;
  logic [32:0] bytes;

  assign settings     = registers_q;
  assign unused_fresh = request_q.fresh;
  assign limited      = flow_q.current_rate != '0;
  assign rate         = limited ? flow_q.current_rate : settings.line_rate;
  assign keep         = dcqcn_pkg::One - settings.gain;
  assign since_cut    = request_q.now - flow_q.cut_at;
  assign bytes        = 33'(flow_q.bytes) + 33'(request_q.bytes);
  assign packet_time  = 64'(request_q.bytes) * settings.byte_time;
  assign after_timer  = request_q.cnp ? StCheck : StPace;

  // The next increase.
  logic [63:0] threshold, stage, run;
  logic [31:0] step, room, rise, lag, next_lag;

  always_comb begin
    threshold = 64'(settings.fast_recovery_stages);
    stage     = by_timer_q ? flow_q.timer_stage : flow_q.byte_stage;
    if (flow_q.timer_stage < threshold && flow_q.byte_stage < threshold) begin
      step = '0;
    end else if (flow_q.timer_stage > threshold && flow_q.byte_stage > threshold) begin
      step = settings.hyper_step;
    end else begin
      step = settings.additive_step;
    end
    room     = settings.line_rate - flow_q.target_rate;
    rise     = step > room ? room : step;
    lag      = flow_q.target_rate - flow_q.current_rate;
    next_lag = (lag + rise) >> 1;
    // Once the lag has settled, both rates climb in a straight line while the step stays the same.
    if (next_lag != lag || rise != step || stage == threshold) begin
      run = 64'd1;
    end else begin
      run = threshold - stage < left_q ? threshold - stage : left_q;
    end
  end

  // All steps share one divider and three multipliers, besides the one for a packet's time.
  logic [63:0] dividend, quotient, count;
  logic [31:0] divisor, product, decayed, scaled;

  always_comb begin
    case (state_q)
      StRaise: {dividend, divisor} = {64'(room), rise};
      StPace:  {dividend, divisor} = {packet_time + 64'(rate) - 64'd1, rate};
      StBytes: {dividend, divisor} = {64'(bytes), settings.increase_bytes};
      StCheck: {dividend, divisor} = {since_cut, settings.alpha_period};
      default: {dividend, divisor} = {since_cut, settings.increase_period};
    endcase
    quotient = divide(dividend, divisor);
    count    = state_q == StRaise && run < quotient ? run : quotient;
    product  = count[31:0] * divisor;
    decayed  = scale(flow_q.alpha, state_q == StCut ? keep : factor_q);
    scaled   = scale(state_q == StCut ? rate : factor_q,
                     state_q == StCut ? flow_q.alpha >> 1 : factor_q);
  end

  logic [83:0] due;
  logic on_schedule;

  assign on_schedule = flow_q.send_at != '0 &&
                       request_q.now <= flow_q.send_at + 64'(settings.catch_up);
  assign due = (on_schedule ? {flow_q.send_at, flow_q.send_fraction} : {request_q.now, 20'd0}) +
               84'(quotient);

  always_comb begin
    state_d    = state_q;
    flow_d     = flow_q;
    left_d     = left_q;
    factor_d   = factor_q;
    by_timer_d = by_timer_q;
    acted_d    = acted_q;

    case (state_q)
      StIdle: if (request_valid_i && request_ready_o) state_d = StLoad;
      StLoad: begin
        flow_d = context_data_i;
        if (context_valid_i) state_d = request_q.mark ? StNotify : StTimer;
      end
      StNotify: begin
        acted_d = request_q.now >= flow_q.notify_at;
        if (acted_d) flow_d.notify_at = request_q.now + 64'(settings.cnp_interval);
        state_d = StIdle;
      end
      StTimer: begin
        by_timer_d = 1'b1;
        left_d     = quotient - flow_q.timer_stage;
        state_d    = limited && quotient > flow_q.timer_stage ? StRaise : after_timer;
      end
      StRaise: begin
        if (by_timer_q) flow_d.timer_stage = stage + count;
        else flow_d.byte_stage = stage + count;
        flow_d.target_rate  = flow_q.target_rate + product;
        flow_d.current_rate = flow_q.target_rate + product - next_lag;
        left_d              = left_q - count;
        if (left_d == '0 || flow_d.current_rate == settings.line_rate) begin
          state_d = by_timer_q ? after_timer : StIdle;
        end
      end
      StPace: begin
        acted_d = limited;
        state_d = StIdle;
        if (limited) begin
          flow_d.send_at       = due[83:20];
          flow_d.send_fraction = due[19:0];
          if (bytes < 33'(settings.increase_bytes)) flow_d.bytes = bytes[31:0];
          else state_d = StBytes;
        end
      end
      StBytes: begin
        flow_d.bytes = bytes[31:0] - product;
        by_timer_d   = 1'b0;
        left_d       = quotient;
        state_d      = StRaise;
      end
      StCheck: begin
        acted_d  = !flow_q.was_cut || since_cut >= 64'(settings.cut_interval);
        left_d   = quotient;
        factor_d = keep;
        if (!flow_q.was_cut) flow_d.alpha = settings.initial_alpha;
        if (!acted_d) state_d = StIdle;
        else state_d = flow_q.was_cut && quotient != '0 ? StDecay : StCut;
      end
      StDecay: begin
        if (left_q[0]) flow_d.alpha = decayed;
        factor_d = scaled;
        left_d   = left_q >> 1;
        if (left_d == '0) state_d = StCut;
      end
      default: begin  // StCut
        flow_d.current_rate = rate - scaled < settings.min_rate ? settings.min_rate : rate - scaled;
        flow_d.target_rate  = rate;
        flow_d.alpha        = decayed + settings.gain;
        flow_d.cut_at       = request_q.now;
        flow_d.was_cut      = 1'b1;
        flow_d.timer_stage  = '0;
        flow_d.byte_stage   = '0;
        flow_d.bytes        = '0;
        state_d             = StIdle;
      end
    endcase

    // Back at line rate, the limiter lets go. Alpha goes on decaying.
    if (flow_d.current_rate == settings.line_rate) begin
      flow_d.current_rate  = '0;
      flow_d.send_fraction = '0;
      flow_d.send_at       = '0;
      flow_d.target_rate   = '0;
      flow_d.bytes         = '0;
      flow_d.timer_stage   = '0;
      flow_d.byte_stage    = '0;
    end
  end

  assign finishing         = state_q != StIdle && state_d == StIdle;
  assign registers_ready_o = state_q == StIdle && !response_valid_o && !update_valid_o;
  assign request_ready_o   = registers_ready_o && !registers_valid_i;
  assign context_ready_o   = state_q == StLoad;
  assign idle_o            = registers_ready_o;
  assign response_data_o   = {request_q.qp, acted_q, rate, flow_q.send_at};
  assign update_data_o     = flow_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      registers_q      <= Defaults;
      state_q          <= StIdle;
      response_valid_o <= 1'b0;
      update_valid_o   <= 1'b0;
    end else begin
      state_q          <= state_d;
      response_valid_o <= finishing || (response_valid_o && !response_ready_i);
      update_valid_o   <= finishing || (update_valid_o && !update_ready_i);
      if (registers_valid_i && registers_ready_o) begin
        for (int i = 0; i < dcqcn_pkg::Registers; i++) begin
          if (registers_data_i.address == 4'(i)) registers_q[32*i+:32] <= registers_data_i.data;
        end
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (request_ready_o) request_q <= request_data_i;
    flow_q     <= flow_d;
    left_q     <= left_d;
    factor_q   <= factor_d;
    by_timer_q <= by_timer_d;
    acted_q    <= acted_d;
  end

  record_assertions #(
    .Bits($bits(registers_data_i))
  ) u_registers_rules (
    .clk_i,
    .rst_ni,
    .valid_i(registers_valid_i),
    .ready_i(registers_ready_o),
    .data_i (registers_data_i)
  );

  record_assertions #(
    .Bits($bits(request_data_i))
  ) u_request_rules (
    .clk_i,
    .rst_ni,
    .valid_i(request_valid_i),
    .ready_i(request_ready_o),
    .data_i (request_data_i)
  );

  record_assertions #(
    .Bits($bits(context_data_i))
  ) u_context_rules (
    .clk_i,
    .rst_ni,
    .valid_i(context_valid_i),
    .ready_i(context_ready_o),
    .data_i (context_data_i)
  );

  record_assertions #(
    .Bits($bits(response_data_o))
  ) u_response_rules (
    .clk_i,
    .rst_ni,
    .valid_i(response_valid_o),
    .ready_i(response_ready_i),
    .data_i (response_data_o)
  );

  record_assertions #(
    .Bits($bits(update_data_o))
  ) u_update_rules (
    .clk_i,
    .rst_ni,
    .valid_i(update_valid_o),
    .ready_i(update_ready_i),
    .data_i (update_data_o)
  );

endmodule
