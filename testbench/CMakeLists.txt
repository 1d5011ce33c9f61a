foreach(folder driver net host fabric workloads congestion system scenario app interop tests bench)
  add_subdirectory(${folder})
endforeach()
