# The yardstick is built only on request, by scripts/bench. Debian's pkg-config and CMake files for
# ns-3 name libraries and paths that it does not need, so the modules are looked up directly.
find_path(NS3_INCLUDE_DIR ns3/simulator.h)
if(NS3_INCLUDE_DIR)
  add_executable(ns3_yardstick EXCLUDE_FROM_ALL ns3_yardstick.cpp)
  target_compile_features(ns3_yardstick PRIVATE cxx_std_20)
  target_include_directories(ns3_yardstick SYSTEM PRIVATE "${NS3_INCLUDE_DIR}")
  foreach(module internet point-to-point traffic-control network core)
    find_library(NS3_${module}_LIBRARY ns3-${module} REQUIRED)
    target_link_libraries(ns3_yardstick PRIVATE "${NS3_${module}_LIBRARY}")
  endforeach()
  set_target_properties(ns3_yardstick PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  rnicsim_warnings(ns3_yardstick)
endif()


add_executable(floor EXCLUDE_FROM_ALL floor.cpp)
target_link_libraries(floor PRIVATE rnicsim_options PkgConfig::ISAL)
add_library(count_allocations MODULE EXCLUDE_FROM_ALL count_allocations.c)
set_target_properties(floor count_allocations PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
rnicsim_warnings(floor)
rnicsim_warnings(count_allocations)
