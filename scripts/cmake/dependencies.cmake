# Everything comes from the system (scripts/packages.txt); nothing is vendored or downloaded.
include("${CMAKE_CURRENT_LIST_DIR}/model_dependencies.cmake")
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

if(RNICSIM_PROGRAM)
  pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET GLOBAL libpcap)
  find_package(Boost 1.74 REQUIRED COMPONENTS context)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(tomlplusplus REQUIRED)
endif()

if(RNICSIM_TESTS)
  find_package(Catch2 REQUIRED)
  enable_testing()
endif()
