#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "rtl-bridge/scoreboard/atomics.h"
#include "rtl-bridge/scoreboard/memory.h"
#include "rtl-bridge/scoreboard/work.h"

namespace rnicsim::scoreboard {

/// Judges a whole NIC by what crosses its edges. It knows the order of the calls, and no time.
/// docs/c-api.md lists what it accepts. What tells it something throws BadCall for a mistake.
class NicScoreboard {
 public:
  using Bytes = protocol::Bytes;

  explicit NicScoreboard(Verdict& verdict);
  ~NicScoreboard();
  NicScoreboard(const NicScoreboard&) = delete;
  NicScoreboard& operator=(const NicScoreboard&) = delete;

  // What software and the network did.
  Regions& regions() { return regions_; }
  void add_qp(const QpConfig& config);
  void fail_qp(std::uint32_t qpn);
  void remove_qp(std::uint32_t qpn);
  [[nodiscard]] const QpConfig& config(std::uint32_t qpn);
  void host_write(std::uint64_t address, Bytes bytes) { memory_.store(address, bytes); }
  void post_send(std::uint32_t qpn, SendWork work);
  void post_receive(std::uint32_t qpn, std::uint64_t wr_id,
                    std::vector<protocol::DataSegment> scatter);
  void frame_in(Bytes frame);

  // What the design did.
  void frame_out(Bytes frame);
  void memory_write(std::uint64_t address, Bytes bytes);
  void completion(const Completion& completion);

  /// Once all is quiet: fails for whatever is still owed.
  void finish();

 private:
  struct Halves;

  Halves& known(std::uint32_t qpn);
  Halves* sender_of(const protocol::PacketHeaders& headers);

  Verdict& verdict_;
  Regions regions_;
  Memory memory_;
  Atomics atomics_{memory_};
  std::map<std::uint32_t, std::unique_ptr<Halves>> qps_;
  std::multimap<std::uint32_t, Halves*> by_peer_;  ///< connected QPs, by the number of their peer
  std::uint64_t frames_ = 0;
  std::uint64_t writes_ = 0;
  std::uint64_t completions_ = 0;
};

}  // namespace rnicsim::scoreboard
