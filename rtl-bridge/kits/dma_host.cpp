// What answers module `dma` on a bench: the core's buffers, the link and host memory.
#include "model/nic/nic_params.h"
#include "rtl-bridge/kits/dma_parts.h"
#include "rtl-bridge/predictors/dma_link_rules.h"

namespace rnicsim::rtl::dma {
namespace {

class Host final : public Environment {
 public:
  Host(const NicParams& params, sim::Random random)
      : random_(random), contents_(random_.next()), mps_(params.pcie.mps), rcb_(params.pcie.rcb) {}

  void see(const Transaction& transaction, std::vector<Reply>& replies) override {
    const std::uint8_t* record = transaction.bytes.data();
    if (transaction.interface == kSettings) {
      mps_ = size_of_code(flat::unpack<Settings>(record).max_payload);
      pace_ = kPaces.at(random_.below(kPaces.size()));
    } else if (transaction.interface == kFetch) {
      // With one delay for all, they stay in order.
      replies.push_back({{kWriteData, noise(flat::unpack<Piece>(record).length)}});
    } else if (transaction.interface == kTxHeader) {
      const Sent sent(flat::unpack<TxHeader>(record));
      const pcie::Tlp tlp = header_from(transaction.bytes);
      const auto payload = static_cast<std::uint32_t>(sent.kind == kRead ? 0 : sent.padded);
      replies.push_back({{kReturned, flat::pack(cost_of(tlp, payload))}, random_.below(24)});
      if (sent.kind == kRead) answer(tlp.request(), replies);
    }
  }

 private:
  /// How long memory may take.
  static constexpr std::array<std::uint32_t, 5> kPaces{2, 12, 40, 120, 900};

  Bytes noise(std::uint64_t count) {
    Bytes bytes(count);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random_.next());
    return bytes;
  }

  /// Completions are cut at any of the places where they may be, and others come between them.
  void answer(pcie::Request read, std::vector<Reply>& replies) {
    sim::Cycle delay = pace_ / 2 + random_.below(pace_ / 2 + 1);
    const std::uint32_t style = random_.below(3);
    while (read.bytes != 0) {
      const std::uint32_t lines = style == 0 ? 1 : 1 + random_.below(mps_ / rcb_);
      std::uint32_t limit = style == 1 ? mps_ : lines * rcb_;
      if (style == 0) limit -= static_cast<std::uint32_t>(read.address % rcb_) & ~3U;
      std::uint32_t bytes =
          pcie::first_piece(read.address, read.bytes, limit, style == 0 ? 4 : rcb_);
      pcie::Completion completion{.requester = read.requester,
                                  .tag = read.tag,
                                  .byte_count = read.bytes,
                                  .lower_address = static_cast<std::uint8_t>(read.address)};
      // A failure ends a read, whether or not some of it has been answered.
      if (is_refused(read.address) && (bytes == read.bytes || random_.below(2) == 0)) {
        constexpr auto kCompleterAbort = static_cast<pcie::CompletionStatus>(4);
        completion.status =
            random_.below(4) == 0 ? kCompleterAbort : pcie::CompletionStatus::kUnsupportedRequest;
        bytes = read.bytes;
      } else {
        completion.payload_bytes = pcie::padded_bytes(read.address, bytes);
      }
      pcie::Tlp tlp;
      tlp.encode(completion);
      replies.push_back({{kRxHeader, header_record<Bytes>(tlp, kRxHeaderBytes)}, delay});
      if (completion.payload_bytes != 0) {
        replies.push_back({{kRxPayload, words(read.address, completion.payload_bytes)}, delay});
      }
      read.address += bytes;
      read.bytes -= bytes;
      delay += random_.below(6);
    }
  }

  [[nodiscard]] Bytes words(std::uint64_t address, std::uint32_t count) const {
    Bytes bytes(count);
    address -= pcie::lead_bytes(address);
    for (std::uint8_t& byte : bytes)
      byte = static_cast<std::uint8_t>(sim::mix(contents_ + address++));
    return bytes;
  }

  sim::Random random_;
  std::uint64_t contents_;
  std::uint32_t mps_;
  std::uint32_t rcb_;
  std::uint32_t pace_ = kPaces[2];
};

}  // namespace

std::unique_ptr<Environment> make_host(const NicParams& params, sim::Random random) {
  return std::make_unique<Host>(params, random);
}

}  // namespace rnicsim::rtl::dma
