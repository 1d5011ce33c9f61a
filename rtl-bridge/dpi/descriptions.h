// From the words of a call to the scoreboard's types. docs/c-api.md lists the keys.
#pragma once

#include "rtl-bridge/dpi/attributes.h"
#include "rtl-bridge/scoreboard/work.h"

namespace rnicsim::dpi {

std::uint32_t read_qpn(Attributes& words);
std::vector<protocol::DataSegment> read_segments(Attributes& words);
scoreboard::QpConfig read_qp(Attributes& words);
scoreboard::Region read_region(Attributes& words);
scoreboard::SendWork read_send(Attributes& words, protocol::Transport transport);
scoreboard::Completion read_completion(Attributes& words);

scoreboard::Completion completion_of(const protocol::Cqe& cqe);

}  // namespace rnicsim::dpi
