# One folder is one target. `NAME_test.cpp` files beside the sources make its test program.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_RELEASE "-O2")
# A model is short, branchy functions: packing their fields into vectors saves no instructions.
add_compile_options(-fno-tree-slp-vectorize -fno-plt)
set(RNICSIM_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")

add_library(rnicsim_options INTERFACE)
target_compile_features(rnicsim_options INTERFACE cxx_std_20)
target_include_directories(rnicsim_options INTERFACE
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR};${RNICSIM_GENERATED_DIR}>")
if(RNICSIM_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(rnicsim_options INTERFACE ${sanitize})
  target_link_options(rnicsim_options INTERFACE ${sanitize})
endif()

include("${CMAKE_CURRENT_LIST_DIR}/precompiled.cmake")

function(rnicsim_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         $<$<BOOL:${RNICSIM_WERROR}>:-Werror>)
endfunction()

# rnicsim_folder(NAME [COLD] [USES libraries...] [PRIVATE libraries...] [TESTS_USE libraries...]
#                [SOURCES extra...] [EXCLUDE regex])
# makes the library rnicsim_NAME and, if the folder has tests, the program NAME_test.
function(rnicsim_folder name)
  cmake_parse_arguments(arg "COLD" "EXCLUDE" "USES;PRIVATE;TESTS_USE;SOURCES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  list(APPEND sources ${arg_SOURCES})

  if(sources)
    add_library(rnicsim_${name} STATIC ${sources})
    target_link_libraries(rnicsim_${name} PUBLIC rnicsim_options ${arg_USES} PRIVATE ${arg_PRIVATE})
        rnicsim_warnings(rnicsim_${name})
        if(NOT sources MATCHES "\\.c(;|$)")
      rnicsim_precompile(rnicsim_${name} ${arg_COLD})
    endif()


  else()
    add_library(rnicsim_${name} INTERFACE)
    target_link_libraries(rnicsim_${name} INTERFACE rnicsim_options ${arg_USES})
  endif()

  if(RNICSIM_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE rnicsim_${name} ${arg_TESTS_USE} rnicsim_testing
                          rnicsim_own_main)
    # Test code is compiled once and run once: optimising it costs more than it saves.
    target_compile_options(${name}_test PRIVATE -O0)
    target_precompile_headers(${name}_test REUSE_FROM rnicsim_testing)
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    rnicsim_warnings(${name}_test)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()
