"""docs/verbs.md, held against the product. Usage: verbs_test.py RNICSIM [unittest flags]"""

import json
import re
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from program_rig import PROGRAM, TIMEOUT_S, ProgramTest  # noqa: E402

PAGE = (HERE.parents[1] / "docs" / "verbs.md").read_text()
HEADERS = ["infiniband/verbs.h", "rdma/rdma_cma.h", "rdma/rdma_verbs.h"]
# What a program prints once it has done its work, or has found that it cannot.
PROOFS = {
    "ibv_devices": r"rnic0\s+000000fffe000001",
    "ibv_devinfo": r"(?s)PORT_ACTIVE.*GID\[  0\]:\s+::ffff:192\.0\.2\.1, RoCE v2",
    "ibv_xsrq": r"Couldn't Open the XRC Domain",
    "ibv_": r"20 iters in",
    "ib_": r"\s(2|8|65536)\s+20\s+\d+\.\d+",
    "qperf": r"(?s)rc_lat:.*latency.*ud_lat:.*latency",
    "rping": r"ping data: rdma-ping-2: CDEFG",
    "ucmatose": r"(?s)(data transfers complete.*){2}",
    "udaddy": r"(?s)(data transfers complete.*){2}",
    "mckey": r"(?s)(data transfers complete.*){2}",
    "rdma_server": r"rdma_client: end 0",
    "fi_pingpong": r"(?s)(\s1m\s+5\s+=5\s.*){2}",
    "rstream": r"rsocket failed: Operation not supported",
}


def rows(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^\| (`.*`) \| (.*) \|$", section, re.M)


def listed(*states):
    return {name for names, state in rows("Functions") if state in states
            for name in re.findall(r"`(\w+)`", names)}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def exports(library):
    """Without private ones, and those that only old binaries can link with."""
    lines = [line.split() for line in output_of("objdump", "-T", library).splitlines()]
    return {line[-1].lstrip("_") for line in lines if "DF" in line and ".text" in line
            and "PRIVATE" not in line[-2] and not line[-2].startswith("(")}


def real_exports():
    libraries = output_of("ldd", beside_program("tests/every_verb"))
    paths = re.findall(r"lib(?:ibverbs|rdmacm)\.so\.1 => (\S+)", libraries)
    assert len(paths) == 2, libraries
    return exports(paths[0]) | exports(paths[1])


def inline_functions():
    text = "".join(Path("/usr/include", header).read_text() for header in HEADERS)
    return set(re.findall(r"static inline[^(;{]*?\b((?:ibv|rdma)_\w+)\s*\(", text))


def beside_program(name):
    return str(Path(PROGRAM).parent / name)


class Functions(ProgramTest):
    def test_the_page_lists_each_public_function_once(self):
        names = [name for names, _ in rows("Functions") for name in re.findall(r"`(\w+)`", names)]
        self.assertCountEqual(names, real_exports() | inline_functions())
        self.assertEqual(set(names), listed("works", "refused", "unreachable", "as it is"))

    def test_no_call_on_a_device_reaches_the_real_libraries(self):
        ours = exports(beside_program("librnicsim-preload.so"))
        self.assertEqual(real_exports() - ours, listed("as it is") - inline_functions())

    def test_each_function_does_what_the_page_says(self):
        # The second program only brings a host on which the device is never opened.
        out = self.rnicsim("exec", "--", beside_program("tests/every_verb"), "--", "true").stdout
        self.assertIn("all held", out)
        for state in ["works", "refused"]:
            self.assertEqual(set(re.findall(rf"\b{state} (\w+)$", out, re.M)), listed(state))


class Programs(ProgramTest):
    def exec(self, command, *flags, status=0):
        done = self.rnicsim("exec", *flags, "--", *shlex.split(command), status=status)
        return done.stdout + done.stderr

    def test_each_program_does_what_the_page_says(self):
        self.assertGreater(len(rows("Programs")), 20)
        for quoted, state in rows("Programs"):
            command = quoted.strip("`")
            with self.subTest(command):
                done = subprocess.run([PROGRAM, "exec", *shlex.split(command)],
                                      stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                                      timeout=TIMEOUT_S, check=False)
                self.assertEqual(done.returncode == 0, state == "works", done.stdout)
                name = f" {command}".split(" -- ")[1]
                proof = next(text for start, text in PROOFS.items() if name.startswith(start))
                self.assertRegex(done.stdout, proof)
                self.assertNotRegex(done.stdout, "invalid data|mismatch|corrupt")

    def messages_on_the_wire(self, command):
        """The sender and the attribute of each management datagram, as tshark reads them."""
        self.exec(command, "--pcap", "cm.pcap")
        self.assertTrue(json.loads(self.rnicsim("check", "cm.pcap", "--json", "-").stdout)["ok"])
        return output_of("tshark", "-r", str(self.folder / "cm.pcap"), "-Y", "infiniband.mad",
                         "-T", "fields", "-e", "ip.src", "-e", "infiniband.mad.attributeid").split()

    def test_connections_are_made_over_the_wire(self):
        server, client = "192.0.2.1", "192.0.2.2"
        self.assertEqual(self.messages_on_the_wire("rdma_server -- rdma_client -s 127.0.0.1")[:6],
                         [client, "0x0010", server, "0x0013", client, "0x0014"])
        self.assertEqual(self.messages_on_the_wire(f"udaddy -- udaddy -s {server}"),
                         [client, "0x0017", server, "0x0018"])

    def test_rping_survives_a_link_that_loses_a_fifth(self):
        out = self.exec("rping -s -V -C 9 -- rping -c -V -v -C 9 -a 127.0.0.1",
                        "--set", "link.loss=0.2")
        self.assertIn("rdma-ping-8", out)

    def test_rping_over_ipv6_and_roce_v1(self):
        for roce in ["v2-ipv6", "v1"]:
            out = self.exec("rping -s -a :: -V -C 2 -- rping -c -V -v -C 2 -a 2001:db8::1",
                            "--set", f"nic.roce={roce}")
            self.assertIn("rdma-ping-1", out)

    def test_the_device_takes_its_speed_from_the_link_and_its_part_from_the_environment(self):
        out = self.exec("env RNICSIM_VENDOR_PART_ID=7 ibv_devinfo -v", "--profile", "cx6-200g")
        self.assertRegex(out, r"(?s)vendor_part_id:\s+7\n.*active_width:\s+4X.*50\.0 Gbps")


if __name__ == "__main__":
    unittest.main()
