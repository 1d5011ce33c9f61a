// The functional bins of module `dma`.
#include <algorithm>
#include <deque>

#include "rtl-bridge/kits/dma_parts.h"
#include "rtl-bridge/predictors/dma_link_rules.h"

namespace rnicsim::rtl::dma {
namespace {

constexpr std::array<const char*, 4> kKinds{"read", "write", "fence", "answer"};

class DmaCoverage final : public CoverageModel {
 public:
  DmaCoverage(const Limits& limits, Coverage& coverage)
      : coverage_(coverage), values_(read_limits(limits)), beat_bytes_(limits.beat_bytes) {
    const bool unaligned = values_.allows("address_multiple", 1);
    const bool varies = values_.allows("vary_settings", 1);
    for (const Kind kind : {kRead, kWrite, kFence, kAnswer}) {
      const std::string name = kKinds.at(kind);
      if (!values_.allows("request.kind", kind)) continue;
      declare(name + ".request");
      if (kind != kRead && kind != kWrite) continue;
      declare(name + ".empty", limits.min_length == 0);
      declare(name + ".crosses_4k", unaligned || limits.max_length > pcie::kRequestBoundary);
      declare(name + ".short_header");
      declare(name + ".long_header", values_.fit("address_bits", 64) > 32);
      declare(name + ".one_word", limits.min_length <= 4 && limits.length_multiple <= 4);
      declare(name + ".longer_than_a_tlp", limits.max_length > pcie::kRequestBoundary);
      declare(name + ".no_bus_master", varies && values_.allows("settings.bus_master", 0));
      declare(name + ".shift_adds_a_beat", unaligned && limits.max_length >= beat_bytes_);
      for (int lead = 0; lead < 4; ++lead) {
        declare(name + ".first_byte_" + std::to_string(lead), lead == 0 || unaligned);
      }
    }
    if (!values_.allows("request.kind", kRead)) return;
    declare("completion.whole");
    declare("completion.split", limits.max_length > 128);
    declare("completion.out_of_order", !values_.limited("settings.tags"));
    declare("completion.failed", values_.allows("errors", 1));
    declare("completion.failed_part_way", values_.allows("errors", 1) && limits.max_length > 128);
    declare("tags.all_in_use", varies && !values_.limited("settings.tags"));
    declare("tags.ten_bits", varies && values_.allows("settings.ten_bit_tags", 1));
  }

  void see(const Transaction& transaction) override {
    const std::uint8_t* record = transaction.bytes.data();
    if (transaction.interface == kSettings) settings_ = flat::unpack<Settings>(record);
    if (transaction.interface == kRequest) see(flat::unpack<Request>(record));
    if (transaction.interface == kTxHeader) see(Sent(flat::unpack<TxHeader>(record)));
    if (transaction.interface == kRxHeader) see(header_from(transaction.bytes).completion());
  }

  void reset() override { reads_.clear(); }

 private:
  void declare(const std::string& bin, bool possible = true) {
    if (possible) coverage_.declare(bin);
  }

  void see(const Request& request) {
    const std::string name = kKinds.at(request.kind);
    const std::uint64_t lead = request.address % 4;
    const std::uint64_t largest =
        size_of_code(request.kind == kRead ? settings_.max_read_request : settings_.max_payload);
    coverage_.hit(name + ".request");
    coverage_.hit(name + ".empty", request.length == 0);
    if (request.length == 0) return;
    coverage_.hit(name + ".crosses_4k", request.address % pcie::kRequestBoundary + request.length >
                                            pcie::kRequestBoundary);
    coverage_.hit(name + ".longer_than_a_tlp", request.length > largest);
    coverage_.hit(name + ".one_word", lead + request.length <= 4);
    coverage_.hit(name + ".no_bus_master", settings_.bus_master == 0);
    coverage_.hit(name + ".shift_adds_a_beat",
                  (request.length - 1) % beat_bytes_ + lead >= beat_bytes_);
    coverage_.hit(name + ".first_byte_" + std::to_string(lead));
  }

  void see(const Sent& sent) {
    coverage_.hit(kKinds.at(sent.kind) +
                  std::string(sent.address >> 32U == 0 ? ".short_header" : ".long_header"));
    if (sent.kind != kRead) return;
    reads_.push_back(sent);
    coverage_.hit("tags.all_in_use", reads_.size() == settings_.tags);
    coverage_.hit("tags.ten_bits", sent.tag > 0xFF);
  }

  void see(const pcie::Completion& completion) {
    const auto read = std::ranges::find(reads_, completion.tag, &Sent::tag);
    if (read == reads_.end()) return;
    const bool failed = completion.status != pcie::CompletionStatus::kSuccess;
    const bool first = completion.byte_count == read->bytes;
    const bool last =
        failed || completion.lower_address % 4 + completion.byte_count <= completion.payload_bytes;
    coverage_.hit("completion.whole", first && last && !failed);
    coverage_.hit("completion.split", !last);
    coverage_.hit("completion.out_of_order", read != reads_.begin());
    coverage_.hit("completion.failed", failed);
    coverage_.hit("completion.failed_part_way", failed && !first);
    if (last) reads_.erase(read);
  }

  Coverage& coverage_;
  ValueLimits values_;
  std::uint32_t beat_bytes_;
  Settings settings_;
  std::deque<Sent> reads_;  // in flight, oldest first
};

}  // namespace

std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage) {
  return std::make_unique<DmaCoverage>(limits, coverage);
}

}  // namespace rnicsim::rtl::dma
