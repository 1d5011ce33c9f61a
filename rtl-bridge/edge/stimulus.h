// What a bench feeds one module, and what it counts. Plain C++.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/sim/random.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

/// What a binding says that its block accepts.
struct Limits {
  std::uint32_t beat_bytes = 64;  ///< of the design's own ports: corner cases gather around these
  std::uint32_t length_multiple = 1;  ///< of payloads and transfers
  std::uint32_t min_length = 0;
  std::uint32_t max_length = UINT32_MAX;
  /// For a field ("bth.opcode") or a stimulus's own knob ("roce"), the values allowed, as written:
  /// words, numbers or ranges such as "0..7". What is absent is not limited.
  std::map<std::string, std::vector<std::string>> allowed;
};

/// Inputs that stand or fall together, such as a descriptor and its payload. Any subsequence of a
/// stimulus's actions is legal stimulus too, which is what lets a failure be shrunk.
struct Action {
  std::vector<Transaction> inputs;
  sim::Cycle wait = 0;  ///< idle cycles that the case needs first, as for a timer to run out
};

/// Named bins. One that is declared and never hit is a hole.
class Coverage {
 public:
  void declare(const std::string& bin) { hits_.try_emplace(bin, 0); }
  void hit(const std::string& bin, bool when = true) {
    if (const auto found = hits_.find(bin); when && found != hits_.end()) ++found->second;
  }
  [[nodiscard]] const std::map<std::string, std::uint64_t>& hits() const { return hits_; }

 private:
  std::map<std::string, std::uint64_t> hits_;
};

/// Makes constrained-random actions, corner cases first.
class Generator {
 public:
  virtual ~Generator() = default;
  /// The inputs that must come first after every reset, such as register writes.
  virtual std::vector<Transaction> set_up(sim::Random& /*random*/) { return {}; }
  virtual Action next(sim::Random& random) = 0;
  /// Simpler forms of `action` for the shrinker to try, such as a shorter payload.
  [[nodiscard]] virtual std::vector<Action> simpler(const Action& /*action*/) const { return {}; }
};

/// The rest of the NIC and the host, as far as they answer the module: memory, returned credits.
/// It is made anew at every reset.
class Environment {
 public:
  struct Reply {
    Transaction input;
    sim::Cycle delay = 0;  ///< a reply with a shorter one passes it
  };

  virtual ~Environment() = default;
  /// Sees every transaction on the edge, in either direction, once it is whole.
  virtual void see(const Transaction& transaction, std::vector<Reply>& replies) = 0;
};

/// Declares its bins when it is made, leaving out those that the limits rule out.
class CoverageModel {
 public:
  virtual ~CoverageModel() = default;
  /// Sees every transaction on the edge, in either direction, once it is whole.
  virtual void see(const Transaction& transaction) = 0;
  virtual void reset() {}
};

}  // namespace rnicsim::rtl
