package acme_pkg;

  typedef struct packed {
    logic [7:0]  opcode;
    logic [23:0] qpn;
    logic [23:0] psn;
    logic [15:0] length;
  } command_t;

endpackage
