#include "rtl-bridge/bench/shrink.h"

#include <algorithm>

namespace rnicsim::rtl {
namespace {

/// Each try costs its actions, and this much more.
constexpr std::int64_t kCostOfTry = 100;
constexpr std::int64_t kBudget = 200'000;

/// "payload[17]" and "payload[3]" are one field.
bool alike(const Failure& left, const Failure& right) {
  const auto stem = [](const std::string& field) { return field.substr(0, field.find('[')); };
  return left.kind == right.kind && left.details.place.interface == right.details.place.interface &&
         stem(left.details.field) == stem(right.details.field);
}

template <class T>
void erase(std::vector<T>& values, std::size_t from, std::size_t to) {
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(from),
               values.begin() + static_cast<std::ptrdiff_t>(std::min(to, values.size())));
}

class Shrinker {
 public:
  Shrinker(FailingCase failing, const Generator& generator, const TryCase& attempt)
      : best_(std::move(failing)), generator_(generator), attempt_(attempt) {}

  FailingCase run() {
    cut_what_never_ran();
    for (std::uint64_t before = kNone; before != gains_ && budget_ > 0;) {
      before = gains_;
      drop_episodes();
      for (std::size_t index = 0; index < best_.test.episodes.size(); ++index) {
        calm(index);
        drop_actions(index);
        shorten_times(index);
        if (best_.test.independent) simplify_actions(index);
      }
    }
    return std::move(best_);
  }

 private:
  static constexpr std::uint64_t kNone = UINT64_MAX;

  bool keep_if_failing(const std::function<void(TestCase&)>& change) {
    if (budget_ <= 0) return false;
    TestCase test = best_.test;
    change(test);
    budget_ -= kCostOfTry + static_cast<std::int64_t>(test.actions());
    std::optional<Failure> failure = attempt_(test);
    if (!failure || !alike(*failure, best_.failure)) return false;
    best_ = {std::move(test), std::move(*failure)};
    ++gains_;
    return true;
  }

  bool try_in(std::size_t index, const std::function<void(Episode&)>& change) {
    return keep_if_failing([&](TestCase& test) { change(test.episodes[index]); });
  }

  [[nodiscard]] const Episode& episode(std::size_t index) const {
    return best_.test.episodes[index];
  }

  void cut_what_never_ran() {
    if (best_.failure.kind != Failure::Kind::kMismatch) return;
    keep_if_failing([&](TestCase& test) {
      test.episodes.resize(best_.failure.episode + 1);
      test.episodes.back().actions.resize(best_.failure.actions_begun);
    });
  }

  void drop_episodes() {
    for (std::size_t index = 0; index < best_.test.episodes.size();) {
      const bool dropped = best_.test.episodes.size() > 1 && keep_if_failing([&](TestCase& test) {
                             erase(test.episodes, index, index + 1);
                           });
      if (!dropped) ++index;
    }
  }

  void calm(std::size_t index) {
    const auto waits = [](const Action& action) { return action.wait != 0; };
    if (std::ranges::any_of(episode(index).actions, waits)) {
      try_in(index, [](Episode& changed) {
        for (Action& action : changed.actions) action.wait = 0;
      });
    }
    for (std::size_t lane = 0; lane < episode(index).paces.size(); ++lane) {
      const Pace pace = episode(index).paces[lane];
      if (pace == Pace() || try_in(index, [&](Episode& changed) { changed.paces[lane] = {}; })) {
        continue;
      }
      if (pace.hold != 0) try_in(index, [&](Episode& changed) { changed.paces[lane].hold = 0; });
    }
  }

  void drop_actions(std::size_t index) {
    const auto count = [&] { return episode(index).actions.size(); };
    const auto drop = [&](std::size_t from, std::size_t to) {
      return try_in(index, [&](Episode& changed) { erase(changed.actions, from, to); });
    };
    // The cause is most often among the last few.
    for (std::size_t kept = 1; best_.test.independent && kept < count(); kept *= 2) {
      if (drop(0, count() - kept) || (!kept_calm(index) && drop_and_restall(index, kept))) break;
    }
    for (std::size_t chunk = (count() + 1) / 2; chunk != 0; chunk /= 2) {
      for (std::size_t end = count(); end != 0 && budget_ > 0;) {
        const std::size_t from = end - std::min(end, chunk);
        if (!drop(from, end) && !best_.test.independent) break;
        end = from;
      }
    }
  }

  [[nodiscard]] bool kept_calm(std::size_t index) const {
    return std::ranges::all_of(episode(index).paces,
                               [](const Pace& pace) { return pace == Pace(); });
  }

  /// Stalls fall elsewhere once actions are gone, so other seeds get a chance to put them back.
  bool drop_and_restall(std::size_t index, std::size_t kept) {
    for (std::uint64_t seed = 1; seed <= 8; ++seed) {
      if (try_in(index, [&](Episode& changed) {
            erase(changed.actions, 0, changed.actions.size() - kept);
            changed.seed = seed;
          })) {
        return true;
      }
    }
    return false;
  }

  void shorten_times(std::size_t index) {
    if (episode(index).reset_at != sim::kNever &&
        !try_in(index, [](Episode& changed) { changed.reset_at = sim::kNever; })) {
      while (episode(index).reset_at > 1 &&
             try_in(index, [](Episode& changed) { changed.reset_at /= 2; })) {
      }
    }
    for (std::size_t at = 0; at < episode(index).actions.size(); ++at) {
      while (episode(index).actions[at].wait != 0 &&
             try_in(index, [&](Episode& changed) { changed.actions[at].wait /= 2; })) {
      }
    }
  }

  void simplify_actions(std::size_t index) {
    for (std::size_t at = episode(index).actions.size(); at-- > 0;) {
      // The search goes on from the form that worked; the next round looks at the earlier ones.
      std::vector<Action> forms = generator_.simpler(episode(index).actions[at]);
      for (std::size_t form = 0; form < forms.size() && budget_ > 0;) {
        if (try_in(index,
                   [&](Episode& changed) { changed.actions[at].inputs = forms[form].inputs; })) {
          forms = generator_.simpler(episode(index).actions[at]);
        } else {
          ++form;
        }
      }
    }
  }

  FailingCase best_;
  const Generator& generator_;
  const TryCase& attempt_;
  std::int64_t budget_ = kBudget;
  std::uint64_t gains_ = 0;
};

}  // namespace

FailingCase shrink(FailingCase failing, const Generator& generator, const TryCase& attempt) {
  return Shrinker(std::move(failing), generator, attempt).run();
}

}  // namespace rnicsim::rtl
