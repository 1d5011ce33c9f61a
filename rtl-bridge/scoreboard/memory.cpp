#include "rtl-bridge/scoreboard/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace rnicsim::scoreboard {

bool Memory::Permit::accepts(std::uint32_t at, std::uint8_t value) const {
  return any_value || byte(at) == value || std::ranges::any_of(variants, [&](const auto& other) {
           return other[at - start] == value;
         });
}

std::uint32_t Memory::Permit::matching(std::uint32_t at, Bytes written) const {
  std::uint32_t count = 0;
  while (count < written.size() && state(at + count) != State::kWritten &&
         accepts(at + count, written[count])) {
    ++count;
  }
  return count;
}

bool Memory::Permit::is_due(std::uint32_t at, std::uint32_t count) const {
  const auto first = states.begin() + (at - start);
  return std::count(first, first + count, State::kDue) != 0;
}

void Memory::Permit::lower(std::uint32_t at, std::uint32_t count, State to) {
  const auto end = std::min<std::size_t>(at + count, start + states.size());
  for (std::size_t each = std::max(at, start); each < end; ++each) {
    State& now = states[each - start];
    if (now <= to) continue;
    if (now == State::kDue) --landing->due;
    if (to == State::kWritten) --open;
    now = to;
  }
}

/// Calls `visit(page, offset in it, its share of the bytes, bytes before that)`.
template <class Visit>
void Memory::for_each_page(std::uint64_t address, Bytes bytes, Visit visit) {
  for (std::size_t done = 0; done < bytes.size();) {
    const auto at = static_cast<std::uint32_t>((address + done) % kPageBytes);
    const std::size_t count = std::min<std::size_t>(bytes.size() - done, kPageBytes - at);
    visit(pages_[(address + done) / kPageBytes], at, bytes.subspan(done, count), done);
    done += count;
  }
}

void Memory::store_in(Page& page, std::uint32_t at, Bytes bytes, Order writer) {
  std::uint8_t* place = &page.bytes[at];
  if (page.history.size() == kStoresRemembered) page.history.pop_front();
  page.history.push_back({{at, {place, place + bytes.size()}}, ++now_, writer});
  std::copy(bytes.begin(), bytes.end(), place);
}

void Memory::store(std::uint64_t address, Bytes bytes, Order writer) {
  for_each_page(address, bytes, [&](Page& page, std::uint32_t at, Bytes part, std::size_t) {
    store_in(page, at, part, writer);
  });
}

std::uint64_t Memory::word(std::uint64_t address) {
  std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
  for_each_page(address, bytes, [&](Page& page, std::uint32_t at, Bytes part, std::size_t done) {
    std::copy_n(&page.bytes[at], part.size(), &bytes[done]);
  });
  return protocol::load_le64(bytes.data());
}

void Memory::permit(const LandingPtr& landing, const Buffer& buffer, std::uint64_t offset,
                    Bytes bytes) {
  const auto add = [&](Page& page, std::uint32_t at, Bytes part, std::size_t) {
    page.permits.push_back({{at, {part.begin(), part.end()}},
                            landing,
                            std::vector(part.size(), State::kDue),
                            part.size()});
    landing->due += part.size();
  };
  for (const Buffer::Extent& extent : buffer.part(offset, bytes.size())) {
    for_each_page(extent.bus_address, bytes.subspan(extent.offset, extent.length), add);
  }
}

void Memory::permit_anything(const LandingPtr& landing, const Buffer& buffer, std::size_t count) {
  const auto add = [&](Page& page, std::uint32_t at, Bytes part, std::size_t) {
    page.permits.push_back({{at, {part.begin(), part.end()}},
                            landing,
                            std::vector(part.size(), State::kSpare),
                            part.size(),
                            true});
  };
  for (const Buffer::Extent& extent : buffer.part(0, count)) {
    for_each_page(extent.bus_address, std::vector<std::uint8_t>(extent.length), add);
  }
}

void Memory::permit_also(const LandingPtr& landing, const Buffer& buffer, std::uint64_t offset,
                         Bytes bytes) {
  const auto add = [&](Page& page, std::uint32_t at, Bytes part, std::size_t) {
    for (Permit& each : page.permits) {
      if (each.landing != landing || each.start != at || each.bytes.size() != part.size()) continue;
      if (!std::ranges::equal(each.bytes, part))
        each.variants.emplace_back(part.begin(), part.end());
    }
  };
  for (const Buffer::Extent& extent : buffer.part(offset, bytes.size())) {
    for_each_page(extent.bus_address, bytes.subspan(extent.offset, extent.length), add);
  }
}

std::uint32_t Memory::land_run(Page& page, std::uint32_t at, Bytes bytes) {
  using Match = std::pair<Permit*, std::uint32_t>;
  std::vector<Match> matches;
  std::uint32_t longest = 0;
  for (Permit& each : page.permits) {
    if (const std::uint32_t count = each.matching(at, bytes); count != 0) {
      matches.emplace_back(&each, count);
      longest = std::max(longest, count);
    }
  }
  std::erase_if(matches, [&](const Match& match) {
    return match.second != longest && match.first->covers(at + match.second);
  });
  if (matches.empty()) return 0;
  // Packets that came out of order are permitted out of order.
  std::sort(matches.begin(), matches.end(), [](const Match& left, const Match& right) {
    return left.first->landing->order.place < right.first->landing->order.place;
  });

  Permit& oldest = *matches.front().first;
  const Order order = oldest.landing->order;
  const auto is_later = [&](const Match& match) {
    return order.before(match.first->landing->order);
  };
  if (matches.size() == 1 || (oldest.state(at) == State::kDue &&
                              std::all_of(matches.begin() + 1, matches.end(), is_later))) {
    const std::uint32_t count = matches.front().second;
    // An earlier write of the same QP must not land on top of this one.
    for (Permit& each : page.permits) {
      if (&each == &oldest || each.landing->order.before(order))
        each.lower(at, count, State::kWritten);
    }
    store_in(page, at, bytes.first(count), order);
    return count;
  }
  // It could be any QP's: each gets the benefit of the doubt, and may still write.
  std::set<std::uint64_t> streams;
  for (const auto& [each, count] : matches) {
    if (each->is_due(at, count) && streams.insert(each->landing->order.stream).second) {
      each->lower(at, count, State::kSpare);
    }
  }
  store_in(page, at, bytes.first(longest), {});
  return longest;
}

void Memory::land(std::uint64_t address, Bytes bytes, Verdict& verdict) {
  for_each_page(address, bytes, [&](Page& page, std::uint32_t start, Bytes part, std::size_t done) {
    for (std::uint32_t count = 0; count < part.size();) {
      const std::uint32_t at = start + count;
      if (const std::uint32_t run = land_run(page, at, part.subspan(count)); run != 0) {
        count += run;
        continue;
      }
      const auto wanted = std::ranges::find_if(
          page.permits, [&](const Permit& each) { return each.state(at) != State::kWritten; });
      if (wanted != page.permits.end()) {
        verdict.compare(fmt::format("data[{}]", done + count), wanted->byte(at), part[count]);
      } else {
        verdict.fail("address", "no write at " + hex(address + done + count), "one");
      }
      // The rest counts as written, so that one fault is not reported again as missing data.
      for (Permit& each : page.permits) each.lower(at, part.size() - count, State::kSpare);
      store_in(page, at, part.subspan(count), {});
      break;
    }
    page.permits.remove_if(
        [](const Permit& each) { return each.open == 0 || each.landing->closed; });
  });
}

bool Memory::awaits_write(std::uint64_t address, std::uint64_t length) {
  for (std::uint64_t at = address; at != address + length; ++at) {
    for (const Permit& each : pages_[at / kPageBytes].permits) {
      if (each.state(at % kPageBytes) != State::kWritten) return true;
    }
  }
  return false;
}

bool Memory::held(const Page& page, std::uint32_t at, std::uint8_t value, Tick since, Order order) {
  if (page.bytes[at] == value) return true;
  for (auto old = page.history.rbegin(); old != page.history.rend() && old->tick > since; ++old) {
    if (!old->covers(at)) continue;
    if (old->writer.before(order)) return false;
    if (old->byte(at) == value) return true;
  }
  return false;
}

std::optional<Memory::WrongByte> Memory::misread_in(const Page& page, std::uint32_t start,
                                                    Bytes bytes, Tick since, Order order) {
  std::vector<const Permit*> earlier;
  for (const Permit& each : page.permits) {
    if (each.landing->order.before(order)) earlier.push_back(&each);
  }
  for (std::uint32_t index = 0; index < bytes.size(); ++index) {
    const std::uint32_t at = start + index;
    const Permit* overtaken = nullptr;
    for (const Permit* each : earlier) {
      if (each->state(at) == State::kDue) overtaken = each;
    }
    if (overtaken != nullptr) {
      if (!overtaken->accepts(at, bytes[index])) return WrongByte{index, overtaken->byte(at)};
    } else if (!held(page, at, bytes[index], since, order)) {
      return WrongByte{index, page.bytes[at]};
    }
  }
  return {};
}

std::optional<Memory::WrongByte> Memory::misread(const Buffer& buffer, std::uint64_t offset,
                                                 Bytes bytes, Tick since, Order order) {
  std::optional<WrongByte> wrong;
  for (const Buffer::Extent& extent : buffer.part(offset, bytes.size())) {
    for_each_page(extent.bus_address, bytes.subspan(extent.offset, extent.length),
                  [&](Page& page, std::uint32_t at, Bytes part, std::size_t done) {
                    if (wrong) return;
                    wrong = misread_in(page, at, part, since, order);
                    if (wrong) wrong->at += extent.offset + done;
                  });
  }
  return wrong;
}

}  // namespace rnicsim::scoreboard
