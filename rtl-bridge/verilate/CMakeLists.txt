# The reference RTL and the shim travel inside the program, so that it works from anywhere.
function(rnicsim_embed output pattern)
  file(GLOB files CONFIGURE_DEPENDS "${pattern}")
  add_custom_command(OUTPUT "${output}" DEPENDS ${files} embed.cmake VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DFILES=${files}"
                             -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake")
endfunction()
set(rtl_table "${RNICSIM_GENERATED_DIR}/rtl-bridge/reference_rtl.inc")
set(shim_table "${RNICSIM_GENERATED_DIR}/rtl-bridge/shim.inc")
rnicsim_embed("${rtl_table}" "${PROJECT_SOURCE_DIR}/rtl-bridge/rtl/*.sv")
rnicsim_embed("${shim_table}" "${CMAKE_CURRENT_SOURCE_DIR}/shim/*")

set(prebuilt "${PROJECT_BINARY_DIR}/verilated")
rnicsim_folder(verilate COLD USES rnicsim_sim PRIVATE rnicsim_text fmt::fmt ${CMAKE_DL_LIBS}
               SOURCES "${rtl_table}" "${shim_table}" EXCLUDE "prebuild_main")
target_compile_definitions(rnicsim_verilate PRIVATE RNICSIM_PREBUILT_DIR="${prebuilt}"
                           RNICSIM_COMPILER="${CMAKE_CXX_COMPILER}")

# The default geometry is built ahead of time, by the code that builds the others on demand.
add_custom_target(rnicsim_prebuilt_rtl)
find_program(RNICSIM_VERILATOR verilator)
if(RNICSIM_VERILATOR)
  add_executable(rnicsim_prebuild prebuild_main.cpp)
  target_link_libraries(rnicsim_prebuild PRIVATE rnicsim_verilate rnicsim_predictors
                        rnicsim_own_main)
  rnicsim_warnings(rnicsim_prebuild)
  set(launcher "")
  if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "^[^;]*ccache$")
    set(launcher "${CMAKE_CXX_COMPILER_LAUNCHER}")
  endif()
  add_custom_command(OUTPUT prebuilt.stamp DEPENDS rnicsim_prebuild "${RNICSIM_VERILATOR}"
                     COMMAND rnicsim_prebuild "${RNICSIM_VERILATOR}" ${launcher}
                     COMMAND "${CMAKE_COMMAND}" -E touch prebuilt.stamp
                     COMMENT "Verilating the reference RTL" VERBATIM)
  target_sources(rnicsim_prebuilt_rtl PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/prebuilt.stamp")
else()
  message(STATUS "Verilator not found: --rtl is off until it is installed")
endif()
