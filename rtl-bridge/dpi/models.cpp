#include "rtl-bridge/dpi/models.h"

#include <array>
#include <cstdio>
#include <map>
#include <mutex>

namespace rnicsim::dpi {
namespace {

using scoreboard::BadCall;

/// A handle is a number that is never used twice, so a stale or wild one is never followed.
struct Table {
  std::mutex mutex;
  std::map<std::uintptr_t, std::unique_ptr<Model>> models;
  std::uintptr_t latest = 0x524E0000;
};

/// Never destroyed: a simulator's final blocks may run after static destructors.
Table& table() {
  static auto* const one = new Table;
  return *one;
}

thread_local std::array<char, 2048> error_text;

}  // namespace

std::int64_t run_guarded(const char* call, const std::function<std::int64_t()>& body) noexcept {
  error_text[0] = '\0';
  try {
    const std::scoped_lock alone(table().mutex);
    return body();
  } catch (const std::exception& error) {
    std::snprintf(error_text.data(), error_text.size(), "%s: %s", call, error.what());
  } catch (...) {
    std::snprintf(error_text.data(), error_text.size(), "%s: failed", call);
  }
  return RNICSIM_ERROR;
}

const char* last_error() noexcept { return error_text.data(); }

rnicsim_model* add_model(std::unique_ptr<Model> model) {
  table().models.emplace(++table().latest, std::move(model));
  return reinterpret_cast<rnicsim_model*>(table().latest);  // NOLINT(performance-no-int-to-ptr)
}

void remove_model(rnicsim_model* handle) {
  model_of(handle);
  table().models.erase(reinterpret_cast<std::uintptr_t>(handle));
}

Model& model_of(rnicsim_model* handle) {
  const auto found = table().models.find(reinterpret_cast<std::uintptr_t>(handle));
  if (found == table().models.end()) throw BadCall("the handle is not open");
  return *found->second;
}

std::string_view text_of(const char* text, const char* name) {
  if (text == nullptr) throw BadCall(std::string(name) + " is null");
  return text;
}

protocol::Bytes bytes_of(const std::uint8_t* bytes, int length) {
  if (length < 0 || length > RNICSIM_MAX_BYTES) {
    throw BadCall("a length of " + std::to_string(length) + " is out of range");
  }
  if (bytes == nullptr && length != 0) throw BadCall("the bytes are null");
  return {bytes, static_cast<std::size_t>(length)};
}

}  // namespace rnicsim::dpi
