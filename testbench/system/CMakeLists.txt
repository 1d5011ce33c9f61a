rnicsim_folder(system
               USES rnicsim_nic rnicsim_mac rnicsim_pcie rnicsim_rtl_bridge rnicsim_fabric
                    rnicsim_workloads rnicsim_traces
               PRIVATE rnicsim_congestion rnicsim_firmware_tools fmt::fmt)
