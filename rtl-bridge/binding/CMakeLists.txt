rnicsim_folder(binding COLD USES rnicsim_edge rnicsim_text
               PRIVATE rnicsim_predictors rnicsim_protocol fmt::fmt)
