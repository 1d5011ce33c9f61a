// What stands behind a handle, and the guard around every call.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rtl-bridge/dpi/rnicsim.h"
#include "rtl-bridge/scoreboard/block_scoreboard.h"
#include "rtl-bridge/scoreboard/nic_scoreboard.h"

namespace rnicsim::dpi {

struct Model {
  scoreboard::Verdict verdict;
  std::unique_ptr<scoreboard::BlockScoreboard> block;  ///< one of the two
  std::unique_ptr<scoreboard::NicScoreboard> nic;
  bool predicted = false;  ///< the bench compares by itself
};

/// Runs `body` alone. What it throws becomes RNICSIM_ERROR and the text of rnicsim_error().
std::int64_t run_guarded(const char* call, const std::function<std::int64_t()>& body) noexcept;
const char* last_error() noexcept;

// Only inside run_guarded(). They throw scoreboard::BadCall.
rnicsim_model* add_model(std::unique_ptr<Model> model);
void remove_model(rnicsim_model* handle);
Model& model_of(rnicsim_model* handle);
std::string_view text_of(const char* text, const char* name);
protocol::Bytes bytes_of(const std::uint8_t* bytes, int length);

/// `body` is passed by reference, so that nothing is allocated outside the guard.
template <class Body>
std::int64_t guarded(const char* call, const Body& body) noexcept {
  return run_guarded(call, std::cref(body));
}

/// For a call that tells a model something: RNICSIM_MISMATCH if that brought one to light.
template <class Body>
int tell(const char* call, rnicsim_model* handle, const Body& body) noexcept {
  return static_cast<int>(guarded(call, [&] {
    Model& model = model_of(handle);
    const std::uint64_t before = model.verdict.failures();
    body(model);
    return model.verdict.failures() == before ? RNICSIM_OK : RNICSIM_MISMATCH;
  }));
}

template <class Body>
const char* text_from(const char* call, const Body& body) noexcept {
  thread_local std::string text;
  const std::int64_t result = guarded(call, [&] {
    text = body();
    return RNICSIM_OK;
  });
  return result == RNICSIM_OK ? text.c_str() : "";
}

}  // namespace rnicsim::dpi
