#pragma once

#include <functional>
#include <optional>

#include "rtl-bridge/bench/outcome.h"
#include "rtl-bridge/bench/test_case.h"

namespace rnicsim::rtl {

struct FailingCase {
  TestCase test;
  Failure failure;
};

/// Runs a case, and returns its failure if it has one.
using TryCase = std::function<std::optional<Failure>(const TestCase&)>;

/// The smallest case found that fails in the same way: in the same field of the same interface.
/// The number of tries is bounded, not the time, so the result is the same on every machine.
FailingCase shrink(FailingCase failing, const Generator& generator, const TryCase& attempt);

}  // namespace rnicsim::rtl
