"""The model's shortcuts change no result. See "Shortcuts" in docs/architecture.md."""

import os
import random
import unittest

from program_rig import ProgramTest, sets

# As the model gave them without any shortcut. Only a corrected result may change one.
DIGESTS = {
    "run demo": "38368b46c44aa442",
    "run incast": "457a45c5bd6964ae",
    "run nvme-of": "dd31ec8f64203d13",
    "run faults": "ec46978bbef51aaf",
    "run sriov": "79d885df691bf65c",
    "run qp-cache": "d609309c8e2c44e8",
    "perftest write_bw -m 1024 -n 100 --set fabric.topology=star": "3843c17bca8eadbb",
    "perftest read_bw -n 100 -b --profile cx6-200g": "51d0d6f75b66f8c4",
    "perftest send_bw -s 64 -n 2000 --profile next-800g": "14c71ad7787679ac",
    "perftest write_bw -s 64 --mrs 6 --messages 300 --outstanding 1 "
    "--set nic.key_cache.entries=4": "517cb40a81beaa39",
}

TRAFFIC = [
    "write_bw -s 16K -n 12", "write_bw -s 5000 -m 1024 -n 20 -q 3 -b", "write_bw -s 64 -n 150",
    "write_lat -s 3000 -n 8", "read_bw -s 9001 -n 12 -b", "read_lat -s 4096 -n 8",
    "send_bw -s 4096 -n 30 -r 40", "send_lat -s 2K -n 8 -e", "atomic_bw -n 60",
    "write_bw --size-mix 64:50,1K..9K:50 -q 6 --qp-pattern uniform --messages 60",
]
# What each shortcut rests on: latencies, credits, buffers, and what may harm a frame.
HARDWARE = {
    "pcie.gen": [4, 5, 6], "pcie.lanes": [1, 4, 8], "pcie.mps": [128, 512, 4096],
    "pcie.mrrs": [128, 4096], "pcie.link_latency_ns": [20, 60, 700],
    "pcie.root.latency_ns": [20, 125, 400], "pcie.clock_mhz": [125, 333],
    "pcie.dllp_interval_symbols": [64, 3000], "pcie.completion_split": ["rcb"],
    "pcie.root.posted_headers": [2, 9], "pcie.root.non_posted_headers": [1, 5],
    "pcie.device.completion_headers": [3, 20], "pcie.tags": [10, 32],
    "pcie.dma.transmit_buffer_bytes": [1, 700, 65536], "pcie.dma.pipeline_cycles": [0, 60],
    "nic.width_bits": [64, 256, 2048], "nic.dma_queue": [1, 3], "nic.stream_bytes": [64, 1500],
    "host.memory_ns": [0, 3, 900], "host.memory_jitter_ns": [0, 500], "host.iommu.on": ["true"],
    "host.buffers": ["far", "gpu"], "host.page_bytes": [2097152],
    "fabric.topology": ["star"], "link.corrupt": [0.02], "link.corrupt_before_fcs": [0.02],
    "link.duplicate": [0.05], "link.ecn": [0.2], "link.loss": [0.02],
}
CASES = int(os.environ.get("RNICSIM_CASES", 120))


def drawn_case(seed):
    draw = random.Random(seed)
    keys = draw.sample(sorted(HARDWARE), draw.randint(1, 8))
    return ["perftest", *draw.choice(TRAFFIC).split(), "-u", "6", "--seed", str(seed),
            *sets(*(f"{key}={draw.choice(HARDWARE[key])}" for key in keys))]


class Shortcuts(ProgramTest):
    def outcome(self, *args):
        result = self.json_of(*args)
        wake_ups = result["sim"].pop("wake_ups")
        return wake_ups, [result[key] for key in ("sim", "results", "counters")]

    def test_the_digests_stay(self):
        for command, digest in DIGESTS.items():
            with self.subTest(command):
                self.assertEqual(self.json_of(*command.split())["sim"]["digest"], digest)

    def check_as_beat_by_beat(self, *case):
        with self.subTest(" ".join(case)):
            few, fast = self.outcome(*case)
            many, literal = self.outcome(*case, *sets("sim.beat_by_beat=true"))
            self.assertEqual(fast, literal)
            self.assertLess(few, many)

    def test_random_hardware(self):
        for seed in range(CASES):
            self.check_as_beat_by_beat(*drawn_case(seed))

    def test_a_thread_that_starts_to_wait_while_its_bytes_are_on_the_link(self):
        for lanes in (1, 16):
            self.check_as_beat_by_beat(*"perftest write_bw -s 4K -n 4".split(),
                                       *sets(f"pcie.lanes={lanes}", "host.out_of_band_ns=1"))

    def test_senders_that_look_at_what_their_target_has(self):
        # As without any shortcut. One TLP more or less at either end changes the third decimal.
        self.assertAlmostEqual(self.json_of("run", "incast")["results"][0]["gbps"], 98.014056, 5)

    def test_a_run_that_fails_has_the_digest_of_all_until_then(self):
        failing = "perftest read_bw -s 16K -n 40 -b -u 6 --retry_count 0 --set link.loss=0.05"
        for seed in range(1, 9):
            case = [*failing.split(), "--seed", str(seed)]
            with self.subTest(seed):
                fast = self.json_of(*case, status=1)
                literal = self.json_of(*case, *sets("sim.beat_by_beat=true"), status=1)
                self.assertEqual(fast["sim"]["digest"], literal["sim"]["digest"])

    def test_analysis_sees_each_counter_on_time(self):
        case = "perftest read_bw -s 9001 -n 40 -b --analyse --interval 100ns --series".split()
        fast = self.json_of(*case, "fast.csv")
        literal = self.json_of(*case, "literal.csv", *sets("sim.beat_by_beat=true"))
        self.assertEqual(fast["analysis"], literal["analysis"])
        # The stream stages count a frame at its first beat or at its last, by the way they step.
        rows = [[row for row in self.read(name).splitlines() if ".pcie." in row or "dma_" in row]
                for name in ("fast.csv", "literal.csv")]
        self.assertGreater(len(rows[0]), 1000)
        self.assertEqual(*rows)


if __name__ == "__main__":
    unittest.main()
