#include "testbench/host/thread.h"

#include <utility>

#include "model/sim/block.h"

namespace rnicsim::testbench {
namespace {

class Turn {
 public:
  Turn(Thread*& running, Thread* thread)
      : running_(running), before_(std::exchange(running, thread)) {}
  ~Turn() { running_ = before_; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  Thread*& running_;
  Thread* before_;
};

}  // namespace

Thread::Thread(sim::Block& host, Core& core, Software& software, std::string name,
               std::function<void()> body)
    : Process(host, host.clock(), sim::Phase::kSoftware),
      core_(core),
      software_(software),
      name_(std::move(name)),
      fiber_(std::move(body)) {
  wake_next();
}

void Thread::step() {
  software_.prepare();
  const Turn turn(software_.running, this);
  fiber_.resume();
}

void Thread::cancel() {
  const Turn turn(software_.running, this);
  fiber_.cancel();
  cancel_wake();
}

}  // namespace rnicsim::testbench
