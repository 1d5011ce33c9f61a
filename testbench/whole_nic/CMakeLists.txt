# Holds our own NIC against the whole-NIC scoreboard, through the C API.
if(RNICSIM_TESTS)
  rnicsim_folder(whole_nic USES rnicsim_whole PRIVATE rnicsim_c fmt::fmt)
endif()
