rnicsim_folder(scoreboard USES rnicsim_predictors rnicsim_protocol PRIVATE fmt::fmt)
