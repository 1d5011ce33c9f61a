rnicsim_folder(sweep USES rnicsim_scenario
               PRIVATE rnicsim_nic rnicsim_report rnicsim_verilate fmt::fmt
                       nlohmann_json::nlohmann_json)
# These take no time to run, and long to optimise.
set_source_files_properties(json.cpp statistics.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(RNICSIM_TESTS)
  add_test(NAME sweep_program COMMAND Python3::Interpreter
           "${CMAKE_CURRENT_SOURCE_DIR}/sweep_test.py" $<TARGET_FILE:rnicsim>)
endif()
