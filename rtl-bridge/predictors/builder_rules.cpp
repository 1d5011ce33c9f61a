#include <algorithm>
#include <deque>

#include "model/protocol/frame.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/packet_stages.h"

namespace rnicsim::rtl {
namespace {

Edge builder_edge(const Geometry& /*geometry*/) {
  using enum Interface::Direction;
  return {{{.name = "headers",
            .direction = kInput,
            .layout = layout_of<protocol::PacketHeaders>(),
            .qp_field = "bth.destination_qp"},
           packets("payload", kInput, Interface::Content::kBytes),
           packets("frames", kOutput, Interface::Content::kFrame)}};
}

/// Pairs descriptors with payloads, which may come in either order.
class BuilderPredictor final : public Predictor {
 public:
  void input(const Transaction& taken, Expected& expected) override {
    if (taken.interface == builder_port::kHeaders) {
      unpack(taken.bytes.data(), headers_.emplace_back());
    } else {
      payloads_.push_back(taken);
    }
    while (!headers_.empty() && (headers_.front().payload_length == 0 || !payloads_.empty())) {
      expected.push_back(next_frame());
    }
  }

 private:
  Transaction next_frame() {
    const protocol::PacketHeaders& headers = headers_.front();
    Transaction frame{.interface = builder_port::kFrames};
    frame.bytes.resize(protocol::frame_bytes(headers) - protocol::kIcrcBytes);
    const std::uint32_t start = protocol::write_headers(headers, frame.bytes.data());
    if (headers.payload_length != 0) {
      const Transaction& payload = payloads_.front();
      std::copy_n(payload.bytes.begin(),
                  std::min<std::size_t>(payload.bytes.size(), headers.payload_length),
                  frame.bytes.begin() + start);
      frame.bad = payload.bad || payload.bytes.size() != headers.payload_length;
      payloads_.pop_front();
    }
    headers_.pop_front();
    return frame;
  }

  std::deque<protocol::PacketHeaders> headers_;
  std::deque<Transaction> payloads_;
};

}  // namespace

std::vector<ModuleRules> builder_rules() {
  return {packet_stage<BuilderPredictor>("builder", "builder", builder_edge)};
}

}  // namespace rnicsim::rtl
