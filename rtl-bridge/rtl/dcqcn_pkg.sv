// The records on the ports of the rate controller. Times are cycles and rates are kb/s.
package dcqcn_pkg;

  // 1.0 for alpha and g.
  localparam logic [31:0] One = 32'h8000_0000;
  localparam int Registers = 15;

  typedef struct packed {
    logic [3:0]  address;
    logic [31:0] data;
  } register_t;

  // Register 0 is the last field.
  typedef struct packed {
    logic [63:0] byte_time;  // the cycles that a byte takes at 1 kb/s, with 20 bits of fraction
    logic [31:0] catch_up;
    logic [31:0] cut_interval;
    logic [31:0] cnp_interval;
    logic [31:0] alpha_period;
    logic [31:0] increase_period;
    logic [31:0] increase_bytes;
    logic [31:0] fast_recovery_stages;
    logic [31:0] initial_alpha;
    logic [31:0] gain;
    logic [31:0] hyper_step;
    logic [31:0] additive_step;
    logic [31:0] min_rate;
    logic [31:0] line_rate;
  } settings_t;

  // A packet that is sent, unless `cnp` or `mark` is set.
  typedef struct packed {
    logic [24:0] qp;
    logic        fresh;  // for controllers that keep the state themselves
    logic        mark;
    logic        cnp;
    logic [15:0] bytes;
    logic [63:0] now;
  } request_t;

  typedef struct packed {
    logic [24:0] qp;
    logic        acted;
    logic [31:0] rate;
    logic [63:0] send_at;
  } response_t;

  typedef struct packed {
    logic [31:0] current_rate;  // 0 at line rate
    logic [19:0] send_fraction;
    logic [63:0] send_at;
    logic [63:0] notify_at;
    logic [31:0] target_rate;
    logic [31:0] bytes;
    logic [63:0] cut_at;
    logic [63:0] timer_stage;
    logic [63:0] byte_stage;
    logic [31:0] alpha;  // just after the last cut
    logic        was_cut;
  } flow_t;

endpackage
