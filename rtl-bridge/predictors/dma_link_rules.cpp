#include "rtl-bridge/predictors/dma_link_rules.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl::dma {
namespace {

constexpr std::uint64_t kLongAddress = 1;  // bits of the format
constexpr std::uint64_t kWithData = 2;
constexpr std::uint64_t kCompletionType = 0x0A;
constexpr std::uint64_t kFirstFunctionId = 0x0100;
constexpr std::uint64_t kPageBytes = 4096;

std::uint64_t length_bytes(std::uint64_t field) { return 4 * (field == 0 ? 1024 : field); }

template <class Header>
std::uint64_t tag_of(const Header& header) {
  return header.tag9 << 9U | header.tag8 << 8U | header.tag;
}

Kind kind_of(const TxHeader& header) {
  if (header.type == kCompletionType) return kAnswer;
  return (header.format & kWithData) != 0 ? kWrite : kRead;
}

Verdict wrong(const char* field, std::string expected, std::uint64_t actual) {
  return Difference{field, std::move(expected), fmt::format("{:#x}", actual)};
}

Verdict at_most(const char* what, std::uint64_t limit, std::uint64_t actual) {
  if (actual <= limit) return {};
  return Difference{what, fmt::format("at most {}", limit), std::to_string(actual)};
}

Verdict check_form(const TxHeader& header, const Sent& sent) {
  constexpr std::uint64_t kDigestOrPoison = 0x30;
  if (header.format > 3) return wrong("format", "0 to 3", header.format);
  if ((header.flags & kDigestOrPoison) != 0) return wrong("flags", "no TD or EP", header.flags);
  const bool is_long = (header.format & kLongAddress) != 0;
  if (sent.kind == kAnswer) return is_long ? wrong("format", "0 or 2", header.format) : Verdict{};
  if (header.type != 0) return wrong("type", "a memory request or a completion", header.type);
  if (is_long && header.word2 == 0) {
    return wrong("format", "the short header below 4 GiB", header.format);
  }
  const bool single = header.length == 1;
  if (single != (header.last_be == 0)) {
    return wrong("last_be", single ? "0, for one word" : "not 0", header.last_be);
  }
  const auto enabled = static_cast<std::uint64_t>(std::popcount(header.first_be)) +
                       (single ? 0 : sent.padded - 8 + std::popcount(header.last_be));
  if (header.first_be == 0 || enabled != sent.bytes) {
    return wrong("first_be", "enables without a gap", header.first_be);
  }
  return {};
}

}  // namespace

Sent::Sent(const TxHeader& header)
    : kind(kind_of(header)),
      function((header.requester - kFirstFunctionId) & 0xFFFFU),
      tag(tag_of(header)) {
  if (kind == kAnswer) {
    address = header.requester << 48U | header.tag << 40U | header.last_be << 36U |
              header.first_be << 32U | header.word2;
    bytes = padded = (header.format & kWithData) != 0 ? length_bytes(header.length) : 0;
    return;
  }
  const bool is_long = (header.format & kLongAddress) != 0;
  const std::uint64_t last_be = header.length == 1 ? header.first_be : header.last_be;
  lead = static_cast<std::uint64_t>(std::countr_zero(header.first_be | 8U));
  address = ((is_long ? header.word2 << 32U | header.word3 : header.word2) & ~3ULL) + lead;
  padded = length_bytes(header.length);
  bytes = padded - lead - (4 - std::bit_width(last_be));
}

void LinkRules::set(const Settings& settings) {
  present_ = settings;
  for (std::uint64_t* credits :
       {&present_.posted_headers, &present_.posted_data, &present_.non_posted_headers,
        &present_.completion_headers, &present_.completion_data}) {
    if (*credits == 0) *credits = kAny;
  }
  auto loosest = std::bit_cast<flat::Values<Settings>>(loosest_);
  const auto present = std::bit_cast<flat::Values<Settings>>(present_);
  for (std::size_t i = 0; i < loosest.size(); ++i) loosest[i] = std::max(loosest[i], present[i]);
  loosest_ = std::bit_cast<Settings>(loosest);
}

void LinkRules::take_back(const Returned& returned) {
  used_.posted_headers -= returned.posted_headers;
  used_.posted_data -= returned.posted_data;
  used_.non_posted_headers -= returned.non_posted_headers;
  used_.completion_headers -= returned.completion_headers;
  used_.completion_data -= returned.completion_data;
}

Verdict LinkRules::send(const TxHeader& header, const Sent& sent) {
  if (Verdict verdict = check_form(header, sent)) return verdict;
  if (Verdict verdict = check_size(header, sent)) return verdict;
  if (Verdict verdict = take_credits(sent)) return verdict;
  return sent.kind == kRead ? take_tag(sent) : Verdict{};
}

Verdict LinkRules::check_size(const TxHeader& header, const Sent& sent) const {
  if (sent.kind == kAnswer) return {};
  if (loosest_.bus_master == 0) return wrong("type", "no request without bus mastering", 0);
  if (sent.address % kPageBytes + sent.bytes > kPageBytes) {
    return wrong("length", "a request that does not cross 4 KiB", header.length);
  }
  const std::uint64_t code = sent.kind == kRead ? loosest_.max_read_request : loosest_.max_payload;
  return at_most("length", size_of_code(code) / 4, sent.padded / 4);
}

Verdict LinkRules::take_tag(const Sent& sent) {
  if (sent.tag > 0xFF && loosest_.ten_bit_tags == 0) return wrong("tag", "8 bits", sent.tag);
  if (!reads_.emplace(sent.tag, sent).second) return wrong("tag", "one not in use", sent.tag);
  awaited_bytes_ += sent.bytes;
  if (Verdict verdict = at_most("reads in flight", loosest_.tags, reads_.size())) return verdict;
  return at_most("bytes awaited", loosest_.completion_buffer, awaited_bytes_);
}

Verdict LinkRules::take_credits(const Sent& sent) {
  const std::uint64_t data = (sent.padded + 15) / 16;
  const auto take = [&](const char* what, std::uint64_t& used, std::uint64_t amount,
                        std::uint64_t limit) {
    used += amount;
    return limit == kAny ? Verdict{} : at_most(what, limit, used);
  };
  if (sent.kind == kRead) {
    return take("non-posted headers", used_.non_posted_headers, 1, loosest_.non_posted_headers);
  }
  if (sent.kind == kWrite) {
    const Verdict headers =
        take("posted headers", used_.posted_headers, 1, loosest_.posted_headers);
    return headers ? headers : take("posted data", used_.posted_data, data, loosest_.posted_data);
  }
  const Verdict headers =
      take("completion headers", used_.completion_headers, 1, loosest_.completion_headers);
  return headers ? headers
                 : take("completion data", used_.completion_data, data, loosest_.completion_data);
}

std::optional<LinkRules::Completed> LinkRules::complete(const RxHeader& header) {
  const auto found = reads_.find(tag_of(header));
  if (found == reads_.end()) return {};
  Sent& read = found->second;
  Completed completed{read.function, read.address, read.address % 4, read.bytes,
                      header.status == 0};
  if (completed.ok) {
    completed.bytes = std::min(read.bytes, length_bytes(header.length) - completed.lead);
  }
  read.address += completed.bytes;
  read.bytes -= completed.bytes;
  awaited_bytes_ -= completed.bytes;
  if (read.bytes == 0) reads_.erase(found);
  return completed;
}

}  // namespace rnicsim::rtl::dma
