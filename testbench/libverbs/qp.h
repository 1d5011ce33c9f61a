#pragma once

#include <vector>

#include "testbench/libverbs/library.h"

namespace rnicsim::verbs::library {

/// Work requests on their way to the simulator. As many as fit in a call share one doorbell.
class Batch {
 public:
  template <class Request>
  void begin(const Request& request) {
    make_room();
    append(&request, sizeof request);
  }
  void append(const void* bytes, std::size_t count);
  /// The latest request, until the next append().
  Send& latest();
  [[nodiscard]] bool empty() const { return calls_.empty(); }
  /// Returns an errno, and adds to `posted` those that went in.
  int post(Op op, Handle queue, bool all_or_none, std::uint32_t& posted);

 private:
  void make_room();

  std::vector<std::vector<std::uint8_t>> calls_;
  std::size_t latest_ = 0;
};

struct Qp : ibv_qp_ex {
  static Qp* of(ibv_qp* qp) { return static_cast<Qp*>(reinterpret_cast<ibv_qp_ex*>(qp)); }

  Handle handle = 0;
  Unacknowledged events;
  ibv_qp_cap capacity{};
  bool signal_all = false;
  bool extended = false;
  Batch batch;  ///< between ibv_wr_start() and ibv_wr_complete(), as is the next
  int error = 0;
};

// Each adds to the latest request of a batch, and returns false if the QP has no room for it.
bool add_entries(Batch& batch, const Qp& qp, const ibv_sge* entries, std::size_t count);
bool add_inline(Batch& batch, const Qp& qp, const void* bytes, std::size_t count);
/// Moves the window on to the key that it will have.
void describe_binding(Send& send, ibv_mw& window, std::uint32_t key, const ibv_mw_bind_info& info);

/// Fills in the ibv_wr_* functions.
void offer_builders(ibv_qp_ex& qp);

}  // namespace rnicsim::verbs::library
