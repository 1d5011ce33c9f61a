if(RNICSIM_TESTS)
  add_test(NAME calibration
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/calibration_test.py"
                   "$<TARGET_FILE:rnicsim>")
endif()
