acme_pkg.sv
acme_framer.sv
acme_builder.sv
