rnicsim_folder(collectives USES rnicsim_workloads PRIVATE fmt::fmt TESTS_USE rnicsim_system)

if(RNICSIM_TESTS)
  add_test(NAME collectives_program
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/collectives_test.py"
                   $<TARGET_FILE:rnicsim>)
endif()
