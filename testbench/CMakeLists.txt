foreach(folder driver net host fabric workloads congestion system scenario sweep
        app interop tests whole_nic bench)
  add_subdirectory(${folder})
endforeach()
