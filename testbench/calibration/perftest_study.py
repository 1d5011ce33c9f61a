"""The model against perftest.csv: a fit, and predictions of each source by a fit without it."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fitting import Values, robust_linear_fit, solve
from measurements import Point, Run
from profile_files import CX5, CX6, CX7, Profiles
from simulator import Settings, Simulator

POSTING, PATH = "host.post_ns", "link.phy_ns"
# Fits start from the model's defaults, which owe nothing to these measurements.
HOST_START = {POSTING: 130, PATH: 150}
SHARED_START = {"pcie.link_latency_ns": 130, "host.completion_ns": 10}
STEP_NS = 50
SLOWEST_PORT_GBPS = 25
LARGEST_POSTING_BOUND_SIZE = 64


@dataclass(frozen=True)
class Prediction:
    point: Point
    value: float
    anchor: bool  # the point set its source's posting cost or path delay

    @property
    def error(self) -> float:
        return self.value / self.point.value - 1


def median_error(predictions: Iterable[Prediction]) -> float:
    return statistics.median(abs(one.error) for one in predictions if not one.anchor)


def owner_of(source: str) -> str:
    """Sources in one repository may share machines, so they leave a fit together."""
    repository = re.match(r"https://github\.com/[^/?]+/[^/?]+", source)
    return repository[0] if repository else source


def profile_of(run: Run) -> str:
    """A card that is not named is taken for the oldest that has its line rate."""
    named = {"connectx-5": CX5, "connectx-6": CX6, "connectx-7": CX7}
    gbps = run.gbps or 100
    return named.get(run.nic.lower(), CX5 if gbps <= 100 else CX6 if gbps <= 200 else CX7)


def hardware_of(run: Run) -> Settings:
    settings: Settings = {}
    if run.gbps:
        settings["link.gbps"] = max(run.gbps, SLOWEST_PORT_GBPS)
    if run.gbps and run.gbps < SLOWEST_PORT_GBPS:
        # The NIC has no port that slow, so the slow link is one between switches.
        settings |= {"fabric.topology": "leaf-spine", "fabric.hosts_per_leaf": 1,
                     "fabric.spines": 1, "fabric.uplink_gbps": run.gbps, "switch.ecn": False}
    if run.pcie:
        settings["pcie.gen"], settings["pcie.lanes"] = run.pcie
    return settings


def flow_of(point: Point) -> Settings:
    """perftest's defaults, with only as many iterations as a steady figure needs."""
    run, options = point.run, point.run.command.split()[1:]
    flow: Settings = {"test": run.test, "size": point.size, "mtu": run.mtu or 4096,
                      "connection": "UC" if "UC" in options else "RC"}
    if run.inline is not None:
        flow["inline_size"] = run.inline
    if run.is_latency:
        return flow | {"iterations": min(41, max(3, 2**20 // point.size))}
    messages = min(3000, max(4, 2**25 // point.size))
    return flow | {"qps": run.qps, "iterations": -(-messages // run.qps), "cq_mod": 100,
                   "bidirectional": "-b" in options}


def anchors_of(points: list[Point]) -> dict[str, Point]:
    """The smallest messages of a source; of several, the first WRITE. The CPU does not limit large
    messages or atomics, so those say nothing of the posting cost."""
    candidates = {
        POSTING: [point for point in points if point.size <= LARGEST_POSTING_BOUND_SIZE
                  and not point.run.is_latency and point.run.test != "atomic_bw"],
        PATH: [point for point in points if point.run.is_latency]}
    return {key: min(found, key=lambda point: (point.size, "write" not in point.run.test))
            for key, found in candidates.items() if found}


class PerftestStudy:
    def __init__(self, simulator: Simulator, profiles: Profiles, points: list[Point]) -> None:
        self.simulator = simulator
        self.profiles = profiles
        self.sources: dict[str, list[Point]] = {}
        for point in points:
            self.sources.setdefault(point.run.source, []).append(point)

    def simulate(self, point: Point, values: Values) -> float:
        settings = self.profiles[profile_of(point.run)] | hardware_of(point.run) | values
        result = self.simulator.run(settings, flow_of(point))
        return result.latency_us if point.run.is_latency else result.gbps

    def host_of(self, source: str, shared: Values) -> Values:
        """Its posting cost and path delay, where it has a message that sets them."""
        host: Values = {}
        for key, point in anchors_of(self.sources[source]).items():
            power = 1 if point.run.is_latency else -1  # as a time, which is linear in both

            def measure(time: int) -> float:
                return float(self.simulate(point, shared | host | {key: time}) ** power)

            host[key] = solve(measure, point.value**power, HOST_START[key])
        return host

    def predict(self, source: str, shared: Values, points: list[Point]) -> list[Prediction]:
        values = shared | self.host_of(source, shared) if points else {}
        anchors = anchors_of(self.sources[source]).values()
        return [Prediction(point, self.simulate(point, values), point in anchors)
                for point in points]

    def latencies(self, sources: list[str], shared: Values) -> list[Prediction]:
        found = [one for source in sources for one in self.predict(
            source, shared, [point for point in self.sources[source] if point.run.is_latency])]
        return [one for one in found if not one.anchor]

    def fit(self, without: str | None = None) -> Values:
        """The shared parameters are delays: latency is linear in them, and bandwidth hardly
        depends on them. So one finite difference of each serves every fit. A source counts the
        same however many sizes it has, since they all share its host."""
        sources = [source for source in self.sources if owner_of(source) != without]
        base = self.latencies(sources, SHARED_START)
        moved = [self.latencies(sources, SHARED_START | {key: value + STEP_NS})
                 for key, value in SHARED_START.items()]
        slopes = [[(after.error - before.error) / STEP_NS for after in row]
                  for before, *row in zip(base, *moved)]
        sizes = Counter(one.point.run.source for one in base)
        return robust_linear_fit([one.error for one in base], slopes,
                                 [1 / sizes[one.point.run.source] for one in base], SHARED_START)

    def held_out(self) -> list[Prediction]:
        return [one for source, points in self.sources.items()
                for one in self.predict(source, self.fit(without=owner_of(source)), points)]

    def typical_host(self, shared: Values) -> Values:
        """The median posting cost, and the median path delay of hosts that are back to back."""
        hosts = {source: self.host_of(source, shared) for source in self.sources}
        found = {
            POSTING: [host[POSTING] for host in hosts.values() if POSTING in host],
            PATH: [host[PATH] for source, host in hosts.items()
                   if PATH in host and "back-to-back" in self.sources[source][0].run.setup]}
        return {key: round(statistics.median(times or [HOST_START[key]]))
                for key, times in found.items()}
