foreach(folder driver net host fabric workloads congestion system scenario app interop tests whole_nic bench)
  add_subdirectory(${folder})
endforeach()
