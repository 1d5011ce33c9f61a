rnicsim_folder(core USES rnicsim_control PRIVATE fmt::fmt)
