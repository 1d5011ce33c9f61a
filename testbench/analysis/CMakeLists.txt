rnicsim_folder(analysis USES rnicsim_system PRIVATE rnicsim_text fmt::fmt)

if(RNICSIM_TESTS)
  add_test(NAME analysis_program
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/analysis_test.py"
                   $<TARGET_FILE:rnicsim>)
endif()
