#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/protocol/ethernet.h"

namespace rnicsim::testbench {

/// The addresses of a fabric's nodes. Switches learn nothing: they are told where every host is.
class Directory {
 public:
  /// The next host. The last four bytes of each address must be its own.
  void add(const protocol::MacAddress& mac, const protocol::Gid& gid) {
    by_mac_[tail(mac)] = by_gid_[tail(gid)] = static_cast<std::uint32_t>(macs_.size());
    macs_.push_back(mac);
    gids_.push_back(gid);
  }

  [[nodiscard]] std::optional<std::uint32_t> host_of(const protocol::MacAddress& mac) const {
    return find(by_mac_, macs_, mac);
  }
  [[nodiscard]] std::optional<std::uint32_t> host_of(const protocol::Gid& gid) const {
    return find(by_gid_, gids_, gid);
  }
  /// Switches count from 02:01:00:00:00:01.
  [[nodiscard]] protocol::MacAddress mac_of(std::uint32_t node) const {
    if (node < macs_.size()) return macs_[node];
    protocol::MacAddress mac{0x02, 0x01};
    protocol::store_be32(&mac[2], node - static_cast<std::uint32_t>(macs_.size()) + 1);
    return mac;
  }

 private:
  using Index = std::unordered_map<std::uint32_t, std::uint32_t>;

  template <class Address>
  static std::uint32_t tail(const Address& address) {
    return protocol::load_be32(&address[address.size() - 4]);
  }
  template <class Address>
  static std::optional<std::uint32_t> find(const Index& index, const std::vector<Address>& all,
                                           const Address& address) {
    const auto found = index.find(tail(address));
    if (found == index.end() || all[found->second] != address) return std::nullopt;
    return found->second;
  }

  std::vector<protocol::MacAddress> macs_;
  std::vector<protocol::Gid> gids_;
  Index by_mac_;
  Index by_gid_;
};

}  // namespace rnicsim::testbench
