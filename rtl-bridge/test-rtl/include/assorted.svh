`define UNLOCK_KEY 8'h5A
