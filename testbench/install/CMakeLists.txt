if(NOT RNICSIM_TESTS)
  return()
endif()

# Only for the linters: the test builds the example as a user would.
add_library(platform_example OBJECT EXCLUDE_FROM_ALL example/computer.cpp example/main.cpp)
target_link_libraries(platform_example PRIVATE rnicsim_nic rnicsim_driver)

# A user's program would need the sanitizers' flags to link with such a build.
if(NOT RNICSIM_SANITIZE)
  foreach(test package fetch)
    add_test(NAME install_${test} COMMAND Python3::Interpreter -B
             "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
    set_tests_properties(install_${test} PROPERTIES COST 100 ENVIRONMENT
                         "RNICSIM_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER};CC=${CMAKE_C_COMPILER}")
  endforeach()
endif()
