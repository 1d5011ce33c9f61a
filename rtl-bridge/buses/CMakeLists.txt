rnicsim_folder(buses USES rnicsim_pins PRIVATE fmt::fmt)
