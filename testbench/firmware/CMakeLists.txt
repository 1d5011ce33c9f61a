# The kit, and the images that are built from it, travel inside the program.
find_program(RNICSIM_RISCV_GCC riscv64-unknown-elf-gcc)
if(RNICSIM_RISCV_GCC)
  execute_process(COMMAND "${RNICSIM_RISCV_GCC}" -print-file-name=picolibc.specs
                  OUTPUT_VARIABLE picolibc OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(IS_ABSOLUTE "${picolibc}")
  set(compiler --compiler "${RNICSIM_RISCV_GCC}")
else()
  message(STATUS "No gcc-riscv64-unknown-elf with picolibc: `--firmware reference` is off")
endif()

set(model "${PROJECT_SOURCE_DIR}/model")
file(GLOB kit_sources CONFIGURE_DEPENDS "${model}/firmware/*.[ch]" "${model}/firmware/riscv/*"
     "${model}/firmware/examples/*" "${model}/registers/*contexts.h" "${model}/protocol/rnic_*.h")
set(kit "${CMAKE_CURRENT_BINARY_DIR}/kit.cpp")
add_custom_command(OUTPUT "${kit}"
                   COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/pack_kit.py"
                           "${PROJECT_SOURCE_DIR}" "${RNICSIM_GENERATED_DIR}"
                           "${PROJECT_BINARY_DIR}/firmware-kit" "${kit}" ${compiler}
                   DEPENDS pack_kit.py ${kit_sources} rnicsim_registers
                   COMMENT "Building the firmware kit" VERBATIM)

find_package(PkgConfig REQUIRED)
pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET GLOBAL libelf libdw)
rnicsim_folder(firmware_tools USES rnicsim_core SOURCES "${kit}"
               PRIVATE rnicsim_pcie rnicsim_text PkgConfig::ELFUTILS fmt::fmt)
# These wait for a person or a file, so optimising them would only slow the build.
rnicsim_optimise(-O0 elf.cpp gdb_connection.cpp gdb_target.cpp monitor.cpp)

if(RNICSIM_TESTS AND compiler)
  foreach(name core qemu gdb bring_up)
    add_test(NAME firmware_${name}
             COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py"
                     $<TARGET_FILE:rnicsim>)
  endforeach()
  add_test(NAME firmware_tutorial
           COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/rtl-bridge/examples/tutorial_test.py"
                   $<TARGET_FILE:rnicsim> tutorial-firmware.md)
endif()
