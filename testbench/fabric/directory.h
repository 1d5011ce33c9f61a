#pragma once

#include <cstdint>
#include <cstring>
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
    macs_.push_back(mac);
    add_function(mac, gid);
  }
  /// Further addresses of the latest host: those of a virtual function.
  void add_function(const protocol::MacAddress& mac, const protocol::Gid& gid) {
    by_mac_[tail(mac)] =
        by_gid_[tail(gid)] = {static_cast<std::uint32_t>(macs_.size() - 1), mac, gid};
  }
  [[nodiscard]] bool has_functions() const { return by_mac_.size() > macs_.size(); }

  [[nodiscard]] std::optional<std::uint32_t> host_of(const protocol::MacAddress& mac) const {
    const Entry* entry = find(by_mac_, &Entry::mac, mac);
    return entry != nullptr ? std::optional(entry->host) : std::nullopt;
  }
  [[nodiscard]] std::optional<std::uint32_t> host_of(const protocol::Gid& gid) const {
    const Entry* entry = find(by_gid_, &Entry::gid, gid);
    return entry != nullptr ? std::optional(entry->host) : std::nullopt;
  }
  /// What ARP would answer.
  [[nodiscard]] std::optional<protocol::MacAddress> resolve(const protocol::Gid& gid) const {
    const Entry* entry = find(by_gid_, &Entry::gid, gid);
    return entry != nullptr ? std::optional(entry->mac) : std::nullopt;
  }
  /// Switches count from 02:01:00:00:00:01.
  [[nodiscard]] protocol::MacAddress mac_of(std::uint32_t node) const {
    if (node < macs_.size()) return macs_[node];
    protocol::MacAddress mac{0x02, 0x01};
    protocol::store_be32(&mac[2], node - static_cast<std::uint32_t>(macs_.size()) + 1);
    return mac;
  }

 private:
  struct Entry {
    std::uint32_t host = 0;
    protocol::MacAddress mac{};
    protocol::Gid gid{};
  };
  using Index = std::unordered_map<std::uint32_t, Entry>;

  template <class Address>
  static std::uint32_t tail(const Address& address) {
    return protocol::load_be32(&address[address.size() - 4]);
  }
  template <class Address>
  static const Entry* find(const Index& index, Address Entry::*field, const Address& address) {
    const auto found = index.find(tail(address));
    return found != index.end() &&
                   std::memcmp(&(found->second.*field), &address, sizeof address) == 0
               ? &found->second
               : nullptr;
  }

  std::vector<protocol::MacAddress> macs_;

  Index by_mac_;
  Index by_gid_;
};

}  // namespace rnicsim::testbench
