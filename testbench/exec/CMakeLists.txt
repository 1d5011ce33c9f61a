rnicsim_folder(exec USES rnicsim_host PRIVATE fmt::fmt)

if(RNICSIM_TESTS AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_executable(exec_guest guest/guest.cpp)
  target_compile_features(exec_guest PRIVATE cxx_std_20)
  target_link_libraries(exec_guest PRIVATE ibverbs pthread)
  set_target_properties(exec_guest PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  rnicsim_warnings(exec_guest)
  foreach(test processes perftest)
    add_test(NAME exec_${test} COMMAND Python3::Interpreter -B
             "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py" $<TARGET_FILE:rnicsim>)
  endforeach()
endif()
