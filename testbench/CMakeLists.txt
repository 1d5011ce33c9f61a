foreach(folder driver net host fabric workloads congestion system analysis scenario sweep
        app interop tests whole_nic bench calibration)
  add_subdirectory(${folder})
endforeach()
