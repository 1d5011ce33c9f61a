find_package(ZLIB REQUIRED)

rnicsim_folder(traces USES rnicsim_protocol rnicsim_sim
               PRIVATE PkgConfig::PCAP ZLIB::ZLIB nlohmann_json::nlohmann_json
               TESTS_USE ZLIB::ZLIB nlohmann_json::nlohmann_json)

add_subdirectory(wave)
add_subdirectory(text)
add_subdirectory(report)
