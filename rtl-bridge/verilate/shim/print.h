// Read before Verilator's own headers: what the RTL prints goes through the shim.
#pragma once

int rnicsim_print(const char* format, ...);
#define VL_PRINTF rnicsim_print
