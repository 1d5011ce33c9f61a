rnicsim_folder(app USES rnicsim_scenario rnicsim_sweep PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
               EXCLUDE "/main\\.cpp$")
# Parsing flags and writing JSON take no time to run, and long to optimise.
set_source_files_properties(command_line.cpp json_result.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(rnicsim_app PRIVATE RNICSIM_VERSION="${PROJECT_VERSION}")

target_link_libraries(rnicsim_app PRIVATE rnicsim_rtl_bench rnicsim_firmware_tools)
file(GLOB cosim_sources cosim*.cpp)
set_source_files_properties(${cosim_sources} PROPERTIES COMPILE_OPTIONS -O0)

target_link_libraries(rnicsim_app PUBLIC rnicsim_analysis PRIVATE rnicsim_report)
file(GLOB insight_sources insight*.cpp)
set_source_files_properties(${insight_sources} PROPERTIES COMPILE_OPTIONS -O0)

target_link_libraries(rnicsim_app PRIVATE rnicsim_exec rnicsim_verbs)
set_source_files_properties(exec.cpp exec_guests.cpp PROPERTIES COMPILE_OPTIONS -O0)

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
  add_test(NAME cosim COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/cosim_test.py"
                              $<TARGET_FILE:rnicsim>)
endif()
