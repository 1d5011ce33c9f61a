rnicsim_folder(edge)
