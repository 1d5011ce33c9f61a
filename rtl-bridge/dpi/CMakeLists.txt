# librnicsim.so. It shares the libraries below with the program, so nothing is compiled twice.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rnicsim_c SHARED ${sources})
target_link_libraries(rnicsim_c PRIVATE rnicsim_scoreboard fmt::fmt)
rnicsim_warnings(rnicsim_c)
foreach(part protocol edge predictors scoreboard c)
  set_target_properties(rnicsim_${part} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        DISABLE_PRECOMPILE_HEADERS ON)
  target_compile_options(rnicsim_${part} PRIVATE -fno-semantic-interposition)
endforeach()
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(rnicsim_c PRIVATE "LINKER:--version-script=${exports}")
if(NOT RNICSIM_SANITIZE AND NOT RNICSIM_FUZZ)  # their run-time libraries are in the program
  target_link_options(rnicsim_c PRIVATE "LINKER:--no-undefined")
endif()
set_target_properties(rnicsim_c PROPERTIES OUTPUT_NAME rnicsim SOVERSION 1 LINK_DEPENDS "${exports}"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# Neither Python nor a Verilated program can load a library that is built with sanitizers.
if(RNICSIM_TESTS AND NOT RNICSIM_SANITIZE AND NOT RNICSIM_FUZZ)
  foreach(test binding systemverilog)
    add_test(NAME dpi_${test} COMMAND Python3::Interpreter -B
                                      "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
    set_tests_properties(dpi_${test} PROPERTIES ENVIRONMENT
                         "RNICSIM_LIBRARY=$<TARGET_FILE:rnicsim_c>;RNICSIM=$<TARGET_FILE:rnicsim>")
  endforeach()
  if(NOT RNICSIM_VERILATOR)
    set_tests_properties(dpi_systemverilog PROPERTIES DISABLED ON)
  endif()
endif()
