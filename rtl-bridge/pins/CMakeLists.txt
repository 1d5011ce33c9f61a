rnicsim_folder(pins USES rnicsim_binding rnicsim_kits rnicsim_verilate PRIVATE fmt::fmt)
