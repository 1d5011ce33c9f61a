rnicsim_folder(transmit USES rnicsim_scheduler rnicsim_translation rnicsim_dcqcn rnicsim_mac
               rnicsim_functions)
