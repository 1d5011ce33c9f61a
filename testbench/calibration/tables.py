"""The figures, as text."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from measurements import Run
from perftest_study import Prediction, median_error
from scaling_studies import Comparison, Study

Item = TypeVar("Item")
Key = TypeVar("Key")

BANDWIDTH_TARGET, LATENCY_TARGET = 0.05, 0.10


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def table(title: str, rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([title, *lines, ""])


def size_text(size: int) -> str:
    for unit, name in ((2**20, "MiB"), (2**10, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def source_name(url: str) -> str:
    if search := re.search(r"q=.*?(0x[0-9a-f]+)", url):
        return f"code search {search[1]}"
    parts = url.removeprefix("https://github.com/").split("/")
    place = re.search(r"#(L\d+)$|issues/(\d+)$|(ib_[\w-]+)\.txt$", url)
    return " ".join([*parts[1:2], *(filter(None, place.groups()) if place else ())]) or url


def run_name(run: Run) -> str:
    return f"{source_name(run.source)}, {run.command.removeprefix('ib_')}"


def by_source(predictions: list[Prediction], latency: bool) -> str:
    target = LATENCY_TARGET if latency else BANDWIDTH_TARGET
    chosen = [one for one in predictions if one.point.run.is_latency == latency and not one.anchor]
    sources = grouped(chosen, lambda one: source_name(one.point.run.source))
    rows = [["source", "points", "median", "worst", "at", ""]]
    for name, group in (sources | ({"all": chosen} if chosen else {})).items():
        worst = max(group, key=lambda one: abs(one.error))
        rows.append([name, str(len(group)), f"{median_error(group):.1%}", f"{worst.error:+.0%}",
                     f"{worst.point.run.test} {size_text(worst.point.size)}",
                     "MISSED" if median_error(group) > target else ""])
    kind = "Latency" if latency else "Bandwidth"
    return table(f"{kind} of each source, left out of the fit (target: {target:.0%})", rows)


def inline_steps(predictions: list[Prediction]) -> str:
    """The last size that is inline and the next, or one size with and without inline data."""
    rows = [["run", "from", "to", "measured", "model"]]
    pushes = [one for one in predictions if one.point.run.test in ("write_lat", "send_lat")]
    for group in grouped(pushes, lambda one: (one.point.run.source, one.point.run.test)).values():
        fits = grouped(group, lambda one: one.point.run.inline is None
                       or one.point.size <= one.point.run.inline)
        if len(fits) == 2:
            below = max(fits[True], key=lambda one: one.point.size)
            above = min(fits[False], key=lambda one: one.point.size)
            rows.append([run_name(above.point.run), size_text(below.point.size),
                         size_text(above.point.size),
                         f"{above.point.value - below.point.value:+.2f}",
                         f"{above.value - below.value:+.2f}"])
    return table("The step out of the inline path, in us", rows)


def mtu_steps(predictions: list[Prediction]) -> str:
    writes = [one for one in predictions if one.point.size == 65536
              and (one.point.run.test, one.point.run.gbps) == ("write_bw", 100)]
    rows = [[str(mtu), str(len(group)),
             f"{statistics.median(one.point.value for one in group):.1f}",
             f"{statistics.median(one.value for one in group):.1f}"]
            for mtu, group in grouped(writes, lambda one: one.point.run.mtu).items()]
    return table("The step between MTUs: median Gb/s of 64 KiB writes at 100 Gb/s",
                 [["MTU", "runs", "measured", "model"], *rows])


def perftest_tables(predictions: list[Prediction]) -> str:
    return "\n".join([by_source(predictions, latency=False), by_source(predictions, latency=True),
                      inline_steps(predictions), mtu_steps(predictions)])


def scaling_table(study: Study, comparisons: list[Comparison]) -> str:
    rows = [["op", "QPs", "outstanding", "measured", "model", "error", ""]]
    rows += [[one.point.operation, str(one.point.qps), str(one.point.outstanding or ""),
              f"{one.point.value:.4g}", f"{one.value:.4g}", f"{one.error:+.0%}",
              "fitted" if one.fitted else ""] for one in comparisons]
    text = table(study.title, rows)
    predicted = [one for one in comparisons if not one.fitted]
    for operation, group in grouped(predicted, lambda one: one.point.operation).items():
        errors = [one.error for one in group]
        median = statistics.median(abs(error) for error in errors)
        text += (f"  Not fitted, {len(group)} x {operation or 'write'}: median error "
                 f"{median:.1%}, worst {max(errors, key=abs):+.0%}\n")
    return text
