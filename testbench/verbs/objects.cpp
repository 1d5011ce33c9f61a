#include "testbench/verbs/objects.h"

#include <algorithm>

#include "testbench/verbs/kernel.h"

namespace rnicsim::verbs {
namespace {

constexpr std::uint64_t kLookAgainNs = 1000;

}  // namespace

void refuse(int error) { throw testbench::DriverError(static_cast<std::errc>(error), "refused"); }

Handle Objects::add(const std::shared_ptr<Object>& object) {
  object->handle = kernel_.new_handle();
  objects_[object->handle] = object;
  return object->handle;
}

// No new call finds it, and those that had it have returned.
std::shared_ptr<Object> Objects::take(Handle handle) {
  std::shared_ptr<Object> object = find<Object>(handle);
  objects_.erase(handle);
  while (object.use_count() > 1) kernel_.platform().sleep_ns(kLookAgainNs);
  return object;
}

void Objects::release(const std::shared_ptr<Object>& object) {
  try {
    object->release(kernel_);
  } catch (const testbench::DriverError&) {
    objects_[object->handle] = object;
    throw;
  }
  if (object->context == nullptr) return;
  object->context->events.withdraw(
      [&](const AsyncEvent& event) { return event.object != 0 && event.object == object->cookie; });
}

void Objects::destroy(Handle handle) {
  const Context* context = find<Object>(handle)->context;
  const bool is_context = context != nullptr && context->handle == handle;
  // Closing a context waits for this; and once it has begun, it destroys the object itself.
  const std::shared_ptr<Object> held =
      context == nullptr || is_context ? nullptr : find<Object>(context->handle);
  const std::shared_ptr<Object> object = take(handle);
  try {
    if (is_context) destroy_contents(context);
  } catch (const testbench::DriverError&) {
    objects_[handle] = object;
    throw;
  }
  release(object);
}

void Objects::destroy_all() { destroy_contents(nullptr); }

// In rounds, because a call that holds one of them may still make another.
void Objects::destroy_contents(const Context* context) {
  for (;;) {
    std::vector<std::pair<Object::Rank, Handle>> doomed;
    for (const auto& [handle, object] : objects_) {
      if (context == nullptr || object->context == context)
        doomed.emplace_back(object->rank, handle);
    }
    if (doomed.empty()) return;
    std::sort(doomed.begin(), doomed.end());
    for (const auto& [rank, handle] : doomed) {
      if (!objects_.contains(handle)) continue;
      const std::shared_ptr<Object> object = take(handle);
      if (auto* qp = dynamic_cast<Qp*>(object.get())) qp->abandoned = true;
      release(object);
    }
  }
}

}  // namespace rnicsim::verbs
