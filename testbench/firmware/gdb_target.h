#pragma once

#include <string>
#include <string_view>

namespace rnicsim::core {
class ManagementCore;
}

namespace rnicsim::testbench {

/// Answers the packets of gdb's remote protocol that read or change a halted core: its registers,
/// its memory, its description and its ELF file. The answer to any other is empty. Throws
/// std::invalid_argument for a malformed packet.
std::string answer_about_target(core::ManagementCore& core, std::string_view packet);

}  // namespace rnicsim::testbench
