rnicsim_folder(exec USES rnicsim_host PRIVATE fmt::fmt)
