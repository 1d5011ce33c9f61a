# rnicsim_tuned: the program with its packet path compiled as a whole, guided by a profile of the
# runs in training.txt. Those objects come first in the link, and the libraries supply the rest.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR RNICSIM_SANITIZE)
  set(why "the tuned build is off: it needs GCC, and no sanitizer")
  if(RNICSIM_TUNED)
    message(WARNING "${why}")
  endif()
  add_custom_target(rnicsim_tuned COMMAND "${CMAKE_COMMAND}" -E echo "${why}"
                    COMMAND "${CMAKE_COMMAND}" -E rm -f rnicsim-tuned VERBATIM)
  set(RNICSIM_TUNED OFF)
  return()
endif()

set(patterns pcie/* model/registers/register_file model/control/*_window testbench/fabric/*
             testbench/host/* testbench/driver/qp testbench/driver/cq testbench/system/digest
             testbench/system/system)
foreach(folder sim protocol builder parser icrc mac dcqcn cache translation completion scheduler
               wqe_fetcher transmit receive)
  list(APPEND patterns model/${folder}/*)
endforeach()
foreach(name endpoint message_layout statistics verifier worker* traffic_buffers traffic_worker)
  list(APPEND patterns testbench/workloads/${name})
endforeach()
list(TRANSFORM patterns APPEND .cpp)
file(GLOB packet_path RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${patterns})
# Tests, and what only sets up or serves rare events, are not worth compiling twice more.
set(idle _test test_rig own_main params output_file report error field_at cm_message key_wqe
         key_changes topology routes deadlock fault carrier guest hypervisor driver_watch
         config_space msix_table error_monitor virtual_functions subsystem)
list(JOIN idle | idle)
list(FILTER packet_path EXCLUDE REGEX "(${idle})\\.cpp$")

# GCC knows a static function's counts by this name, so both compilations must give the same.
set(profile "${PROJECT_BINARY_DIR}/profile")
foreach(source IN LISTS packet_path)
  string(MAKE_C_IDENTIFIER ${source} name)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-dumpbase;${profile}/${name}")
endforeach()

function(rnicsim_variant name)
  add_executable(rnicsim_${name} EXCLUDE_FROM_ALL ${packet_path} testbench/app/main.cpp)
  target_link_libraries(rnicsim_${name} PRIVATE rnicsim_app rnicsim_own_main PkgConfig::ISAL
                        Boost::context fmt::fmt)
  target_compile_options(rnicsim_${name} PRIVATE ${ARGN})
  target_link_options(rnicsim_${name} PRIVATE ${ARGN})
  target_precompile_headers(rnicsim_${name} PRIVATE ${common_headers} <sysc/kernel/sc_module.h>)
  set_target_properties(rnicsim_${name} PROPERTIES OUTPUT_NAME rnicsim-${name}
                        EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(rnicsim_${name} rnicsim)
endfunction()
rnicsim_variant(trainee -fprofile-generate)
# The packet path is hundreds of small functions, none of them hot by GCC's usual measure.
set(inlining hot-bb-count-ws-permille=999 max-inline-insns-auto=300 max-inline-insns-single=600
             inline-unit-growth=200 large-function-growth=400 large-stack-frame=2000)
list(TRANSFORM inlining PREPEND --param=)
rnicsim_variant(tuned -fprofile-use -fprofile-partial-training -flto=auto ${inlining}
                -fno-unroll-loops -fno-tracer -Wno-missing-profile)
target_link_options(rnicsim_tuned PRIVATE -fuse-ld=bfd) # mold takes the libraries' copies as well

set(training "${PROJECT_SOURCE_DIR}/testbench/bench/training.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${training}")
file(STRINGS "${training}" runs REGEX "^[a-z]")
set(commands "")
foreach(run IN LISTS runs)
  separate_arguments(run)
  list(APPEND commands COMMAND rnicsim_trainee ${run} > "${profile}/runs.log")
endforeach()
# Each tuned object includes the stamp, which is how it comes to depend on the profile.
add_custom_command(OUTPUT "${profile}/trained.h" DEPENDS rnicsim_trainee "${training}"
                   COMMAND "${CMAKE_COMMAND}" -E rm -rf "${profile}"
                   COMMAND "${CMAKE_COMMAND}" -E make_directory "${profile}" ${commands}
                   COMMAND "${CMAKE_COMMAND}" -E touch "${profile}/trained.h"
                   COMMENT "Profiling the training runs" VERBATIM)
target_sources(rnicsim_tuned PRIVATE "${profile}/trained.h")
target_precompile_headers(rnicsim_tuned PRIVATE "${profile}/trained.h")

if(RNICSIM_TUNED)
  set_target_properties(rnicsim_tuned PROPERTIES EXCLUDE_FROM_ALL OFF)
  if(RNICSIM_TESTS)
    add_test(NAME tuned COMMAND Python3::Interpreter
             "${PROJECT_SOURCE_DIR}/testbench/tests/shortcuts_test.py" $<TARGET_FILE:rnicsim_tuned>)
  endif()
endif()
