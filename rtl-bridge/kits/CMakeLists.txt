rnicsim_folder(kits USES rnicsim_predictors rnicsim_nic PRIVATE rnicsim_text fmt::fmt)
