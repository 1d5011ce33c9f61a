# What the NIC and the driver link with. This file is installed, for find_package(rnicsim).
find_package(PkgConfig REQUIRED)
pkg_check_modules(SYSTEMC REQUIRED IMPORTED_TARGET GLOBAL systemc)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
find_package(fmt REQUIRED)

# Debian builds SystemC as C++17, and the library's link-time check encodes the standard.
set(RNICSIM_SYSTEMC_STANDARD 201703L CACHE STRING "__cplusplus that SystemC was built with")
target_compile_definitions(PkgConfig::SYSTEMC INTERFACE SC_CPLUSPLUS=${RNICSIM_SYSTEMC_STANDARD})
