// Strict priority above start-time fair queueing. A priority whose cost is zero is strict; each of
// the others has a lead, the bytes times cost by which it is ahead, and the smallest lead wins.
module mac_ets (
  input  logic        clk_i,
  input  logic        rst_ni,

  input  logic        write_i,
  input  logic [7:0]  address_i,
  input  logic [15:0] data_i,

  input  logic [7:0]  ready_i,
  output logic [2:0]  chosen_o,
  input  logic        charge_i,  // the chosen priority has started a frame of bytes_i
  input  logic [15:0] bytes_i
);

  logic [127:0] costs;
  logic [255:0] leads;
  logic [32:0] best, rank;
  logic [15:0] cost;
  logic [31:0] passed;

  always_comb begin
    best     = '1;
    rank     = '0;
    chosen_o = '0;
    for (int i = 0; i < 8; i++) begin
      if (ready_i[i]) begin
        rank = costs[16*i+:16] == '0 ? '0 : {1'b1, leads[32*i+:32]};
        if (rank <= best) begin
          best     = rank;
          chosen_o = 3'(i);
        end
      end
    end
  end

  assign cost   = costs[16*chosen_o+:16];
  assign passed = best[31:0];

  for (genvar i = 0; i < 8; i++) begin : gen_priority
    logic [15:0] cost_q;
    logic [31:0] lead_q;

    assign costs[16*i+:16] = cost_q;
    assign leads[32*i+:32] = lead_q;

    always_ff @(posedge clk_i or negedge rst_ni) begin
      if (!rst_ni) begin
        cost_q <= '0;
        lead_q <= '0;
      end else begin
        if (write_i && address_i == mac_pkg::RegCost + 8'(i)) cost_q <= data_i;
        if (charge_i) begin
          if (chosen_o == 3'(i)) begin
            lead_q <= 32'(bytes_i) * 32'(cost);
          end else begin
            lead_q <= lead_q > passed ? lead_q - passed : '0;
          end
        end
      end
    end
  end

endmodule
