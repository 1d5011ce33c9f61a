rnicsim_folder(kits USES rnicsim_predictors rnicsim_nic PRIVATE fmt::fmt)
