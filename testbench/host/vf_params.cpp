#include "testbench/host/vf_params.h"

#include <fmt/core.h>

#include <cmath>
#include <string>

#include "model/firmware/function_commands.h"
#include "model/sim/error.h"
#include "model/sim/params.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kPrivateNet = 0x0A000000;  // 10.0.0.0/8
constexpr double kMbpsPerGbps = 1000;

/// How one value of a list is written.
struct Notation {
  std::string range;
  std::function<std::uint32_t(const std::string& key, std::string_view text)> parse;
  std::function<std::string(std::uint32_t)> print;
};

Notation count_notation(std::uint32_t most) {
  return {fmt::format("0..{}", most),
          [most](const std::string& key, std::string_view text) {
            std::uint32_t count = 0;
            sim::ParamSet one;
            one.integer(key, count, {0, most}, "", "");
            one.all().front().set(text);
            return count;
          },
          [](std::uint32_t count) { return std::to_string(count); }};
}

Notation rate_notation() {
  return {"0.001..1600, none",
          [](const std::string& key, std::string_view text) {
            double gbps = 0;
            sim::ParamSet one;
            one.real(key, gbps, 1 / kMbpsPerGbps, std::uint32_t{RNIC_MAX_VF_MBPS} / kMbpsPerGbps,
                     "", "");
            if (text != "none") one.all().front().set(text);
            return static_cast<std::uint32_t>(std::lround(gbps * kMbpsPerGbps));
          },
          [](std::uint32_t mbps) {
            return mbps == 0 ? "none" : fmt::format("{}", mbps / kMbpsPerGbps);
          }};
}

std::vector<std::uint32_t> parse_list(const std::string& key, std::string_view text,
                                      const Notation& notation) {
  std::vector<std::uint32_t> values;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(',', at), text.size());
    std::string_view item = text.substr(at, end - at);
    while (item.starts_with(' ')) item.remove_prefix(1);
    while (item.ends_with(' ')) item.remove_suffix(1);
    values.push_back(notation.parse(key, item));
    at = end + 1;
  }
  if (values.size() > RNIC_MAX_VFS) throw sim::InputError("there are at most 64 VFs");
  return values;
}

void declare_list(sim::ParamSet& params, const std::string& key, PerVf& field,
                  const Notation& notation, const char* unit, const char* meaning) {
  params.add({key, unit, notation.range,
              fmt::format("{}; \"A,B\" is A for VF 1 and B for the rest", meaning),
              [&field, notation] {
                std::string text;
                for (const std::uint32_t value : field.values) {
                  if (!text.empty()) text += ',';
                  text += notation.print(value);
                }
                return sim::Param::Value(text);
              },
              [&field, key, notation](std::string_view text) {
                field.values = parse_list(key, text, notation);
              }});
}

}  // namespace

void VfParams::declare(sim::ParamSet& params) {
  declare_list(params, "host.vf_qps", qps, count_notation(1U << 20U), "QPs",
               "quota of a VF, out of host.max_qps");
  declare_list(params, "host.vf_cqs", cqs, count_notation(16384), "CQs",
               "quota of a VF, out of host.max_cqs");
  declare_list(params, "host.vf_mrs", mrs, count_notation(1U << 20U), "regions",
               "quota of a VF, out of host.max_mrs");
  declare_list(params, "host.vf_srqs", srqs, count_notation(4096), "SRQs",
               "quota of a VF, out of 4,096");
  declare_list(params, "host.vf_gbps", mbps, rate_notation(), "Gb/s",
               "most that a VF may send, counted on the wire");
  params.integer("host.vf_burst_bytes", burst_bytes, {0, RNIC_MAX_VF_BURST_BYTES}, "bytes",
                 "what a VF with a rate limit may send at once after a pause");
}

PortAddress address_of_function(std::uint32_t host, std::uint16_t function, RoceVersion roce) {
  PortAddress address = address_of_host(host, roce);
  if (function == 0) return address;
  address.mac[2] = address.gid[12] = static_cast<std::uint8_t>(function);
  if (roce == RoceVersion::kV2Ipv4) {
    address.gid =
        protocol::ipv4_gid(kPrivateNet | std::uint32_t{function} << 16U | ((host + 1) & 0xFFFFU));
  }
  return address;
}

}  // namespace rnicsim::testbench
