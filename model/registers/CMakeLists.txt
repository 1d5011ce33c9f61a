file(GLOB map_files CONFIGURE_DEPENDS map/*.toml)
set(generate "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/generate.py"
             "${CMAKE_CURRENT_SOURCE_DIR}/map")
set(header "${RNICSIM_GENERATED_DIR}/rnic_registers.h")
set(table "${RNICSIM_GENERATED_DIR}/register_table.cpp")
set(embedded "${RNICSIM_GENERATED_DIR}/register_exports.cpp")
set(stem "${RNICSIM_GENERATED_DIR}/rnic_registers")
add_custom_command(OUTPUT "${header}" "${table}" "${embedded}" "${stem}_pkg.sv" "${stem}.rdl"
                          "${stem}.xml"
                   COMMAND ${generate} --header "${header}" --table "${table}"
                           --embedded "${embedded}" --systemverilog "${stem}_pkg.sv"
                           --systemrdl "${stem}.rdl" --ipxact "${stem}.xml"
                   DEPENDS ${map_files} generate.py exports.py register_map.py
                   COMMENT "Generating the register header, table and exports" VERBATIM)
add_custom_target(register_page
                  COMMAND ${generate} --page "${PROJECT_SOURCE_DIR}/docs/registers.md" VERBATIM)

rnicsim_folder(registers SOURCES "${header}" "${table}" "${embedded}")
if(RNICSIM_TESTS)
  add_test(NAME register_generator
           COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/generate_test.py")
  add_test(NAME register_exports
           COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/exports_test.py"
                   $<TARGET_FILE:rnicsim>)
endif()
