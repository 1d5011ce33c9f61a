#include "testbench/exec/session.h"

#include "testbench/exec/world.h"

namespace rnicsim::exec {

Session::Session(const std::vector<testbench::Host*>& hosts, std::unique_ptr<Service> service,
                 SessionOptions options)
    : world_(std::make_unique<World>(hosts, std::move(service), std::move(options))) {}

Session::~Session() = default;

bool Session::is_over() const { return world_->is_over(); }
std::uint64_t Session::progress() { return world_->progress(); }
void Session::report_deadlock() { world_->report_deadlock(); }
Verdict Session::finish() { return world_->finish(); }

}  // namespace rnicsim::exec
