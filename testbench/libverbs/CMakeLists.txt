# libibverbs and librdmacm, as part of the library that `rnicsim exec` loads into programs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rnicsim_libverbs OBJECT ${sources})
target_compile_features(rnicsim_libverbs PRIVATE cxx_std_20)
target_include_directories(rnicsim_libverbs PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(rnicsim_libverbs PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
rnicsim_warnings(rnicsim_libverbs)

# What programs see as /sys/class/infiniband.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/rnicsim-sysfs/rnic0/device/net/lo")

if(RNICSIM_TESTS)
  # Linked with Debian's libraries, as any program is.
  file(GLOB checks CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(every_verb ${checks})
  target_compile_features(every_verb PRIVATE cxx_std_20)
  target_compile_options(every_verb PRIVATE -O0)
  target_include_directories(every_verb PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(every_verb PRIVATE ibverbs rdmacm pthread)
  set_target_properties(every_verb PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  rnicsim_warnings(every_verb)
  add_test(NAME verbs COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/verbs_test.py"
                              $<TARGET_FILE:rnicsim>)
  add_test(NAME rdma_core COMMAND Python3::Interpreter
           "${CMAKE_CURRENT_SOURCE_DIR}/rdma_core_test.py" $<TARGET_FILE:rnicsim>)
endif()
