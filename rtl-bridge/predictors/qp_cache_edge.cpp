#include "rtl-bridge/predictors/qp_cache_edge.h"

#include <algorithm>

namespace rnicsim::rtl::cache {

Edge edge(const Geometry& geometry) {
  using enum Interface::Direction;
  const auto with_data = [&](std::vector<std::pair<std::string, std::uint32_t>> fields) {
    for (std::uint64_t word = geometry.at("LineBits") / 64; word-- > 0;) {
      fields.emplace_back("data" + std::to_string(word), 64);
    }
    return ItemLayout::of(fields);
  };
  return {{{.name = "request",
            .direction = kInput,
            .layout =
                with_data({{"kind", 2}, {"write", 1}, {"tag", 8}, {"function", 16}, {"index", 24}}),
            .qp_field = "index"},
           {.name = "response",
            .direction = kOutput,
            .layout = with_data({{"tag", 8}, {"error", 1}}),
            .qp_field = "tag",
            .judged = true},
           {.name = "memory",
            .direction = kOutput,
            .layout = with_data({{"write", 1}, {"tag", 12}, {"function", 16}, {"index", 24}}),
            .qp_field = "index",
            .judged = true},
           {.name = "fill", .direction = kInput, .layout = with_data({{"tag", 12}, {"error", 1}})},
           {.name = "written", .direction = kInput, .layout = ItemLayout::of({{"tag", 12}})}}};
}

Codec::Codec(std::uint32_t line_bytes) : line_bytes_(line_bytes) {
  constexpr std::array<std::string_view, 6> kNames{"kind", "write",    "error",
                                                   "tag",  "function", "index"};
  const Edge ports = edge({{"LineBits", std::uint64_t{8} * line_bytes}});
  for (std::size_t port = 0; port < kPorts; ++port) {
    ports_[port].bytes = ports.interfaces[port].layout.bytes();
    for (const BitField& field : ports.interfaces[port].layout.fields) {
      const auto* name = std::ranges::find(kNames, field.name);
      if (name != kNames.end()) ports_[port].fields[name - kNames.begin()] = field;
    }
  }
}

Transaction Codec::pack(Port port, const Fields& fields) const {
  Transaction record{.interface = port, .bytes = std::vector<std::uint8_t>(ports_[port].bytes)};
  std::ranges::copy(fields.data, record.bytes.begin());
  const std::array<std::uint64_t, 6> values{static_cast<std::uint64_t>(fields.kind),
                                            fields.write,
                                            fields.error,
                                            fields.tag,
                                            fields.function,
                                            fields.index};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const BitField& field = ports_[port].fields[i];
    if (field.bits != 0) field.set(record.bytes.data(), values[i]);
  }
  return record;
}

Fields Codec::unpack(std::uint32_t port, const std::uint8_t* record) const {
  const auto get = [&](std::size_t i) {
    const BitField& field = ports_[port].fields[i];
    return field.bits == 0 ? 0 : field.get(record);
  };
  return {static_cast<Kind>(get(0)),
          get(1) != 0,
          get(2) != 0,
          static_cast<std::uint16_t>(get(3)),
          static_cast<std::uint16_t>(get(4)),
          static_cast<std::uint32_t>(get(5)),
          {record, port == kWritten ? 0 : line_bytes_}};
}

}  // namespace rnicsim::rtl::cache
