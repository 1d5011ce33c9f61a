"""Fits of whole-numbered parameters that need few runs of the simulator."""

import math
from collections.abc import Callable, Mapping, Sequence

Values = dict[str, int]

PROBE = 0.15  # relative step of a finite difference; smaller ones drown in the caches' noise
LONGEST_STEP = math.log(1.6)
DAMPING = 0.05
MOST_STEPS = 6
LARGE_ERROR = 0.03
PULL = 0.003  # doubling a parameter costs as much as this error in one source


def solve(measure: Callable[[int], float], target: float, start: int) -> int:
    """The time in ns, 0 or more, at which `measure` meets the target. It grows about linearly."""
    tried = {time: measure(time) for time in (start, start + 100)}
    for _ in range(3):
        near, far = sorted(tried, key=lambda time: abs(tried[time] - target))[:2]
        if tried[near] == tried[far]:
            break
        slope = (tried[far] - tried[near]) / (far - near)
        guess = max(0, round(near + (target - tried[near]) / slope))
        if guess not in tried:
            tried[guess] = measure(guess)
    return min(tried, key=lambda time: abs(tried[time] - target))


def grain_of(key: str) -> int:
    """A cache holds whole sets of eight ways."""
    return 8 if key.endswith(".entries") else 1


def allowed(key: str, value: float) -> int:
    return max(1, round(value / grain_of(key))) * grain_of(key)


def least_squares(residuals: Callable[[Values], Sequence[float]],
                  start: Mapping[str, int]) -> Values:
    """Damped Gauss-Newton steps on the parameters' logarithms. Returns the best point seen."""
    import numpy as np  # only a fit needs it, not the test of its results

    seen: list[tuple[float, Values]] = []

    def evaluate(values: Values) -> "np.typing.NDArray[np.float64]":
        errors = np.array(residuals(values), dtype=np.float64)
        seen.append((float(errors @ errors), values))
        return errors

    def best() -> Values:
        return min(seen, key=lambda entry: entry[0])[1]

    evaluate(dict(start))
    for _ in range(MOST_STEPS):
        here = best()
        errors = evaluate(here)
        probes = {key: value + allowed(key, value * PROBE) for key, value in here.items()}
        slopes = np.column_stack([(evaluate(here | {key: probe}) - errors)
                                  / math.log(probe / here[key]) for key, probe in probes.items()])
        step = np.linalg.solve(slopes.T @ slopes + DAMPING**2 * np.eye(len(here)),
                               -slopes.T @ errors).clip(-LONGEST_STEP, LONGEST_STEP)
        for share in (1, 0.5, 0.25):
            evaluate({key: allowed(key, value * math.exp(share * change))
                      for (key, value), change in zip(here.items(), step)})
            if best() != here:
                break
        if best() == here:
            break
    return best()


def robust_linear_fit(errors: Sequence[float], slopes: Sequence[Sequence[float]],
                      weights: Sequence[float], start: Mapping[str, int]) -> Values:
    """Minimises relative errors that are linear in the parameters, with a row of `slopes` for
    each. Large errors count by their size and not its square, so that one odd host cannot decide,
    and a weak pull holds at its start a parameter that the data say nothing about."""
    import numpy as np

    origin = np.array(list(start.values()), dtype=np.float64)
    matrix, offset = np.reshape(slopes, (-1, len(start))), np.array(errors)
    change = np.zeros(len(start))
    for _ in range(100):  # iteratively reweighted least squares
        weighted = matrix.T * (weights / np.hypot(1, (offset + matrix @ change) / LARGE_ERROR))
        change = np.linalg.solve(weighted @ matrix + np.diag((PULL / origin)**2),
                                 -weighted @ offset)
    return {key: max(0, round(value)) for key, value in zip(start, origin + change)}
