# A SystemC platform of your own, with rnicsim's NIC in it. Copy this folder anywhere.
cmake_minimum_required(VERSION 3.21)
project(platform LANGUAGES CXX)

set(RNICSIM_GIT_URL "" CACHE STRING "Build rnicsim from this repository; empty to use the installed one")
set(RNICSIM_GIT_TAG main CACHE STRING "Its branch, tag or commit")
if(RNICSIM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(rnicsim GIT_REPOSITORY "${RNICSIM_GIT_URL}" GIT_TAG "${RNICSIM_GIT_TAG}")
  FetchContent_MakeAvailable(rnicsim)
else()
  find_package(rnicsim REQUIRED)
endif()

add_executable(platform main.cpp computer.cpp)
target_link_libraries(platform PRIVATE rnicsim::nic rnicsim::driver)
