# `cmake --install` and the Debian package. See docs/install.md.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(public_targets rnicsim_nic rnicsim_driver)
set(public_headers model/nic/nic.h pcie/address_map.h pcie/function_extension.h
                   model/protocol/rnic_cc.h testbench/driver/device.h)
set(own_folder "${CMAKE_INSTALL_LIBDIR}/rnicsim")
set(include_folder "${CMAKE_INSTALL_INCLUDEDIR}/rnicsim")
set(cmake_folder "${CMAKE_INSTALL_LIBDIR}/cmake/rnicsim")

# Adds to the list `name` all that `next` finds for its items, and for those in turn.
function(rnicsim_closure name next)
  set(pending ${${name}})
  set(found "")
  while(pending)
    list(POP_FRONT pending item)
    if(NOT item IN_LIST found)
      list(APPEND found "${item}")
      cmake_language(CALL ${next} "${item}" more)
      list(APPEND pending ${more})
    endif()
  endwhile()
  set(${name} ${found} PARENT_SCOPE)
endfunction()

function(rnicsim_linked target result)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "rnicsim_[a-z0-9_]+" libraries "${libraries}")
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

function(rnicsim_included header result)
  file(STRINGS "${PROJECT_SOURCE_DIR}/${header}" lines REGEX "^#include \".+/")
  list(TRANSFORM lines REPLACE "^#include \"([^\"]+)\".*" "\\1")
  set(${result} ${lines} PARENT_SCOPE)
endfunction()

# The program finds what it loads beside itself, as in the build folder.
if(RNICSIM_TUNED)
  set(installed_program rnicsim_tuned)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/installed-tuned")
  file(CREATE_LINK rnicsim-tuned "${PROJECT_BINARY_DIR}/installed-tuned/rnicsim" SYMBOLIC)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/installed-tuned/" DESTINATION "${own_folder}")
else()
  set(installed_program rnicsim)
endif()
install(TARGETS ${installed_program} RUNTIME DESTINATION "${own_folder}")
if(TARGET rnicsim_preload)
  install(TARGETS rnicsim_preload LIBRARY DESTINATION "${own_folder}")
  install(DIRECTORY "${PROJECT_BINARY_DIR}/rnicsim-sysfs" DESTINATION "${own_folder}")
endif()
install(DIRECTORY "${PROJECT_BINARY_DIR}/verilated" DESTINATION "${own_folder}" OPTIONAL
        FILES_MATCHING PATTERN "*.so" PATTERN "*.o" PATTERN "*.work" EXCLUDE)
file(RELATIVE_PATH program "/${CMAKE_INSTALL_BINDIR}" "/${own_folder}/rnicsim")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/installed")
file(CREATE_LINK "${program}" "${PROJECT_BINARY_DIR}/installed/rnicsim" SYMBOLIC)
install(DIRECTORY "${PROJECT_BINARY_DIR}/installed/" TYPE BIN)

foreach(page IN ITEMS "manual;rnicsim.1" "completion;rnicsim.bash")
  list(POP_FRONT page command)
  add_custom_command(OUTPUT ${page} COMMAND rnicsim ${command} > ${page} DEPENDS rnicsim VERBATIM)
endforeach()
add_custom_target(rnicsim_pages ALL DEPENDS rnicsim.1 rnicsim.bash)
install(FILES "${PROJECT_BINARY_DIR}/rnicsim.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${PROJECT_BINARY_DIR}/rnicsim.bash" RENAME rnicsim
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
add_custom_target(rnicsim_installed DEPENDS ${installed_program} rnicsim_c rnicsim_pages)
if(TARGET rnicsim_preload)
  add_dependencies(rnicsim_installed rnicsim_preload)
endif()

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
set(data_folder "${CMAKE_INSTALL_DATADIR}/rnicsim")
install(DIRECTORY rtl-bridge/rtl testbench/scenario/profiles testbench/scenario/scenarios
                  testbench/scenario/sweeps DESTINATION "${data_folder}")
install(FILES rtl-bridge/dpi/rnicsim.py rtl-bridge/dpi/rnicsim_pkg.sv DESTINATION "${data_folder}")
install(DIRECTORY rtl-bridge/examples/ DESTINATION "${data_folder}/examples/cosim"
        PATTERN "*_test.py" EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY testbench/install/example/ DESTINATION "${data_folder}/examples/platform")

rnicsim_closure(public_targets rnicsim_linked)
foreach(target IN LISTS public_targets ITEMS rnicsim_c)
  string(REPLACE rnicsim_ "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS ${public_targets} EXPORT rnicsim ARCHIVE DESTINATION "${own_folder}"
        INCLUDES DESTINATION "${include_folder}")
install(TARGETS rnicsim_c EXPORT rnicsim LIBRARY INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES rtl-bridge/dpi/rnicsim.h TYPE INCLUDE)

rnicsim_closure(public_headers rnicsim_included)
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION "${include_folder}/${folder}")
endforeach()
install(FILES "${RNICSIM_GENERATED_DIR}/rnic_registers.h" DESTINATION "${include_folder}")

install(EXPORT rnicsim NAMESPACE rnicsim:: FILE rnicsimTargets.cmake DESTINATION "${cmake_folder}")
write_basic_package_version_file(rnicsimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES scripts/cmake/rnicsimConfig.cmake scripts/cmake/model_dependencies.cmake
              "${PROJECT_BINARY_DIR}/rnicsimConfigVersion.cmake" DESTINATION "${cmake_folder}")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rnicsim maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "verilator, g++")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc-riscv64-unknown-elf, picolibc-riscv64-unknown-elf, \
gdb-multiarch, make, cmake, pkg-config, libsystemc-dev, libisal-dev, libfmt-dev")
include(CPack)
