// The situations that a cache has been through, as far as its edge shows them.
#include <algorithm>
#include <map>
#include <set>

#include "rtl-bridge/kits/qp_cache_parts.h"

namespace rnicsim::rtl::cache {
namespace {

class CacheCoverage final : public CoverageModel {
 public:
  CacheCoverage(const CacheParams& params, const Limits& limits, Coverage& coverage)
      : codec_(line_bytes(params)), misses_(params.misses), coverage_(coverage) {
    const RequestLimits allowed(limits);
    const bool overlaps = !params.blocking && allowed.tag.least != allowed.tag.most;
    const bool reference = limits.allowed.empty();
    declare(true, {"read", "write", "hit", "miss", "write_back", "read_after_write_back"});
    declare(allowed.allows(Kind::kPrefetch), {"prefetch"});
    declare(allowed.allows(Kind::kHold), {"hold", "hold_shared", "release", "release_with_data"});
    declare(allowed.function.fit(kUnreliableFunction) == kUnreliableFunction, {"refused_read"});
    declare(overlaps, {"hit_under_miss", "merged_miss", "write_during_fill"});
    declare(overlaps && params.misses > 1, {"miss_under_miss"});
    declare(overlaps && reference && params.misses > 1, {"fills_out_of_order", "misses_at_limit"});
    declare(reference, {"read_during_write_back"});
  }

  void see(const Transaction& transaction) override {
    const Fields fields = codec_.unpack(transaction);
    if (transaction.interface == kRequest) request(fields);
    if (transaction.interface == kResponse) response(fields);
    if (transaction.interface == kMemory) memory(fields);
    if (transaction.interface == kFill) fill(fields);
    if (transaction.interface == kWritten) state_.writing.erase(fields.tag);
  }
  void reset() override { state_ = {}; }

 private:
  struct Transfer {
    std::uint64_t key = 0;
    std::uint64_t number = 0;
  };
  using Transfers = std::map<std::uint16_t, Transfer>;  // by tag
  struct State {
    Transfers filling;
    Transfers writing;
    std::uint64_t sent = 0;
    std::uint64_t last_filled = 0;
    std::map<std::uint16_t, std::uint64_t> unfetched_reads;  // by tag
    std::multiset<std::uint64_t> held;
    std::set<std::uint64_t> written_back;
  };

  static bool has(const Transfers& transfers, std::uint64_t key) {
    return std::ranges::any_of(transfers, [key](const auto& one) { return one.second.key == key; });
  }
  void declare(bool possible, std::initializer_list<const char*> bins) {
    for (const char* bin : bins) {
      if (possible) coverage_.declare(bin);
    }
  }

  void request(const Fields& fields) {
    const auto held = state_.held.find(fields.key());
    coverage_.hit("prefetch", fields.kind == Kind::kPrefetch);
    if (fields.kind == Kind::kRelease && held != state_.held.end()) {
      coverage_.hit(fields.write ? "release_with_data" : "release");
      state_.held.erase(held);
    } else if (fields.kind == Kind::kHold) {
      coverage_.hit(held == state_.held.end() ? "hold" : "hold_shared");
      state_.held.insert(fields.key());
    }
    if (!fields.accesses()) return;
    const bool filling = has(state_.filling, fields.key());
    coverage_.hit(fields.write ? "write" : "read");
    coverage_.hit(fields.write ? "write_during_fill" : "merged_miss", filling);
    if (fields.write) return;
    coverage_.hit("read_during_write_back", has(state_.writing, fields.key()));
    if (!filling) state_.unfetched_reads[fields.tag] = fields.key();
  }

  void response(const Fields& fields) {
    const bool hit = state_.unfetched_reads.erase(fields.tag) != 0;
    coverage_.hit("hit", hit);
    coverage_.hit("hit_under_miss", hit && !state_.filling.empty());
    coverage_.hit("refused_read", fields.error);
  }

  void memory(const Fields& fields) {
    (fields.write ? state_.writing : state_.filling)[fields.tag] = {fields.key(), ++state_.sent};
    if (fields.write) {
      coverage_.hit("write_back");
      state_.written_back.insert(fields.key());
      return;
    }
    const auto of_line = [&](const auto& read) { return read.second == fields.key(); };
    coverage_.hit("miss", std::erase_if(state_.unfetched_reads, of_line) != 0);
    coverage_.hit("miss_under_miss", state_.filling.size() > 1);
    coverage_.hit("misses_at_limit", state_.filling.size() == misses_);
    coverage_.hit("read_after_write_back", state_.written_back.contains(fields.key()));
  }

  void fill(const Fields& fields) {
    const std::uint64_t number = state_.filling[fields.tag].number;
    coverage_.hit("fills_out_of_order", number < std::exchange(state_.last_filled, number));
    state_.filling.erase(fields.tag);
  }

  Codec codec_;
  std::size_t misses_;
  Coverage& coverage_;
  State state_;
};

}  // namespace

std::unique_ptr<CoverageModel> make_coverage(const CacheParams& params, const Limits& limits,
                                             Coverage& coverage) {
  return std::make_unique<CacheCoverage>(params, limits, coverage);
}

}  // namespace rnicsim::rtl::cache
