#include "model/mac/wire.h"

#include "model/protocol/bytes.h"

namespace rnicsim {

void write_fcs(const Frame& frame) {
  const auto covered = frame.without_fcs();
  protocol::store_le32(covered.data() + covered.size(), protocol::compute_fcs(covered));
}

bool has_good_fcs(const Frame& frame) {
  if (frame.fcs_implied) return true;
  const auto covered = frame.without_fcs();
  return !covered.empty() &&
         protocol::load_le32(covered.data() + covered.size()) == protocol::compute_fcs(covered);
}

}  // namespace rnicsim
