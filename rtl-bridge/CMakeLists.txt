foreach(folder edge predictors kits verilate binding pins buses)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(scoreboard)
add_subdirectory(dpi)

rnicsim_folder(rtl_bridge USES rnicsim_sim rnicsim_kits rnicsim_pins
               PRIVATE rnicsim_buses rnicsim_nic rnicsim_wave fmt::fmt TESTS_USE rnicsim_nic)
add_dependencies(rnicsim_rtl_bridge rnicsim_prebuilt_rtl)

if(TARGET rtl_bridge_test)
  target_compile_definitions(rtl_bridge_test PRIVATE
                             RNICSIM_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/test-cache"
                             RNICSIM_TEST_RTL="${CMAKE_CURRENT_SOURCE_DIR}/test-rtl")
  if(NOT RNICSIM_VERILATOR)
    set_tests_properties(rtl_bridge PROPERTIES DISABLED ON)
  endif()
endif()

add_subdirectory(bench)
add_subdirectory(examples)

if(RNICSIM_TESTS AND RNICSIM_VERILATOR)
  add_test(NAME mutants COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/mutation/mutate.py"
           $<TARGET_FILE:rnicsim> parser qp_cache dcqcn --per-block 2 -j 1)
endif()
