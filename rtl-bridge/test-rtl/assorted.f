// For the tests of bindings.
+incdir+include
+define+CRC_TABLE_BITS=4
assorted.sv
