// Two NICs whose calls are recorded for the scoreboard, and ways to plant a fault in those calls.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>

#include "model/protocol/icrc.h"
#include "model/testing/catch.h"
#include "testbench/host/host.h"
#include "testbench/tests/random_plan.h"
#include "testbench/whole_nic/recorder.h"

namespace rnicsim::testbench::watched {

using protocol::Cqe;
using protocol::CqeSyndrome;
using protocol::Opcode;
using protocol::PacketHeaders;

inline constexpr std::uint32_t kFirstPsn = 0xFFFFF0;

inline PairOptions options_for(const Settings& settings = {}, QpType type = QpType::kRc) {
  PairOptions options{.settings = settings, .buffer_bytes = 1U << 18U, .taps = false};
  options.qp.type = type;
  options.first_psn = kFirstPsn;
  options.attributes.min_rnr_timer = 1;
  options.attributes.ack_timeout = 8;
  options.attributes.max_reads_in = options.attributes.max_reads_out = 4;
  return options;
}

/// Two NICs, each with a scoreboard's worth of calls.
struct Watched {
  explicit Watched(const PairOptions& chosen, unsigned more_qps = 0) : options(chosen) {
    qps.emplace_back(pair.a.qp, pair.b.qp);
    while (qps.size() <= more_qps) qps.push_back(pair.add_qps(kFirstPsn));
    for (const auto& [on_a, on_b] : qps) {
      a.add_qp(*on_a, *on_b, kFirstPsn);
      b.add_qp(*on_b, *on_a, kFirstPsn);
    }
  }

  void post(SendOpcode opcode, std::uint64_t offset, std::uint32_t length) {
    a.post(*pair.a.qp, pair.a.request(opcode, offset, length));
  }
  static void receive(Recorder& on, const Sge& buffer) {
    on.post_receive(*on.side.qp, {&buffer, 1});
  }

  /// Every operation both ways on each QP. Half of the receives come late, for RNR NAKs.
  void mix(std::uint64_t seed, std::uint32_t each) {
    sim::Random random(seed);
    ExpectedMemory memory_a(pair.a);
    ExpectedMemory memory_b(pair.b);
    std::array<std::vector<std::deque<PlannedRequest>>, 2> plans;
    for (std::size_t qp = 0; qp < qps.size(); ++qp) {
      plans[0].push_back(plan_requests(random, each, options.attributes.mtu, memory_a, memory_b));
      plans[1].push_back(plan_requests(random, each, options.attributes.mtu, memory_b, memory_a));
    }
    const auto play = [&](Recorder& on, unsigned host) {
      const auto post_receives = [&](std::size_t from, std::size_t to) {
        for (std::size_t qp = 0; qp < qps.size(); ++qp) {
          for (std::size_t at = from; at < std::min(to, plans[1 - host][qp].size()); ++at) {
            const PlannedRequest& request = plans[1 - host][qp][at];
            if (request.takes_receive()) on.post_receive(qp_of(qp, host), request.remote);
          }
        }
      };
      post_receives(0, each / 2);
      for (std::size_t qp = 0; qp < qps.size(); ++qp) {
        for (PlannedRequest& request : plans[host][qp]) {
          if (random.below(4) == 0) request.fields.flags |= kSendSolicited;
          on.post(qp_of(qp, host), request.fields);
        }
      }
      on.side.host->platform().sleep_ns(60'000);
      post_receives(each / 2, each);
    };
    pair.run([&] { play(a, 0); }, [&] { play(b, 1); });
  }

  Qp& qp_of(std::size_t qp, unsigned host) { return host == 0 ? *qps[qp].first : *qps[qp].second; }
  [[nodiscard]] std::uint64_t both(const std::string& counter) const {
    return pair.system.counter("nic0." + counter) + pair.system.counter("nic1." + counter);
  }
  void check_passes() const {
    for (const Recorder* side : {&a, &b}) {
      const Judgement judgement = judge(side->calls);
      // A side to which nothing got through has nothing to show.
      INFO(judgement.text);
      if (judgement.field != "compared" || side == &a) CHECK(judgement.field.empty());
    }
  }

  PairOptions options;
  Pair pair{options};
  Recorder a{pair, 0, options};
  Recorder b{pair, 1, options};
  std::vector<std::pair<Qp*, Qp*>> qps;
};

inline PacketHeaders headers_of(const Call& call) {
  return protocol::parse_frame(call.bytes).headers;
}

/// Keeps the checksums right, so that only the field itself is wrong.
inline void edit_frame(Call& call, const std::function<void(PacketHeaders&)>& edit) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(call.bytes);
  const protocol::Bytes old = parsed.payload(call.bytes);
  std::vector<std::uint8_t> payload(old.begin(), old.end());
  PacketHeaders headers = parsed.headers;
  edit(headers);
  payload.resize(headers.payload_length);
  call.bytes = protocol::build_frame(headers, payload);
}

inline void flip_payload(Call& call, std::uint32_t at) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(call.bytes);
  call.bytes[parsed.payload_offset + at] ^= 0x10U;
  protocol::store_icrc({call.bytes.data(), parsed.end_offset()});
}

inline void edit_cqe(Call& call, const std::function<void(Cqe&)>& edit) {
  Cqe cqe = protocol::decode_cqe(call.bytes.data());
  edit(cqe);
  protocol::encode_cqe(cqe, call.bytes.data());
}

using Choose = std::function<bool(const Call&)>;
using Plant = std::function<void(Calls&, Calls::iterator)>;

inline Choose sent(Opcode opcode) {
  return [=](const Call& call) {
    return call.kind == Call::Kind::kFrameOut && headers_of(call).opcode == opcode;
  };
}
inline Choose completed(protocol::CqeOpcode opcode) {
  return [=](const Call& call) {
    return call.kind == Call::Kind::kCqe &&
           protocol::decode_cqe(call.bytes.data()).opcode == opcode;
  };
}
inline Choose any(Call::Kind kind) {
  return [=](const Call& call) { return call.kind == kind; };
}
inline Plant in_frame(const std::function<void(PacketHeaders&)>& edit) {
  return [=](Calls&, Calls::iterator at) { edit_frame(*at, edit); };
}
inline Plant in_cqe(const std::function<void(Cqe&)>& edit) {
  return [=](Calls&, Calls::iterator at) { edit_cqe(*at, edit); };
}
inline const Plant drop = [](Calls& calls, Calls::iterator at) { calls.erase(at); };
inline const Plant repeat = [](Calls& calls, Calls::iterator at) { calls.insert(at, Call(*at)); };
inline const Plant delay = [](Calls& calls, Calls::iterator at) {
  std::rotate(at, at + 1, calls.end());
};
inline const Plant wrong_payload = [](Calls&, Calls::iterator at) { flip_payload(*at, 3); };

/// The field that the scoreboard blames once the last of the chosen calls has a fault.
inline std::string blamed(Calls calls, const Choose& choose, const Plant& plant) {
  const auto found = std::find_if(calls.rbegin(), calls.rend(), choose);
  REQUIRE(found != calls.rend());
  plant(calls, found.base() - 1);
  return judge(calls).field;
}

}  // namespace rnicsim::testbench::watched
