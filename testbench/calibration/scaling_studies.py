"""The model against qp_scaling.csv. Each study repeats one publication's workload."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from fitting import Values, least_squares, solve
from measurements import InputError, ScalingPoint
from profile_files import CX3, CX5, CX6
from simulator import Settings, Simulator

HUGE_PAGES: Settings = {"host.page_bytes": 2**21}


@dataclass(frozen=True)
class Comparison:
    point: ScalingPoint
    value: float
    fitted: bool

    @property
    def error(self) -> float:
        return self.value / self.point.value - 1


class Study(ABC):
    title: str
    profile: str
    start: Values  # the parameters that it fits, and where the fit starts

    def __init__(self, simulator: Simulator, settings: Settings,
                 points: Iterable[ScalingPoint]) -> None:
        self.simulator = simulator
        self.settings = settings
        self.points = [point for point in points if self.covers(point)]
        if not any(map(self.fits_on, self.points)):
            raise InputError(f"qp_scaling.csv has no rows to fit for: {self.title}")

    @abstractmethod
    def covers(self, point: ScalingPoint) -> bool: ...

    @abstractmethod
    def fits_on(self, point: ScalingPoint) -> bool: ...

    @abstractmethod
    def simulate(self, point: ScalingPoint, settings: Settings) -> float: ...

    def weight_of(self, point: ScalingPoint) -> float:
        return 1

    def fit(self) -> Values:
        def residuals(values: Values) -> list[float]:
            return [math.log(self.simulate(point, self.settings | values) / point.value)
                    * self.weight_of(point) for point in self.points if self.fits_on(point)]

        return least_squares(residuals, self.start)

    def compare(self, points: Iterable[ScalingPoint]) -> list[Comparison]:
        return [Comparison(point, self.simulate(point, self.settings), self.fits_on(point))
                for point in points]


def depth_of(point: ScalingPoint) -> int:
    return max(1, (point.outstanding or 0) // point.qps)


class OutstandingRequests(Study):
    """SMART: each thread has a QP, posts a batch, and waits for all of it."""

    title = "ConnectX-6, 8-byte requests (SMART)"
    profile = CX6
    start = {"nic.core_mhz": 500, "nic.sent_wqe_cache.entries": 1152,
             "nic.sent_wqe_cache.misses": 16}
    batches = 40  # thrashing feeds itself, and takes some batches to set in

    def __init__(self, simulator: Simulator, settings: Settings,
                 points: Iterable[ScalingPoint]) -> None:
        super().__init__(simulator, settings, points)
        self.host: Values = {}
        # Their host is set from the fewest threads, which the NIC does not limit.
        few = sorted((point for point in self.points if point.operation == "read"
                      and point.qps == min(other.qps for other in self.points)), key=depth_of)
        self.anchors = {"link.phy_ns": few[0], "host.post_next_ns": few[-1]}
        for key, point in self.anchors.items():
            self.host[key] = solve(lambda time: 1 / self.run(point, settings | self.host
                                                             | {key: time}), 1 / point.value, 150)

    def covers(self, point: ScalingPoint) -> bool:
        return "/smart/" in point.source and "fig4" in point.source

    def fits_on(self, point: ScalingPoint) -> bool:
        return point.operation == "read" and point.qps == 96 and depth_of(point) >= 8

    def weight_of(self, point: ScalingPoint) -> float:
        """The top and the foot of the cliff matter most."""
        return 3 if depth_of(point) in (8, 32) else 1

    def compare(self, points: Iterable[ScalingPoint]) -> list[Comparison]:
        return [Comparison(one.point, one.value, one.fitted or one.point in self.anchors.values())
                for one in super().compare(points)]

    def simulate(self, point: ScalingPoint, settings: Settings) -> float:
        return self.run(point, settings | self.host)

    def run(self, point: ScalingPoint, settings: Settings) -> float:
        depth = depth_of(point)
        flow: Settings = {"test": f"{point.operation}_bw", "size": point.size or 8,
                          "qps": point.qps, "tx_depth": depth, "post_list": depth,
                          "iterations": depth * self.batches, "warmup": "25%"}
        return self.simulator.run(settings | HUGE_PAGES | {"host.cores": point.qps}, flow).mpps


class ManyQps(Study):
    """SRNIC: the workload is not recorded, so all of it here is assumed."""

    title = "ConnectX-6, 512-byte writes at 100 Gb/s on Gen3 x16 (SRNIC)"
    profile = CX6
    start = {"nic.qp_cache.misses": 4}
    size = 512
    # 97 Gb/s is more than such writes can carry as payload, so it is taken to count whole frames:
    # Ethernet and FCS 18, IP 20, UDP 8, BTH 12, RETH 16 and ICRC 4.
    frame_bytes = size + 78

    def covers(self, point: ScalingPoint) -> bool:
        return "SRNIC" in point.setup

    def fits_on(self, point: ScalingPoint) -> bool:
        return point.qps > 1024

    def simulate(self, point: ScalingPoint, settings: Settings) -> float:
        machine: Settings = {"link.gbps": 100, "pcie.gen": 3, "host.cores": 16}
        flow: Settings = {"test": "write_bw", "size": self.size, "qps": point.qps,
                          "qp_pattern": "round_robin", "outstanding": 512, "tx_depth": 16,
                          "messages": 16384, "warmup": "25%"}
        mpps = self.simulator.run(settings | HUGE_PAGES | machine, flow).mpps
        return mpps * self.frame_bytes * 8e-3


class AllToAll(Study):
    """rc-swarm: each thread keeps a window of READs on QPs chosen at random. One peer stands for
    all the others, since every NIC answers as many READs as it sends."""

    title = "ConnectX-3, 32-byte reads, all to all (rdma_bench)"
    profile = CX3
    start = {"nic.qp_cache.entries": 64, "pcie.link_latency_ns": 130}
    fitted_qps = (176, 792)

    def covers(self, point: ScalingPoint) -> bool:
        return point.nic == "ConnectX-3" and point.size == 32

    def fits_on(self, point: ScalingPoint) -> bool:
        return point.qps in self.fitted_qps

    def simulate(self, point: ScalingPoint, settings: Settings) -> float:
        # The benchmark makes QPs to its own host too, and never uses them.
        cluster = re.search(r"over (\d+) hosts", point.setup)
        used = point.qps - (point.qps // int(cluster[1]) if cluster else 0)
        flow: Settings = {"test": "read_bw", "size": point.size or 32, "qps": used,
                          "qp_pattern": "uniform", "outstanding": point.outstanding or 64,
                          "tx_depth": 32, "bidirectional": True, "messages": 4000,
                          "warmup": "25%"}
        machine: Settings = {"host.cores": point.threads or 8}
        return self.simulator.run(settings | HUGE_PAGES | machine, flow).mpps / 2


class PacketRate(Study):
    """SwordBox: a window of requests over 20 QPs. Its threads are not recorded; here each QP has
    one, whose posting costs so little that only the NIC and the round trip limit the rate."""

    title = "ConnectX-5, 8-byte requests on 20 QPs (SwordBox)"
    profile = CX5
    start = {"nic.receive.dispatch_cycles": 6}

    def covers(self, point: ScalingPoint) -> bool:
        return "rdma_concur" in point.source and point.outstanding == 360

    def fits_on(self, point: ScalingPoint) -> bool:
        return point.operation == "write"

    def simulate(self, point: ScalingPoint, settings: Settings) -> float:
        test = "atomic_bw" if point.operation == "cas" else f"{point.operation}_bw"
        flow: Settings = {"test": test, "size": point.size or 8, "qps": point.qps,
                          "tx_depth": depth_of(point), "cq_mod": 1, "iterations": 500}
        machine: Settings = {"host.cores": point.qps, "host.post_ns": 20, "host.completion_ns": 5}
        return self.simulator.run(settings | HUGE_PAGES | machine, flow).mpps


STUDIES: tuple[type[Study], ...] = (PacketRate, OutstandingRequests, ManyQps, AllToAll)
