// What the modules of the MAC share. Contract: docs/blocks/mac.md.
package mac_pkg;

  // Each module uses only some of these.
  /* verilator lint_off UNUSEDPARAM */

  // A register write is an address of 8 bits above 48 bits of data.
  localparam logic [7:0] RegSource = 8'd0;
  localparam logic [7:0] RegQuanta = 8'd1;
  localparam logic [7:0] RegRefresh = 8'd2;
  localparam logic [7:0] RegGlobal = 8'd3;
  localparam logic [7:0] RegObey = 8'd4;
  localparam logic [7:0] RegLossless = 8'd5;
  localparam logic [7:0] RegXoff = 8'd6;
  localparam logic [7:0] RegXon = 8'd7;
  localparam logic [7:0] RegStorm = 8'd8;
  localparam logic [7:0] RegCost = 8'd16;  // and the seven after it

  localparam logic [2:0] VerdictData = 3'd0;
  localparam logic [2:0] VerdictPause = 3'd1;
  localparam logic [2:0] VerdictOtherControl = 3'd2;
  localparam logic [2:0] VerdictRunt = 3'd3;
  localparam logic [2:0] VerdictBadFcs = 3'd4;

  // As they lie on a bus that has the first byte in its lowest lane.
  localparam logic [47:0] PauseDestination = 48'h01_00_00_C2_80_01;
  localparam logic [15:0] ControlType = 16'h0888;
  localparam logic [15:0] PauseOpcode = 16'h0100;
  localparam logic [15:0] PfcOpcode = 16'h0101;

  localparam logic [63:0] Never = '1;

  /* verilator lint_on UNUSEDPARAM */

endpackage
