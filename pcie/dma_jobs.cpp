#include "pcie/dma_jobs.h"

namespace rnicsim::pcie {

class DmaJobs::Channel final : public DmaChannel {
 public:
  Channel(DmaJobs& jobs, const std::string& channel_name, std::uint32_t depth)
      : name(channel_name),
        jobs_(jobs),
        number_(static_cast<std::uint8_t>(jobs.channels())),
        slots_(jobs.engine_, jobs.engine_.clock(), "slots of channel " + name, depth),
        requests_(jobs.engine_, name + "_requests", "requests submitted to this channel") {}

  sim::CreditPool& slots() override { return slots_; }

  [[gnu::flatten]] void submit(DmaRequest request) override {
    using Kind = DmaRequest::Kind;
    if (request.done != nullptr) request.done->add();
    ++requests_;
    if (request.function != 0 && !jobs_.owner_.may_master(request.function)) jobs_.refuse(request);
    const DmaJob::Kind kind = request.kind == Kind::kRead    ? DmaJob::Kind::kRead
                              : request.kind == Kind::kWrite ? DmaJob::Kind::kWrite
                                                             : DmaJob::Kind::kFence;
    const std::uint64_t address = request.address;
    jobs_.submit(number_, kind, address, std::move(request));
  }

  std::string name;

 private:
  DmaJobs& jobs_;
  std::uint8_t number_;
  sim::CreditPool slots_;
  sim::Counter requests_;
};

DmaJobs::DmaJobs(sim::Block& engine, Owner& owner, sim::Counter& refused)
    : engine_(engine), owner_(owner), refused_(refused) {}

DmaJobs::~DmaJobs() = default;

DmaChannel& DmaJobs::add_channel(const std::string& name, std::uint32_t depth) {
  return *channels_.emplace_back(std::make_unique<Channel>(*this, name, depth));
}

const std::string& DmaJobs::name_of(std::size_t channel) const {
  return channels_.at(channel)->name;
}

void DmaJobs::submit_answer(Tlp&& completion) {
  submit(kUrgentChannel, DmaJob::Kind::kAnswer, protocol::load_be64(&completion.header[kWordBytes]),
         {.kind = DmaRequest::Kind::kWrite, .data = std::move(completion.payload)});
}

// It keeps its place in its channel, but moves nothing.
void DmaJobs::refuse(DmaRequest& request) {
  using Kind = DmaRequest::Kind;
  if (request.kind != Kind::kRead && request.kind != Kind::kWrite) return;
  if (request.kind == Kind::kRead) std::fill_n(request.data.data(), request.data.length, 0xFF);
  request.kind = Kind::kRefused;
  request.data = {};
  ++refused_;
}

void DmaJobs::submit(std::uint8_t channel, DmaJob::Kind kind, std::uint64_t address,
                     DmaRequest&& request) {
  if (free_ids_.empty()) {
    free_ids_.push_back(static_cast<std::uint32_t>(requests_.size()));
    requests_.emplace_back();
    channel_of_.emplace_back();
  }
  const std::uint32_t id = free_ids_.back();
  free_ids_.pop_back();

  // Within a cycle the lower channel goes first, whichever block happens to run first.
  const sim::Cycle earliest = engine_.now() + kEntryCycles;
  std::size_t place = entering_.size();
  entering_.append();
  for (; place > 0 && entering_[place - 1].earliest == earliest &&
         entering_[place - 1].job.channel > channel;
       --place) {
    entering_[place] = entering_[place - 1];
  }
  entering_[place] = {earliest,
                      {channel, kind, request.function, id, address, request.data.length}};
  next_entry_ = std::max(entering_.front().earliest, port_free_);
  requests_[id] = std::move(request);
  channel_of_[id] = channel;
  owner_.job_submitted(entering_[place].job);
}

std::string_view DmaJobs::reader_of(std::uint64_t address) const {
  for (std::size_t id = 0; id < requests_.size(); ++id) {
    const DmaRequest& request = requests_[id];
    if (request.kind == DmaRequest::Kind::kRead && request.data.buffer &&
        address - request.address < request.data.length) {
      return name_of(channel_of_[id]);
    }
  }
  return {};
}

void DmaJobs::free_slot(std::size_t channel, sim::Cycle cycle) {
  channels_.at(channel)->slots().give(1, cycle);
}

void DmaJobs::end(std::uint32_t id, sim::Cycle cycle, bool ok) {
  DmaRequest& request = requests_.at(id);
  if (!ok && request.kind == DmaRequest::Kind::kRead) [[unlikely]] {
    on_failed_read(request, name_of(channel_of_[id]), cycle);
  }
  request.data.buffer.reset();
  free_ids_.push_back(id);
  if (request.kind == DmaRequest::Kind::kInterrupt) {
    owner_.interrupt_due(std::move(request), cycle);
  } else if (request.done != nullptr) {
    request.done->finish(cycle, ok && request.kind != DmaRequest::Kind::kRefused);
  }
}

}  // namespace rnicsim::pcie
