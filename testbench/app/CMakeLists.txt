rnicsim_folder(app COLD USES rnicsim_scenario rnicsim_sweep rnicsim_analysis
               PRIVATE rnicsim_rtl_bench rnicsim_firmware_tools rnicsim_report rnicsim_exec
                       rnicsim_verbs CLI11::CLI11 nlohmann_json::nlohmann_json
               EXCLUDE "/main\\.cpp$")
target_compile_definitions(rnicsim_app PRIVATE RNICSIM_VERSION="${PROJECT_VERSION}")

add_executable(rnicsim main.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_dependencies(rnicsim rnicsim_preload)
endif()
target_link_libraries(rnicsim PRIVATE rnicsim_app rnicsim_own_main)
set_target_properties(rnicsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
rnicsim_warnings(rnicsim)

if(RNICSIM_TESTS)
  add_test(NAME program COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/program_test.py"
                                $<TARGET_FILE:rnicsim>)
endif()

find_program(RNICSIM_VERILATOR verilator)
if(RNICSIM_TESTS AND RNICSIM_VERILATOR)
  foreach(name cosim bindings)
    add_test(NAME ${name} COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py"
                                  $<TARGET_FILE:rnicsim>)
  endforeach()
endif()
