"""The bundled profiles against silicon. Usage: calibration_test.py RNICSIM [unittest flags]"""

import os
import statistics
import sys
import tempfile
import unittest
from pathlib import Path

import profile_files
from fitting import solve
from measurements import InputError, read_perftest, read_scaling
from perftest_study import PerftestStudy, Prediction, median_error, owner_of
from profile_files import CX3, CX5, CX6, CX7
from scaling_studies import AllToAll, ManyQps, OutstandingRequests
from simulator import Simulator

PROGRAM = Path()
DATA = Path(os.environ.get("RNICSIM_TEST_DATA", "/nonexistent")) / "calibration"


class Tools(unittest.TestCase):
    def test_only_fitted_values_are_rewritten(self) -> None:
        text = "a.b = 1  # fitted to x\na.c = 2  # a source\n"
        self.assertEqual(profile_files.with_values(text, {"a.b": 70}, "p"),
                         "a.b = 70  # fitted to x\na.c = 2  # a source\n")
        for values in ({}, {"a.b": 1, "a.c": 3}):
            with self.assertRaises(InputError):
                profile_files.with_values(text, values, "p")

    def test_solve_finds_a_time_and_never_a_negative_one(self) -> None:
        self.assertEqual(solve(lambda time: 500 + 2 * time, 2500, 150), 1000)
        self.assertEqual(solve(lambda time: 500 + 2 * time, 100, 150), 0)

    def test_files_of_one_repository_are_left_out_together(self) -> None:
        self.assertEqual(owner_of("https://github.com/a/b/blob/1/c.md?plain=1#L2"),
                         owner_of("https://github.com/a/b"))
        self.assertNotEqual(owner_of("https://github.com/search?q=a"),
                            owner_of("https://github.com/search?q=b"))

    def test_a_bad_row_is_named_by_its_line(self) -> None:
        rows = ("\ufeffSource_URL,nic,setup,op,bytes,qps,threads,outstanding,value\r\n"
                "u,n,s,read,8,4,,,1.5\r\n")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "qp_scaling.csv"
            path.write_text(rows, encoding="utf-8")
            self.assertEqual([point.value for point in read_scaling(path.parent)], [1.5])
            path.write_text(rows + "u,n,s,read,8,4,,,fast\r\n", encoding="utf-8")
            with self.assertRaisesRegex(InputError, "qp_scaling.csv:3: .*fast"):
                read_scaling(path.parent)

    def test_the_dispatcher_sets_the_packet_rate(self) -> None:
        for cycles in (10, 25):
            rate = Simulator(PROGRAM).run(
                {"nic.core_mhz": 400, "nic.receive.dispatch_cycles": cycles, "host.cores": 16},
                {"test": "read_bw", "size": 8, "qps": 16, "iterations": 500}).mpps
            self.assertLessEqual(rate, 400 / cycles)
            self.assertGreater(rate, 0.95 * 400 / cycles)


@unittest.skipUnless(DATA.is_dir(), "no calibration/ under $RNICSIM_TEST_DATA")
class Silicon(unittest.TestCase):
    def setUp(self) -> None:
        self.simulator = Simulator(PROGRAM)

    def assert_within(self, value: float, expected: float, share: float) -> None:
        self.assertAlmostEqual(value, expected, delta=share * expected)

    def predict(self, source: str, latency: bool) -> list[Prediction]:
        """Every other size up to 2 MiB."""
        study = PerftestStudy(self.simulator, {name: {"profile": name} for name in (CX5, CX6, CX7)},
                              read_perftest(DATA))
        [url] = [url for url in study.sources if source in url]
        return study.predict(url, {}, [point for point in study.sources[url]
                                       if point.run.is_latency == latency and point.size <= 2**21
                                       and point.size.bit_length() % 2 == 0])

    def test_bandwidth_at_both_mtus_and_three_line_rates(self) -> None:
        for source in ("gpu-operator-rdma", "0x1137b2", "README.md?plain=1#L188"):
            with self.subTest(source):
                self.assertLessEqual(median_error(self.predict(source, latency=False)), 0.05)

    def test_latency_and_its_step_at_the_inline_limit(self) -> None:
        predictions = self.predict("uc/README.md", latency=True)
        self.assertLessEqual(median_error(predictions), 0.10)
        at = {one.point.size: one for one in predictions}
        self.assert_within(at[512].value - at[128].value,
                           at[512].point.value - at[128].point.value, 0.4)

    def test_connectx6_reads_fall_as_outstanding_requests_grow(self) -> None:
        study = OutstandingRequests(self.simulator, {"profile": CX6}, read_scaling(DATA))
        top, foot = study.compare(point for point in study.points
                                  if study.fits_on(point) and point.outstanding in (768, 3072))
        self.assert_within(top.value, 111, 0.15)
        self.assert_within(foot.value, 55, 0.15)
        roomy = study.simulate(foot.point, {"profile": CX6, "nic.sent_wqe_cache.entries": 8192})
        self.assertGreater(roomy, 100, "the cache is the cause")

    def test_connectx6_writes_fall_as_qps_grow(self) -> None:
        study = ManyQps(self.simulator, {"profile": CX6}, read_scaling(DATA))
        few, many = study.compare(study.points)
        self.assert_within(few.value, 97, 0.15)
        self.assert_within(many.value, 52, 0.15)

    def test_connectx3_at_qp_counts_that_it_was_not_fitted_to(self) -> None:
        study = AllToAll(self.simulator, {"profile": CX3}, read_scaling(DATA))
        found = study.compare(point for point in study.points if point.outstanding == 128
                              and point.qps in (88, 240, 352, 440, 624))
        self.assertEqual([one.fitted for one in found], [False] * 5)
        self.assertLessEqual(statistics.median(abs(one.error) for one in found), 0.20)


if __name__ == "__main__":
    PROGRAM = Path(sys.argv.pop(1))
    unittest.main(verbosity=2)
