"""Measures rnicsim beside ns-3, its own RTL, a bare copy of the bytes and tshark, by CPU time.

Each round runs every case once with the tuned program and once with the plain one, next to its
yardstick, so that a noisy machine slows them alike. Targets are for the tuned program.
Figures are medians over the rounds, and each ratio is taken within its round. Exit status: 0 all
targets met, 1 one missed, 2 a program failed.
"""

import argparse
import json
import shlex
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Optional

import growth
from measuring import BenchError, Figure, measure

# Runs take a second or so, the yardstick's too, so that start-up weighs alike.
YARDSTICK_PACKETS = 100_000
FLOOR_PACKETS = 500_000
WITHIN_FLOOR = 5
# With a little loss, so that the capture holds NAKs and resends too.
CAPTURE_ARGUMENTS = "write_bw -s 4096 -m 1024 -q 8 -u 8 --set link.loss=1e-4"
CAPTURE_MESSAGES = 5000
TIMES_TSHARK = 10


@dataclass(frozen=True)
class Case:
    name: str
    arguments: str  # of rnicsim; {} is the count of messages
    messages: int
    ns3: str  # its arguments, for packets of the same size on the same topology
    times_ns3: Optional[float] = None  # the target
    slow: bool = False  # and so run in the first round only


def perftest(arguments: str) -> str:
    return f"perftest {arguments} --set fabric.topology=star"


WRITES = Case("64 KiB writes, MTU 1024", perftest("write_bw -m 1024 -n {}"), 7000, "", 7)
WITH_RTL = Case("the same, --rtl all", perftest("write_bw -m 1024 -n {} --rtl all"), 100, "")
FULL_PACKETS = Case("4 KiB writes", perftest("write_bw -s 4096 -n {}"), 100_000, "--bytes=4096")
FULL_TRAINS = Case("64 KiB writes, MTU 4096", perftest("write_bw -n {}"), 8000, "--bytes=4096")
SMALL_PACKET_INCAST = shlex.quote(str(Path(__file__).with_name("small_packet_incast.toml")))
CASES = [
    WRITES,
    WITH_RTL,
    FULL_PACKETS,
    FULL_TRAINS,
    Case("64 B writes", perftest("write_bw -s 64 -n {}"), 300_000, "--bytes=64", 3),
    Case("64 KiB reads, MTU 1024", perftest("read_bw -m 1024 -n {}"), 3000, ""),
    Case("64 KiB sends, MTU 1024", perftest("send_bw -m 1024 -n {}"), 3000, ""),
    Case("16-to-1 incast", "run incast", 0, "--bytes=4096 --hosts=17", 3),
    Case("16-to-1 incast, MTU 1024", f"run {SMALL_PACKET_INCAST}", 0, "--hosts=17", 3),
    Case("64 B writes, 100,000 QPs",
         perftest("write_bw -s 64 -q 100000 --qp-pattern uniform --messages {}"), 500_000,
         "--bytes=64", slow=True),
    Case("all-reduce, 1,024 hosts", "run ring-1024", 0, "--hosts=1024 --ring --packets=2095104",
         slow=True),
]


@dataclass(frozen=True)
class Round:
    rates: dict[str, float]  # by the name of the case
    plain_rates: dict[str, float]
    ns3_rates: dict[str, float]
    floor_rate: float
    check_rate: float
    tshark_rate: float


def capture_rates(rnicsim: str, messages: int) -> tuple[float, float]:
    """Frames per CPU second of `check` and of tshark, which prints its one line for each."""
    with tempfile.TemporaryDirectory() as folder:
        capture = str(Path(folder) / "bench.pcap")
        measure([rnicsim, "perftest", *CAPTURE_ARGUMENTS.split(), "-n", str(messages),
                 "--pcap", capture, "--json", "-"])
        check = measure([rnicsim, "check", "--strict", capture, "--json", "-"])
        tshark = measure(["tshark", "-n", "-r", capture],
                         lambda lines: {"frames": sum(1 for _ in lines)})
    frames = check.output["frames"]
    if frames != tshark.output["frames"]:
        raise BenchError(f"check read {frames} frames, and tshark {tshark.output['frames']}")
    return frames / check.cpu_seconds, frames / tshark.cpu_seconds


def run_round(build: Path, cases: list[Case], scale: float) -> Round:
    def scaled(count: int) -> int:
        return max(5, round(count * scale))

    # Not every compiler can make the tuned program.
    rnicsim = str(build / ("rnicsim-tuned" if (build / "rnicsim-tuned").exists() else "rnicsim"))
    rates, plain_rates, ns3_rates = {}, {}, {}
    for case in cases:
        words = [*shlex.split(case.arguments.replace("{}", str(scaled(case.messages)))),
                 "--json", "-"]
        tuned = measure([rnicsim, *words])
        ns3_rates[case.name] = measure([
            str(build / "ns3_yardstick"), f"--packets={max(16, scaled(YARDSTICK_PACKETS))}",
            *case.ns3.split()]).rate
        plain = measure([str(build / "rnicsim"), *words])
        if tuned.output["sim"]["digest"] != plain.output["sim"]["digest"]:
            raise BenchError(f"{case.name}: the tuned and the plain program differ")
        rates[case.name], plain_rates[case.name] = tuned.rate, plain.rate
    floor = measure([str(build / "floor"), str(scaled(FLOOR_PACKETS)), "4096"])
    return Round(rates, plain_rates, ns3_rates, floor.rate,
                 *capture_rates(rnicsim, scaled(CAPTURE_MESSAGES)))


def case_figure(case: Case, rounds: list[Round]) -> Figure:
    rate = median(r.rates[case.name] for r in rounds)
    ratio = median(r.rates[case.name] / r.ns3_rates[case.name] for r in rounds)
    plain = median(r.plain_rates[case.name] / r.ns3_rates[case.name] for r in rounds)
    if case.times_ns3 is None:
        return Figure(case.name, rate, "packets/CPU s", ratio, plain_times_ns3=plain)
    return Figure(case.name, rate, "packets/CPU s", ratio, f"{case.times_ns3:g} x ns-3",
                  ratio >= case.times_ns3, plain)


def floor_figure(name: str, case: Case, rounds: list[Round]) -> Figure:
    above = median(r.floor_rate / r.rates[case.name] for r in rounds)
    return Figure(name, above, "times", None, f"within {WITHIN_FLOOR}", above <= WITHIN_FLOOR)


def summarise(rounds: list[Round]) -> list[Figure]:
    lead = median(r.check_rate / r.tshark_rate for r in rounds)
    return [
        Figure("ns-3, 1 KiB UDP, one router", median(r.ns3_rates[WRITES.name] for r in rounds),
               "packets/CPU s"),
        *(case_figure(case, [r for r in rounds if case.name in r.rates])
          for case in CASES if case.name in rounds[0].rates),
        Figure("the model against --rtl all",
               median(r.rates[WRITES.name] / r.rates[WITH_RTL.name] for r in rounds), "times"),
        Figure("the floor, 4 KiB", median(r.floor_rate for r in rounds), "packets/CPU s"),
        floor_figure("4 KiB writes above the floor", FULL_PACKETS, rounds),
        floor_figure("64 KiB writes above the floor", FULL_TRAINS, rounds),
        Figure("tshark", median(r.tshark_rate for r in rounds), "frames/CPU s"),
        Figure("check, the same capture", median(r.check_rate for r in rounds), "frames/CPU s"),
        Figure("check against tshark", lead, "times", None, f"{TIMES_TSHARK} x tshark",
               lead >= TIMES_TSHARK),
    ]


def table_row(figure: Figure) -> str:
    value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
    ratio = "" if figure.times_ns3 is None else f"{figure.times_ns3:.2f} x ns-3"
    plain = "" if figure.plain_times_ns3 is None else f"({figure.plain_times_ns3:.2f} plain)"
    verdict = f"{'met' if figure.met else 'MISSED'}: {figure.target}" if figure.target else ""
    return (f"{figure.name:<30}{value:>10} {figure.unit:<14}{ratio:>12} {plain:<12}  "
            f"{verdict}").rstrip()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true",
                        help="leaves out 100,000 QPs and 1,024 hosts, which take minutes")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="rounds (default 5)")
    parser.add_argument("--scale", type=float, default=1, metavar="X",
                        help="multiplies the length of the two-host runs (default 1)")
    parser.add_argument("--json", metavar="FILE", help="write the figures there; - is stdout")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not 0 < args.scale <= 1000:
        parser.error("--scale must be above 0 and at most 1000")
    return args


def bench(args: argparse.Namespace) -> bool:
    rounds = []
    for number in range(1, args.repeats + 1):
        print(f"round {number} of {args.repeats}", file=sys.stderr)
        cases = [case for case in CASES if not case.slow or (number == 1 and not args.quick)]
        rounds.append(run_round(args.build, cases, args.scale))
    rnicsim = str(args.build / "rnicsim")
    figures = [*summarise(rounds), growth.idle_cost(rnicsim), *growth.memory(rnicsim),
               growth.allocations(rnicsim, str(args.build / "libcount_allocations.so"))]
    all_met = all(figure.met is not False for figure in figures)

    document = json.dumps({"format": 1, "ok": all_met,
                           "figures": [asdict(figure) for figure in figures],
                           "rounds": [asdict(one) for one in rounds]}, indent=2)
    print(document if args.json == "-" else "\n".join(map(table_row, figures)))
    if args.json not in (None, "-"):
        Path(args.json).write_text(document + "\n")
    return all_met


def main() -> int:
    try:
        return 0 if bench(parse_arguments()) else 1
    except (BenchError, OSError) as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
