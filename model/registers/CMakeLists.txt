file(GLOB map_files CONFIGURE_DEPENDS map/*.toml)
set(generate "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/generate.py"
             "${CMAKE_CURRENT_SOURCE_DIR}/map")
set(header "${RNICSIM_GENERATED_DIR}/rnic_registers.h")
set(table "${RNICSIM_GENERATED_DIR}/register_table.cpp")
add_custom_command(OUTPUT "${header}" "${table}"
                   COMMAND ${generate} --header "${header}" --table "${table}"
                   DEPENDS ${map_files} generate.py register_map.py
                   COMMENT "Generating the register header and table" VERBATIM)
add_custom_target(register_page
                  COMMAND ${generate} --page "${PROJECT_SOURCE_DIR}/docs/registers.md" VERBATIM)

rnicsim_folder(registers SOURCES "${header}" "${table}")
if(RNICSIM_TESTS)
  add_test(NAME register_generator
           COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/generate_test.py")
endif()
