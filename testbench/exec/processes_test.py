"""Time, threads, processes and sockets under `rnicsim exec`, and how a run ends."""

import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from exec_rig import GUEST, PROGRAM, ExecTest, command, python

TIMED = """
import contextlib, time
@contextlib.contextmanager
def timed(name):
    start = time.monotonic_ns()
    yield
    print(name, (time.monotonic_ns() - start) / 1000)
"""
SAYS_PID = "import os; print(os.readlink('/proc/self'), flush=True)\n"


def is_alive(pid: str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Time(ExecTest):
    def test_waits_take_simulated_time(self) -> None:
        run = self.exec(python(TIMED + """
import ctypes, os, select, signal, socket, struct
quiet, _ = os.pipe()
with timed("sleep"): time.sleep(3600)
with timed("select"): select.select([quiet], [], [], 0.002)
for kind, limit in [(select.poll, 3), (select.epoll, 0.003)]:
    waiter = kind()
    waiter.register(quiet, select.POLLIN)
    with timed(kind.__name__): assert not waiter.poll(limit)
one, other = socket.socketpair()
one.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 20000))
with timed("receive"), contextlib.suppress(BlockingIOError): one.recv(1)
signal.signal(signal.SIGALRM, lambda *_: None)
with timed("alarm"): signal.alarm(2); signal.pause()
with timed("interval"):
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.002)
    for _ in range(3): signal.pause()
signal.alarm(0)
libc = ctypes.CDLL(None)
millisecond = struct.pack("4l", 0, 10**6, 0, 10**6)
with timed("posix"):
    timer = ctypes.c_void_p()
    libc.timer_create(time.CLOCK_MONOTONIC, None, ctypes.byref(timer))
    libc.timer_settime(timer, 0, millisecond, None)
    signal.pause()
    libc.timer_delete(timer)
with timed("timerfd"):
    fd = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
    libc.timerfd_settime(fd, 0, millisecond, None)
    time.sleep(0.0035)
    assert [struct.unpack("q", os.read(fd, 8))[0] for _ in range(2)] == [3, 1]
with timed("timers-in-a-loop"):
    for _ in range(3000): time.sleep(0.001)
"""))
        figures = run.figures()
        self.assertAlmostEqual(figures.pop("timers-in-a-loop"), 3e6, delta=100)
        self.assert_figures(figures, {
            "sleep": 3600e6, "select": 2000, "poll": 3000, "epoll": 3000, "receive": 20000,
            "alarm": 2e6, "interval": 5000, "posix": 1000, "timerfd": 4000}, delta=1)

    def test_programs_overlap(self) -> None:
        program = python("import time; print('start', time.monotonic() * 1000); time.sleep(5)")
        run = self.exec(program, program)
        self.assert_figures(run.figures(1), {"start": run.figures(0)["start"] + 0.2}, delta=0.01)

    def test_alarm_scale(self) -> None:
        run = self.exec(python(TIMED + """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
with timed("alarm"): signal.alarm(2); signal.pause()
"""), flags=["--alarm-scale", "1000"])
        self.assert_figures(run.figures(), {"alarm": 2000}, delta=1)

    def test_cycle_counter_runs_at_the_rate_in_cpuinfo(self) -> None:
        run = self.exec([GUEST, "cycles"], ["grep", "MHz", "/proc/cpuinfo"])
        self.assertEqual(run.lines(1), ["cpu MHz\t\t: 10000.000"])
        self.assertEqual(run.figures()["kilocycles"], 10_000)
        self.assertAlmostEqual(run.figures()["busy"], 100_000, delta=200)

    def test_spins(self) -> None:
        figures = self.exec([GUEST, "spin"]).figures()
        self.assert_figures(figures, {"spin": 3000, "yield": 3000, "alarm": 5000, "work": 0}, 1)

    def test_a_spin_that_counts_says_that_it_cannot_be_reproduced(self) -> None:
        run = self.exec([GUEST, "counting-spin"], reproducible=False)
        self.assertIn("cannot be reproduced: exec_guest on host0 ran freely", run.text)
        self.assertGreaterEqual(run.figures()["spin"], 3000)

    def test_ids_and_random_numbers_follow_from_the_seed(self) -> None:
        program = python("import os, time; print(os.getpid(), time.time(), id(os), hash('a'),"
                         "os.urandom(8), open('/dev/urandom', 'rb').read(8))")
        first, again, other = (self.exec(program, flags=["--seed", s]).lines() for s in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)


class Tasks(ExecTest):
    def test_threads(self) -> None:
        run = self.exec(python(TIMED + """
import threading
order, lock, met = [], threading.Lock(), threading.Barrier(3)
def work(name, pause):
    met.wait()
    for _ in range(2):
        time.sleep(pause)
        with lock: order.append(name)
threads = [threading.Thread(target=work, args=a) for a in zip("abc", [0.005, 0.002, 0.003])]
with timed("join"):
    for thread in threads: thread.start()
    for thread in threads: thread.join()
assert order == list("bcbaca"), order
with timed("timeout"): assert not threading.Event().wait(0.004)
"""), [GUEST, "cancel"])
        self.assert_figures(run.figures(), {"join": 10000, "timeout": 4000}, delta=2)
        self.assert_figures(run.figures(1), {"cancel": 2000}, delta=1)

    def test_fork_and_exec(self) -> None:
        run = self.exec(python(TIMED + """
import multiprocessing as mp, os, signal, subprocess
with timed("pipeline"):
    text = subprocess.check_output("sleep 2; head -c 300000 /dev/zero | wc -c", shell=True,
                                   env={"PATH": os.environ["PATH"]})
assert text == b"300000\\n", text
with timed("system"): assert os.system("sleep 1; exit 3") == 3 << 8
queue, go = mp.Queue(), mp.Semaphore(0)
def child():
    go.acquire()
    time.sleep(0.5)
    queue.put(os.getpid())
    time.sleep(100)
for number in [signal.SIGTERM, signal.SIGKILL]:
    with timed(number.name):
        process = mp.Process(target=child)
        process.start()
        go.release()
        assert queue.get() == process.pid
        time.sleep(0.5)
        os.kill(process.pid, number)
        process.join()
    assert process.exitcode == -number
"""))
        self.assert_figures(run.figures(), {"pipeline": 2e6, "system": 1e6, "SIGTERM": 1e6,
                                            "SIGKILL": 1e6}, delta=5)


class Sockets(ExecTest):
    SERVER = python("""
import socket, zlib
listener = socket.create_server(("", 18515))
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.bind(("", 53))
for _ in range(3):
    peer, address = listener.accept()
    print(address[0], zlib.crc32(peer.recv(1024000, socket.MSG_WAITALL)))
    datagrams.sendto(*datagrams.recvfrom(10))
    peer.close()
""")

    @staticmethod
    def client(server: str) -> list[str]:
        return python(f"""
import errno, socket, zlib
data = bytes(range(256)) * 4000
peer = socket.create_connection(("{server}", 18515))
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
assert peer.send(data) == len(data) and peer.getpeername() == ("192.0.2.1", 18515)
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.sendto(b"hello", ("{server}", 53))
assert datagrams.recvfrom(10) == (b"hello", ("192.0.2.1", 53))
assert peer.recv(1) == b"" and peer.send(b"lost") == 4
try: assert not peer.send(b"refused")
except BrokenPipeError: pass
assert socket.socket().connect_ex(("{server}", 1)) == errno.ECONNREFUSED
print(socket.gethostbyname(socket.gethostname()), zlib.crc32(data))
""")

    def test_clients_reach_a_server_by_any_of_its_names(self) -> None:
        run = self.exec(self.SERVER, *map(self.client, ["127.0.0.1", "192.0.2.1", "host0"]))
        self.assertEqual([line.split()[0] for line in run.lines()],
                         ["192.0.2.2", "192.0.2.3", "192.0.2.4"])
        self.assertEqual(run.lines(), run.lines(1) + run.lines(2) + run.lines(3))

    def test_ports_belong_to_the_run(self) -> None:
        holder = python("import socket, time; s = socket.create_server(('', 18515))\n"
                        "print('open')\nwhile True: time.sleep(1e-6)")
        with subprocess.Popen(command(holder), stdout=subprocess.PIPE, text=True) as other:
            try:
                self.assertIn("[host0] open\n", other.stdout or [])
                self.exec(python("""
import errno, socket
assert socket.socket().connect_ex(("127.0.0.1", 18515)) == errno.ECONNREFUSED
socket.create_server(("", 18515))
"""))
            finally:
                other.kill()


class Endings(ExecTest):
    def test_output_is_labelled(self) -> None:
        done = self.call(command(["sh", "-c", "echo one; echo two >&2; printf three"],
                                 ["echo", "--json"], flags=["--hosts", "2,0"]))
        self.assertIn("[host2] one\n[host2] three\n[host0] --json\n", done.stdout)
        self.assertEqual(done.stderr, "[host2] two\n")

    def test_the_simulator_may_lie_in_any_folder(self) -> None:
        home, built = self.folder / "a b:c", Path(PROGRAM).parent
        shutil.copytree(built / "rnicsim-sysfs", home / "rnicsim-sysfs")
        for name in ["rnicsim", "librnicsim-preload.so"]:
            shutil.copy(built / name, home)
        out = self.call([str(home / "rnicsim"), "exec", "--", "sh", "-c",
                         "ibv_devices; ls /sys/class/infiniband"]).stdout
        self.assertEqual(out.count("rnic0"), 2, out)

    def test_faults_in_a_nic_are_left_out(self) -> None:
        run = self.exec(["true"], flags=["--scenario", "faults"])
        self.assertIn("fault 'link flap' is left out", run.text)

    def test_a_static_program_behind_a_shell_is_noticed(self) -> None:
        run = self.exec(["sh", "-c", "/sbin/ldconfig -V; true"], reproducible=False)
        self.assertIn("sh on host0 started a program that did not load the library", run.text)
        self.exec(["bash", "-c", "shopt -s execfail; exec /dev/null; kill -9 $$"], status=137)

    def test_a_stopped_program_ends_the_run(self) -> None:
        run = self.exec(["sh", "-c", "kill -STOP $$"], status=1)
        self.assertIn("sh on host0 waits in real time", run.json["error"])

    def test_bad_usage(self) -> None:
        for programs, flags, cause in [
                ([["true"], ["no-such-program"]], [], "'no-such-program': no such program"),
                ([["./"]], [], "not an executable file"),
                ([], [], "a program is needed"),
                ([["true"], []], [], "a program is needed"),
                ([["true"]], ["--hosts", "0,1"], "one host for each program"),
                ([["true"]] * 2, ["--hosts", "1,1"], "twice"),
                ([["true"]] * 3, ["--scenario", "demo"], "the fabric has 2 hosts")]:
            self.assertIn(cause, self.call(command(*programs, flags=flags), 2).stderr)

    def test_a_failure_ends_the_run_with_its_status(self) -> None:
        bystander = python("import os, time\nif os.fork() == 0: os.setsid()\n" + SAYS_PID +
                           "time.sleep(1000)")
        for action, status, ending in [
                ("raise SystemExit(7)", 7, (7, None)),
                ("import os; os.abort()", 134, (None, 6)),
                ("import ctypes; ctypes.string_at(8)", 139, (None, 11))]:
            run = self.exec(bystander, python(action), flags=["--pcap", "a.pcap"], status=status)
            self.assertEqual([(p["status"], p["signal"]) for p in run.json["programs"]],
                             [(None, None), ending])
            self.assertEqual([Path("/proc", pid).exists() for pid in run.lines()], [False] * 2)
            self.assertEqual([path.name for path in self.folder.iterdir()], ["a.pcap"])

    def test_signals_leave_nothing_behind(self) -> None:
        busy = python("import os; os.fork()\n" + SAYS_PID +
                      "import time; time.sleep(1)\nfor _ in range(10**12): pass")
        for number, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130)]:
            with subprocess.Popen(command(busy, flags=["--pcap", "a.pcap"]), cwd=self.folder,
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                  text=True) as process:
                labelled = (line.split()[1] for line in process.stdout or [] if line[0] == "[")
                pids = [next(labelled), next(labelled)]
                process.send_signal(number)
                self.assertEqual(process.wait(self.timeout_s), status)
            # After SIGKILL they have to notice for themselves.
            limit = time.monotonic() + (self.timeout_s if number == signal.SIGKILL else 0)
            while any(map(is_alive, pids)) and time.monotonic() < limit:
                time.sleep(0.1)
            self.assertFalse(any(map(is_alive, pids)))
        self.assertTrue((self.folder / "a.partial.pcap").exists())

    def test_a_waiting_program_that_is_killed_from_outside_ends_the_run(self) -> None:
        waits = python(SAYS_PID + "os.read(os.pipe()[0], 1)")
        busy = python("import time\nprint('busy', flush=True)\nwhile True: time.sleep(1e-6)")
        with subprocess.Popen(command(waits, busy), stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as process:
            try:
                labelled = (line.split()[1] for line in process.stdout or [] if line[0] == "[")
                pid, _ = next(labelled), next(labelled)
                os.kill(int(pid), signal.SIGKILL)
                self.assertEqual(process.wait(self.timeout_s), 137)
            finally:
                process.kill()

    def test_waiting_for_ever_is_reported(self) -> None:
        waits = python("import os; os.read(os.pipe()[0], 1)")
        run = self.exec(waits, ["true"], status=1)
        self.assertRegex(run.json["error"], r"^deadlock: .*\n.* on host0 waits for a descriptor")
        run = self.exec(waits, [GUEST, "poll-for-ever"], status=1)
        self.assertIn("exec_guest on host1 waits for something that it polls", run.json["error"])


if __name__ == "__main__":
    unittest.main()
