find_program(RNICSIM_VERILATOR verilator)
if(RNICSIM_TESTS AND RNICSIM_VERILATOR)
  foreach(name bus_examples tutorial)
    add_test(NAME ${name} COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py"
                                  $<TARGET_FILE:rnicsim>)
  endforeach()
endif()
