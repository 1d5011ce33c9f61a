# The library that `rnicsim exec` loads into programs. It is built without the sanitizers, whose
# run-time libraries cannot be loaded into a program that was built without them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rnicsim_preload SHARED ${sources})
target_compile_features(rnicsim_preload PRIVATE cxx_std_20)
target_include_directories(rnicsim_preload PRIVATE "${PROJECT_SOURCE_DIR}" "${RNICSIM_GENERATED_DIR}")
target_compile_options(rnicsim_preload PRIVATE -ftls-model=initial-exec)
target_link_libraries(rnicsim_preload PRIVATE rnicsim_libverbs)
target_link_options(rnicsim_preload PRIVATE -Wl,-z,now -Wl,-z,defs)
set_target_properties(rnicsim_preload PROPERTIES
                      OUTPUT_NAME rnicsim-preload
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                      CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
rnicsim_warnings(rnicsim_preload)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_target_properties(rnicsim_preload PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
