foreach(folder driver net host fabric workloads congestion system analysis scenario sweep
        app interop tests whole_nic bench)
  add_subdirectory(${folder})
endforeach()
