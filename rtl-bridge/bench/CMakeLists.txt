rnicsim_folder(rtl_bench USES rnicsim_rtl_bridge PRIVATE rnicsim_verilate rnicsim_text rnicsim_traces fmt::fmt)
