rnicsim_folder(driver USES rnicsim_protocol PRIVATE rnicsim_sim rnicsim_registers fmt::fmt)
rnicsim_false_alarms(health.cpp)
