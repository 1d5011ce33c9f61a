# The bundled files become string literals, so that the program needs nothing beside itself.
foreach(kind profiles scenarios sweeps)
  file(GLOB files CONFIGURE_DEPENDS ${kind}/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(embedded_${kind} "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WLE)
    file(READ "${file}" text)
    string(APPEND embedded_${kind} "\n      BundledFile{\"${name}\", R\"toml(${text})toml\"},")
  endforeach()
endforeach()
configure_file(bundled.cpp.in bundled.cpp @ONLY)

rnicsim_folder(scenario COLD USES rnicsim_system rnicsim_collectives rnicsim_text
               PRIVATE rnicsim_firmware_tools fmt::fmt
               SOURCES "${CMAKE_CURRENT_BINARY_DIR}/bundled.cpp")
rnicsim_optimise(-O2 trace_file.cpp)  # millions of rows
