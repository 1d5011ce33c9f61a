rnicsim_folder(text USES rnicsim_sim PRIVATE fmt::fmt tomlplusplus::tomlplusplus)
