// A bridge from AXI bursts to the whole lines that module `qp_cache` would read and write.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "rtl-bridge/buses/axi_slave.h"
#include "rtl-bridge/buses/link.h"
#include "rtl-bridge/predictors/qp_cache_edge.h"

namespace rnicsim::rtl {
namespace {

constexpr unsigned kIndexBits = 24;
constexpr unsigned kKeyBits = kIndexBits + 16;
constexpr std::size_t kTags = 4096;

class LineMemory final : public Memory {
 public:
  explicit LineMemory(const BusSetting& setting)
      : place_(setting.place()),
        exchange_(setting.exchange),
        // The fields above the data have fewer than 64 bits.
        codec_(setting.edge.interfaces[cache::kFill].layout.bits() / 64 * 8),
        base_(setting.pins.binding().base),
        stride_(setting.pins.binding().line_bytes),
        used_(std::min(stride_, codec_.line_bytes())) {}

  [[nodiscard]] Paces paces() const override { return {cache::kMemory, cache::kFill}; }
  [[nodiscard]] bool has_room() const override { return exchange_.has_room(cache::kMemory); }

  void read(const std::shared_ptr<Access>& access, sim::Cycle cycle) override {
    const std::uint64_t last = line_of(access->address + access->bytes.size() - 1, cycle);
    for (std::uint64_t line = line_of(access->address, cycle); line <= last; ++line) {
      request(access, line, {}, cycle);
    }
  }

  /// A line may come in several bursts, and goes to memory once it is whole.
  void write(const std::shared_ptr<Access>& access, sim::Cycle cycle) override {
    for (std::size_t at = 0; at < access->bytes.size(); ++at) {
      const std::uint64_t offset = (access->address + at - base_) % stride_;
      if (access->good[at] == 0 || offset >= used_) continue;
      const std::uint64_t line = line_of(access->address + at, cycle);
      Partial& partial = partial_[line];
      partial.bytes.resize(used_);
      partial.written.resize(used_);
      partial.bytes[offset] = access->bytes[at];
      if (std::exchange(partial.written[offset], 1) != 0 || ++partial.count != used_) continue;
      request(access, line, partial.bytes, cycle);
      partial_.erase(line);
    }
  }

  bool collect(sim::Cycle cycle) override {
    bool any = false;
    for (const cache::Port port : {cache::kFill, cache::kWritten}) {
      const Transaction* answer = exchange_.offer(port);
      if (answer == nullptr) continue;
      const cache::Fields fields = codec_.unpack(port, answer->bytes.data());
      if (const auto found = open_.find(fields.tag); found != open_.end()) {
        if (port == cache::kFill && !fields.error) fill(found->second, fields.data);
        --found->second.access->awaited;
        open_.erase(found);
      }
      exchange_.taken(port, cycle);
      any = true;
    }
    return any;
  }

  void finish(sim::Cycle cycle) const override {
    if (partial_.empty()) return;
    const auto& [line, partial] = *partial_.begin();
    fail(place_, cycle, "wstrb", fmt::format("all {} bytes of line {:#x}", used_, line),
         fmt::format("{} of them", partial.count));
  }

 private:
  struct Transfer {
    std::shared_ptr<Access> access;
    std::uint64_t line = 0;
  };
  struct Partial {
    std::vector<std::uint8_t> bytes;
    std::vector<std::uint8_t> written;
    std::uint32_t count = 0;
  };

  [[nodiscard]] std::uint64_t line_of(std::uint64_t address, sim::Cycle cycle) const {
    const std::uint64_t line = (address - base_) / stride_;
    if (address < base_ || line >> kKeyBits != 0) {
      fail(place_, cycle, "address", fmt::format("one in the table at {:#x}", base_), hex(address));
    }
    return line;
  }

  /// It is a read if `data` is empty.
  void request(const std::shared_ptr<Access>& access, std::uint64_t line,
               std::span<const std::uint8_t> data, sim::Cycle cycle) {
    if (open_.size() == kTags) fail(place_, cycle, "lines in flight", "at most 4096", "more");
    while (open_.contains(tag_)) tag_ = static_cast<std::uint16_t>((tag_ + 1U) % kTags);
    open_[tag_] = {access, line};
    ++access->awaited;
    const cache::Fields fields{.write = !data.empty(),
                               .tag = tag_,
                               .function = static_cast<std::uint16_t>(line >> kIndexBits),
                               .index = static_cast<std::uint32_t>(line % (1U << kIndexBits)),
                               .data = data};
    put_output(exchange_, cache::kMemory, codec_.pack(cache::kMemory, fields).bytes, access->began,
               cycle);
  }

  void fill(const Transfer& read, std::span<const std::uint8_t> data) const {
    Access& access = *read.access;
    for (std::uint32_t offset = 0; offset < stride_; ++offset) {
      const std::uint64_t at = base_ + read.line * stride_ + offset - access.address;
      if (at >= access.bytes.size()) continue;
      access.bytes[at] = offset < used_ ? data[offset] : 0;
      access.good[at] = 1;
    }
  }

  Place place_;
  Exchange& exchange_;
  cache::Codec codec_;
  std::uint64_t base_;
  std::uint32_t stride_;
  std::uint32_t used_;  // of the bytes of a line
  std::map<std::uint16_t, Transfer> open_;
  std::uint16_t tag_ = 0;
  std::map<std::uint64_t, Partial> partial_;
};

}  // namespace

std::unique_ptr<Memory> make_line_memory(const BusSetting& setting) {
  return std::make_unique<LineMemory>(setting);
}

}  // namespace rnicsim::rtl
