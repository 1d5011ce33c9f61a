rnicsim_folder(sweep COLD USES rnicsim_scenario
               PRIVATE rnicsim_nic rnicsim_report rnicsim_verilate fmt::fmt
                       nlohmann_json::nlohmann_json)

if(RNICSIM_TESTS)
  add_test(NAME sweep_program COMMAND Python3::Interpreter
           "${CMAKE_CURRENT_SOURCE_DIR}/sweep_test.py" $<TARGET_FILE:rnicsim>)
endif()
