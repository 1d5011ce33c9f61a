foreach(folder testing protocol sim registers firmware functions
        builder parser icrc mac dcqcn cache translation control core completion
        scheduler wqe_fetcher transmit receive nic)
  add_subdirectory(${folder})
endforeach()
