rnicsim_folder(predictors USES rnicsim_edge rnicsim_protocol PRIVATE fmt::fmt)
