"""Draws model against measurement: lines are the model, and dots what was published."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure  # type: ignore[import]
from matplotlib.ticker import FuncFormatter, NullFormatter  # type: ignore[import]

from perftest_study import Prediction, median_error
from scaling_studies import AllToAll, Comparison, ManyQps, OutstandingRequests, Study
from tables import grouped, run_name, size_text

FEWEST_SIZES = 8  # for a run to be worth a panel


def save(figure: Any, title: str, path: Path) -> None:
    figure.suptitle(title, fontsize=12)
    draft = path.with_suffix(".new")
    figure.savefig(draft, format="png", dpi=80, metadata={"Software": None})
    draft.replace(path)


def plain_numbers(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def draw_perftest(predictions: list[Prediction], path: Path) -> None:
    runs = [group for group in grouped(predictions, lambda one: one.point.run).values()
            if len(group) >= FEWEST_SIZES]
    columns, rows = 4, max(1, -(-len(runs) // 4))
    figure = Figure(figsize=(13, 2.7 * rows), layout="constrained")
    for number, group in enumerate(sorted(runs, key=lambda group: group[0].point.run.is_latency)):
        group.sort(key=lambda one: one.point.size)
        run, sizes = group[0].point.run, [one.point.size for one in group]
        axes = figure.add_subplot(rows, columns, number + 1)
        axes.plot(sizes, [one.value for one in group], color="C0")
        axes.plot(sizes, [one.point.value for one in group], ".", color="black")
        axes.set_xscale("log", base=2)
        axes.set_xticks([2**4, 2**10, 2**16, 2**22])
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: size_text(int(size))))
        if run.is_latency:
            axes.set_yscale("log")
            plain_numbers(axes.yaxis)
        axes.set_ylabel("us" if run.is_latency else "Gb/s")
        axes.set_title(f"{run_name(run)}\n{run.gbps}G {run.link_layer}, MTU {run.mtu}: "
                       f"median error {median_error(group):.1%}", fontsize=9, parse_math=False)
        axes.grid(alpha=0.3)
    save(figure, "perftest against message size, each source left out of the fit. "
         "Lines: the model. Dots: measured.", path)


def draw_curves(axes: Any, title: str, curves: dict[str, list[Comparison]],
                position: Callable[[Comparison], int]) -> None:
    for number, (label, curve) in enumerate(curves.items()):
        curve.sort(key=position)
        color = f"C{number}"
        axes.plot([position(one) for one in curve], [one.value for one in curve], color=color,
                  label=label)
        for one in curve:
            axes.plot(position(one), one.point.value, "o", color=color, markersize=5,
                      markerfacecolor="white" if one.fitted else color)
    axes.set_title(textwrap.fill(title, 32), fontsize=10)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)


def draw_scaling(results: dict[type[Study], list[Comparison]], path: Path) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    reads, writes, qps, swarm = figure.subplots(1, 4, width_ratios=[3, 3, 2, 3])
    for axes, operation in ((reads, "read"), (writes, "write")):
        chosen = [one for one in results[OutstandingRequests]
                  if one.point.operation == operation and one.point.qps in (12, 24, 48, 72, 96)]
        draw_curves(axes, OutstandingRequests.title.replace("requests", f"{operation}s"),
                    grouped(chosen, lambda one: f"{one.point.qps} QPs"),
                    lambda one: one.point.outstanding or 0)
        axes.set(xlabel="outstanding requests", ylabel="Mops")

    draw_curves(qps, ManyQps.title, {"model": results[ManyQps]},
                lambda one: one.point.qps)
    qps.lines[0].set(linestyle="none", marker="_", markersize=18)
    qps.set(xlabel="QPs", ylabel="Gb/s of frames", xscale="log", xlim=(50, 40000))
    plain_numbers(qps.xaxis)

    chosen = [one for one in results[AllToAll] if one.point.outstanding in (64, 128, 256)]
    draw_curves(swarm, AllToAll.title,
                grouped(chosen, lambda one: f"{one.point.outstanding} outstanding"),
                lambda one: one.point.qps)
    swarm.set(xlabel="QPs", ylabel="Mops")
    save(figure, "The published cliffs. Lines: the model. Dots: measured, and hollow if the fit "
         "used them.", path)
