rnicsim_folder(fabric USES rnicsim_mac PRIVATE fmt::fmt)
