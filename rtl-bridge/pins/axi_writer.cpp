#include "rtl-bridge/pins/axi_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace rnicsim::rtl {

AxiWriter::AxiWriter(const BusPins& pins, Place place)
    : place_(std::move(place)),
      awvalid_(pins["awvalid"]),
      awready_(pins["awready"]),
      awaddr_(pins["awaddr"]),
      awlen_(pins["awlen"]),
      awsize_(pins["awsize"]),
      awburst_(pins["awburst"]),
      wvalid_(pins["wvalid"]),
      wready_(pins["wready"]),
      wdata_(pins["wdata"]),
      wstrb_(pins["wstrb"]),
      wlast_(pins["wlast"]),
      bvalid_(pins["bvalid"]),
      bready_(pins["bready"]),
      bresp_(pins["bresp"]),
      lanes_(wdata_.bits / 8) {
  place_.interface += ".b";
  hold_.add("bresp", bresp_);
  hold_.add("bid", pins["bid"]);
}

void AxiWriter::start(std::uint64_t address, std::vector<std::uint8_t> bytes) {
  address_ = address;
  bytes_ = std::move(bytes);
  words_ = std::max<std::uint64_t>(1, (address % lanes_ + bytes_.size() + lanes_ - 1) / lanes_);
  burst_words_ = awlen_ && words_ <= std::uint64_t{1} << awlen_.bits ? words_ : 1;
  bursts_ = words_ / burst_words_;
  addresses_ = beats_ = 0;
}

void AxiWriter::drive(Gaps gaps) {
  if (!address_offered_ && addresses_ != bursts_ && !gaps.address) show_address();
  if (!data_offered_ && beats_ != words_ && !gaps.data) show_data();
  takes_response_ = !bready_ || !gaps.response;
  awvalid_.drive(address_offered_);
  wvalid_.drive(data_offered_);
  set_if_there(bready_, takes_response_ ? 1 : 0);
}

void AxiWriter::show_address() {
  constexpr std::uint64_t kIncrementing = 1;
  awaddr_.set(addresses_ == 0 ? address_ : (address_ / lanes_ + addresses_) * lanes_);
  set_if_there(awlen_, burst_words_ - 1);
  set_if_there(awsize_, static_cast<std::uint64_t>(std::countr_zero(lanes_)));
  set_if_there(awburst_, kIncrementing);
  address_offered_ = true;
}

void AxiWriter::show_data() {
  for (std::uint32_t lane = 0; lane < lanes_; ++lane) {
    const std::uint64_t at = beats_ * lanes_ + lane - address_ % lanes_;
    wdata_.data[lane] = at < bytes_.size() ? bytes_[at] : kJunkLane;
    if (wstrb_) wstrb_.slice(lane, 1).drive(at < bytes_.size());
  }
  set_if_there(wlast_, (beats_ + 1) % burst_words_ == 0 ? 1 : 0);
  data_offered_ = true;
}

std::uint64_t AxiWriter::whole_bursts() const {
  return std::min(addresses_, beats_ / burst_words_);
}

std::uint32_t AxiWriter::sample(sim::Cycle cycle) {
  std::uint32_t transfers = 0;
  hold_.sample(place_, cycle, bvalid_.high(), takes_response_);
  if (bvalid_.high() && owed_ == 0) {
    fail(place_, cycle, "bvalid", "0 until a write's address and data have been taken", "1");
  }
  if (bvalid_.high() && takes_response_) {
    if (value_or(bresp_, 0) != 0) error_ = bresp_.get();
    --owed_;
    ++place_.transaction;
    ++transfers;
  }
  const std::uint64_t before = whole_bursts();
  if (address_offered_ && awready_.high()) {
    address_offered_ = false;
    ++addresses_;
    ++transfers;
  }
  if (data_offered_ && wready_.high()) {
    data_offered_ = false;
    ++beats_;
    ++transfers;
  }
  owed_ += whole_bursts() - before;
  return transfers;
}

}  // namespace rnicsim::rtl
