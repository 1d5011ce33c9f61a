# Most of a source's compile time would go on reading the same library headers. clang-tidy runs
# without these, and so finds a missing include.
set(common_headers algorithm array bit charconv chrono cmath cstring deque filesystem functional map
                   memory numeric optional set span sstream stdexcept string unordered_map vector
                   fmt/format.h)
list(TRANSFORM common_headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
file(CONFIGURE OUTPUT "${RNICSIM_GENERATED_DIR}/empty.cpp" CONTENT "")
foreach(kind hot cold)
  add_library(rnicsim_${kind}_headers OBJECT EXCLUDE_FROM_ALL "${RNICSIM_GENERATED_DIR}/empty.cpp")
  target_link_libraries(rnicsim_${kind}_headers PRIVATE rnicsim_options fmt::fmt)
  target_precompile_headers(rnicsim_${kind}_headers PRIVATE ${common_headers})
endforeach()
target_compile_options(rnicsim_cold_headers PRIVATE -O0)

# `cold` code reads input or writes reports, and takes longer to optimise than it will ever run.
function(rnicsim_precompile target cold)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  if(cold)
    target_compile_options(${target} PRIVATE -O0)
    target_precompile_headers(${target} REUSE_FROM rnicsim_cold_headers)
  else()
    target_precompile_headers(${target} REUSE_FROM rnicsim_hot_headers)
  endif()
endfunction()

# GCC 12 forgets the library's own pragmas in a precompiled header, and then warns of it.
function(rnicsim_false_alarms)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# For the few sources that differ from their folder.
function(rnicsim_optimise level)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS ${level} SKIP_PRECOMPILE_HEADERS ON)
endfunction()
