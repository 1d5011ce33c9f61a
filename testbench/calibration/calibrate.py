"""Refits the cx profiles to published measurements, and draws model against measurement.

The results are models fitted to public figures, not the vendors' designs. See docs/calibration.md.
"""

import argparse
import os
import sys
from pathlib import Path

import profile_files
from fitting import Values
from measurements import InputError, Point, ScalingPoint, read_perftest, read_scaling
from perftest_study import HOST_START, SHARED_START, PerftestStudy
from plots import draw_perftest, draw_scaling
from profile_files import CX5, CX6, CX7
from scaling_studies import STUDIES
from simulator import Simulator
from tables import perftest_tables, scaling_table, table

ROOT = Path(__file__).resolve().parents[2]


def say(text: str) -> None:
    print(f"calibrate: {text}", file=sys.stderr, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/calibrate", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, metavar="FOLDER",
                        help="has perftest.csv and qp_scaling.csv ($RNICSIM_TEST_DATA/calibration)")
    parser.add_argument("--dry-run", action="store_true",
                        help="print the figures, and change no profile or picture")
    parser.add_argument("--pictures", type=Path, default=ROOT / "docs" / "pictures",
                        metavar="FOLDER", help="where the pictures go (docs/pictures)")
    parser.add_argument("--rnicsim", type=Path, default=ROOT / "build" / "rnicsim", metavar="FILE",
                        help="the simulator (build/rnicsim)")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "calibration",
                        metavar="FOLDER", help="keeps the result of each run (build/calibration)")
    return parser.parse_args()


def data_folder(given: Path | None) -> Path:
    if given is None and not os.environ.get("RNICSIM_TEST_DATA"):
        raise InputError("name the folder of the measurements, or set RNICSIM_TEST_DATA")
    folder = given or Path(os.environ["RNICSIM_TEST_DATA"])
    return folder / "calibration" if (folder / "calibration").is_dir() else folder


def starting_values() -> dict[str, Values]:
    """No fit starts from what the files hold, so none learns of held-out data through them."""
    values = {CX5: SHARED_START | HOST_START}
    for study in STUDIES:
        values.setdefault(study.profile, {}).update(study.start)
    return values


def calibrate(simulator: Simulator, runs: list[Point], scaling: list[ScalingPoint],
              pictures: Path | None) -> None:
    fitted = starting_values()
    profiles = {name: profile_files.load(name, fitted) for name in (CX5, CX6, CX7)}
    perftest = PerftestStudy(simulator, profiles, runs)
    say("fitting to perftest's runs")
    shared = perftest.fit()
    fitted[CX5] |= shared | perftest.typical_host(shared)
    say("leaving out each source in turn")
    predictions = perftest.held_out()
    print(perftest_tables(predictions), flush=True)

    for kind in STUDIES:
        say(f"fitting to {kind.title}")
        fitted[kind.profile] |= kind(simulator, profile_files.load(kind.profile, fitted),
                                     scaling).fit()
    results = {}
    for kind in STUDIES:  # only now, since two of them fit one profile
        study = kind(simulator, profile_files.load(kind.profile, fitted), scaling)
        results[kind] = study.compare(study.points)
        print(scaling_table(study, results[kind]), flush=True)
    print(table("Fitted values", [[name, key, str(value)] for name, values in fitted.items()
                                  for key, value in values.items()]))
    if pictures is None:
        return
    draw_perftest(predictions, pictures / "calibration-perftest.png")
    draw_scaling(results, pictures / "calibration-cliffs.png")
    say(f"drew the pictures in {pictures}")
    for path in profile_files.rewrite(fitted):
        say(f"rewrote {path}; the next build bundles it")


def main() -> int:
    arguments = parse_arguments()
    try:
        folder = data_folder(arguments.data)
        runs, scaling = read_perftest(folder), read_scaling(folder)
        simulator = Simulator(arguments.rnicsim, arguments.cache)
        if not arguments.dry_run:
            arguments.pictures.mkdir(parents=True, exist_ok=True)
        calibrate(simulator, runs, scaling, None if arguments.dry_run else arguments.pictures)
    except (InputError, OSError) as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        say("interrupted; the finished runs are kept")
        return 130
    say(f"{simulator.runs} new runs of the simulator")
    return 0


if __name__ == "__main__":
    sys.exit(main())
