cmake_minimum_required(VERSION 3.21)
project(rnicsim VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Cycle-accurate SystemC model of a RoCE network adapter")

include(CMakeDependentOption)
option(RNICSIM_PROGRAM "Build the program, not only the NIC and its driver" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(RNICSIM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} RNICSIM_PROGRAM OFF)
option(RNICSIM_TUNED "Install the profile-guided build of the program" OFF)
option(RNICSIM_WERROR "Treat compiler warnings as errors" OFF)
option(RNICSIM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

option(RNICSIM_FUZZ "Build the libFuzzer programs; the 'fuzz' preset sets what they need" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(scripts/cmake/dependencies.cmake)
include(scripts/cmake/targets.cmake)

if(RNICSIM_FUZZ)
  # Tracing comparisons would double the soak's time; only the firmware has many magic numbers.
  target_compile_options(rnicsim_options INTERFACE -fsanitize-coverage=inline-8bit-counters,pc-table
                         $<$<COMPILE_LANGUAGE:C>:-fsanitize-coverage=trace-cmp>)
endif()

add_subdirectory(model)
add_subdirectory(pcie)
if(RNICSIM_PROGRAM)
  add_subdirectory(traces)
  add_subdirectory(rtl-bridge)
  add_subdirectory(testbench)
  include(scripts/cmake/tuned.cmake)
  include(scripts/cmake/install.cmake)
else()
  add_subdirectory(testbench/driver)
endif()
add_library(rnicsim::nic ALIAS rnicsim_nic)
add_library(rnicsim::driver ALIAS rnicsim_driver)
