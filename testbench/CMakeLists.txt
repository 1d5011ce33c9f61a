foreach(folder driver net host fabric workloads congestion firmware system collectives analysis scenario
        sweep preload exec verbs libverbs app interop tests whole_nic bench calibration install)
  add_subdirectory(${folder})
endforeach()
