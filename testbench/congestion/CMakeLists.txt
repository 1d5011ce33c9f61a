# The header that users' algorithms include travels inside the program.
set(header "${PROJECT_SOURCE_DIR}/model/protocol/rnic_cc.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" text)
file(CONFIGURE OUTPUT "${RNICSIM_GENERATED_DIR}/testbench/congestion/header.inc"
     CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)

rnicsim_folder(congestion PRIVATE rnicsim_verilate fmt::fmt ${CMAKE_DL_LIBS})

if(RNICSIM_TESTS)
  add_test(NAME congestion
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/congestion_test.py"
                   "$<TARGET_FILE:rnicsim>")
  add_test(NAME congestion_scenarios
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/scenarios_test.py"
                   "$<TARGET_FILE:rnicsim>")
endif()
