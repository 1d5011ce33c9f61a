if(NOT RNICSIM_TESTS)
  return()
endif()

rnicsim_folder(whole USES rnicsim_system rnicsim_scenario)

# Debian's scapy belongs to Debian's Python, which need not be the first on the path.
find_program(RNICSIM_SCAPY_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME judges COMMAND "${RNICSIM_SCAPY_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/judges_test.py"
                             $<TARGET_FILE:rnicsim>)

add_test(NAME multipath COMMAND Python3::Interpreter
         "${CMAKE_CURRENT_SOURCE_DIR}/multipath_test.py" $<TARGET_FILE:rnicsim>)
add_test(NAME faults COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/faults_test.py"
                             $<TARGET_FILE:rnicsim>)
add_test(NAME sriov COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/sriov_test.py"
                            $<TARGET_FILE:rnicsim>)

add_test(NAME shortcuts COMMAND Python3::Interpreter
         "${CMAKE_CURRENT_SOURCE_DIR}/shortcuts_test.py" $<TARGET_FILE:rnicsim>)

add_test(NAME layers COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py")
add_test(NAME sweep_tutorial
         COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/rtl-bridge/examples/tutorial_test.py"
                 $<TARGET_FILE:rnicsim> tutorial-sweep.md)

if(RNICSIM_VERILATOR)
  target_compile_definitions(whole_test PRIVATE RNICSIM_HAS_RTL)
  add_test(NAME cache_rtl COMMAND Python3::Interpreter
           "${CMAKE_CURRENT_SOURCE_DIR}/cache_rtl_test.py" $<TARGET_FILE:rnicsim>)
  set_tests_properties(judges cache_rtl multipath faults sriov PROPERTIES ENVIRONMENT
                       "RNICSIM_HAS_RTL=1;RNICSIM_CACHE=${CMAKE_CURRENT_BINARY_DIR}/rtl-cache")
endif()

add_subdirectory(soak)
add_subdirectory(fuzz)
