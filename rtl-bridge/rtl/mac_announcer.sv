// Says when the peer must be told of a pause, and makes the PFC or PAUSE frame that tells it.
module mac_announcer (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  logic [63:0]  now_i,
  output logic [63:0]  wake_o,

  input  logic         write_i,
  input  logic [7:0]   address_i,
  input  logic [47:0]  data_i,

  input  logic [7:0]   wanted_i,
  input  logic         link_down_i,

  output logic         due_o,
  output logic [271:0] frame_o,  // its first 34 bytes; the rest are zeros
  input  logic         send_i
);

  logic [47:0] source_q;
  logic [15:0] quanta_q;
  logic [23:0] interval_q;
  logic global_q;

  logic [7:0] wanted, announced_q;
  logic [63:0] refresh_q;
  logic [47:0] source;
  logic [127:0] times;

  assign wanted = global_q ? {8{|wanted_i}} : wanted_i;
  assign wake_o = announced_q != '0 ? refresh_q : mac_pkg::Never;
  assign due_o  = !link_down_i && (wanted != announced_q || now_i >= wake_o);

  for (genvar i = 0; i < 6; i++) begin : gen_source
    assign source[8*i+:8] = source_q[8*(5-i)+:8];
  end
  for (genvar i = 0; i < 8; i++) begin : gen_times
    assign times[16*i+:16] = wanted[i] ? {quanta_q[7:0], quanta_q[15:8]} : '0;
  end

  assign frame_o[111:0] = {mac_pkg::ControlType, source, mac_pkg::PauseDestination};
  assign frame_o[271:112] = global_q ? 160'({times[15:0], mac_pkg::PauseOpcode})
                                     : {times, wanted | announced_q, 8'd0, mac_pkg::PfcOpcode};

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      announced_q <= '0;
    end else if (link_down_i) begin
      announced_q <= '0;
    end else if (send_i) begin
      announced_q <= wanted;
    end
  end

  always_ff @(posedge clk_i) begin
    if (send_i) refresh_q <= now_i + 64'(interval_q);
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      source_q   <= '0;
      quanta_q   <= '1;
      interval_q <= 24'hFFFF;
      global_q   <= 1'b0;
    end else if (write_i) begin
      if (address_i == mac_pkg::RegSource) source_q <= data_i;
      if (address_i == mac_pkg::RegQuanta) quanta_q <= data_i[15:0];
      if (address_i == mac_pkg::RegRefresh) interval_q <= data_i[23:0];
      if (address_i == mac_pkg::RegGlobal) global_q <= data_i[0];
    end
  end

endmodule
