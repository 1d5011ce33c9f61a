"""The RTL of the QP cache and the WQE fetcher: in a NIC, alone, and another cache in its place.

Usage: cache_rtl_test.py RNICSIM [unittest flags]
"""

import json
import shutil
import unittest
from pathlib import Path

from program_rig import ProgramTest

EXAMPLE = Path(__file__).resolve().parents[2] / "rtl-bridge" / "examples" / "simple_cache"

# Far more QPs than lines, with loss, marks and pauses.
THRASH = """
[settings]
link.loss = 0.005
link.ecn = 0.01
host.cores = 4
pcie.lanes = 4
nic.receive.packets = 40
nic.stream_bytes = 1024
nic.mac.xoff_bytes = 2048
nic.mac.xon_bytes = 1024
""" + "".join(f"[[flow]]\nname = '{test}'\ntest = '{test}'\nsize = [8, 3000]\nqps = 24\n"
              "iterations = 5\nbidirectional = true\n"
              for test in ["write_bw", "read_bw", "send_bw"])


def settings(**values: object) -> list[str]:
    return [word for key, value in values.items()
            for word in ("--set", f"nic.qp_cache.{key}={value}")]


TINY = settings(entries=4)
ODD = settings(entries=6, ways=2, policy="fifo", blocking="true", per_line=2, prefetch="true",
               hit_cycles=5, misses=3)


class CacheRtl(ProgramTest):
    def thrash(self, *flags: str) -> tuple[str, dict[str, int]]:
        (self.folder / "thrash.toml").write_text(THRASH)
        self.printed("run", "thrash.toml", "--json", "result.json", *flags)
        result = json.loads((self.folder / "result.json").read_text())
        return result["sim"]["digest"], result["counters"]

    def test_a_nic_runs_alike_with_the_rtl(self) -> None:
        for cache in TINY, ODD:
            digest, counters = self.thrash(*cache)
            for name in ["qp_cache.writebacks", "qp_cache.victim_hits", "wqe_fetcher.reads",
                         "wqe_fetcher.pushes_used", "dcqcn.rp_cnp_handled",
                         "transmit.resent_packets", "mac.tx_pause_frames"]:
                self.assertGreater(counters["nic0." + name], 0, name)
            rtl = [*cache, "--rtl", "qp_cache,wqe_fetcher"]
            self.assertEqual(self.thrash(*rtl), (digest, counters))
            self.assertEqual(self.thrash(*rtl, "--set", "cosim.scoreboard=false")[0], digest)

    def test_each_block_passes_alone(self) -> None:
        for block in ["wqe_fetcher"], ["qp_cache", *TINY], ["qp_cache", *ODD]:
            for comparison in "exact", "in-order":
                self.printed("cosim", *block, "--seeds", "1", "--compare", comparison)

    def test_what_the_rtl_lacks_is_refused_by_name(self) -> None:
        for key, value in [("policy", "rrip"), ("ways", 0), ("per_line", 4), ("hit_cycles", 1)]:
            said = self.printed("run", "demo", "--rtl", "qp_cache", *settings(**{key: value}),
                                status=2)
            self.assertIn(f"nic.qp_cache.{key}", said)

    def test_another_cache_passes_and_its_fault_is_found(self) -> None:
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)
        command = ["cosim", "simple_cache.toml", "--seeds", "1", *settings(entries=16, ways=1)]
        self.printed(*command)
        with (self.folder / "simple_cache.toml").open("a") as binding:
            binding.write("[parameters]\nFORGET_DIRTY = 1\n")
        self.assertIn("the latest value of line", self.printed(*command, status=1))


if __name__ == "__main__":
    unittest.main()
