"""Real `dail` processes to watch and disturb, and a network that has only loopback to put them in."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import dail

PATIENCE = 600
HOSTS = {"one": "192.0.2.1", "two": "192.0.2.2"}
TROUBLE = Path(__file__).with_name("trouble.py")


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def _hear_ctrl_c():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Family:
    """A process in a session of its own, by which all that it starts can be told from any other process."""

    def __init__(self, words, folder, env=os.environ):
        # Each of Ray's processes would otherwise compile its copy of dail anew.
        env = {name: value for name, value in env.items() if name != "PYTHONDONTWRITEBYTECODE"}
        self.output, self.errors = (folder / f"{time.time_ns()}.{name}" for name in ("out", "err"))
        with self.output.open("w") as output, self.errors.open("w") as errors:
            self.first = subprocess.Popen(
                list(map(str, words)),
                stdout=output,
                stderr=errors,
                cwd=folder,
                start_new_session=True,
                env=env,
                preexec_fn=_hear_ctrl_c,
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def members(self, title=""):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                state, _, _, session = (entry / "stat").read_text().rpartition(")")[2].split()[:4]
                if int(session) == self.first.pid and state != "Z" and title in (entry / "cmdline").read_text():
                    found.append(int(entry.name))
        return found

    def kill(self):
        while members := self.members():
            for member in members:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(member, signal.SIGKILL)
        self.first.wait()

    def until(self, condition):
        def holds():
            assert self.first.poll() is None, f"ended early:\n{self.errors.read_text()}"
            return condition()

        return wait_for(holds)

    def result(self, status=0):
        assert self.first.wait(PATIENCE) == status, self.errors.read_text()
        return json.loads(self.output.read_text())


@contextlib.contextmanager
def namespaces(folder, inside=()):
    """Yields a process with a network, mounts and a host name of its own, and the words that run a command there."""
    # Only root's namespaces can change user, which Slurm does.
    as_root = [] if os.geteuid() == 0 or inside else ["--map-root-user"]
    unshare = [*map(str, inside), "unshare", *as_root, "--net", "--mount", "--uts"]
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))) or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this system gives no network namespace")
    with Family([*unshare, "sh", "-c", "ip link set lo up && echo up && exec sleep 1d"], folder) as holder:
        holder.until(holder.output.read_text)
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        pid = holder.first.pid
        yield pid, ["nsenter", "--target", pid, *as_user, "--net", "--mount", "--uts", f"--wdns={folder}"]


@contextlib.contextmanager
def loopback_only(folder):
    """Yields the words that run a command inside a new network namespace."""
    with namespaces(folder) as (_, inside):
        yield inside


@contextlib.contextmanager
def two_hosts(folder):
    """Yields the words for each of HOSTS. They reach only each other, and know their own names as Debian has it."""
    with namespaces(folder) as (_, first), namespaces(folder, first) as (pid, second):
        run_in(first, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", pid)
        for inside, (name, address) in zip((first, second), HOSTS.items(), strict=True):
            lines = [f"{'127.0.1.1' if other == name else ip} {other}\n" for other, ip in HOSTS.items()]
            (hosts := folder / f"hosts-of-{name}").write_text("127.0.0.1 localhost\n" + "".join(lines))
            run_in(inside, "mount", "--bind", hosts, "/etc/hosts")
            run_in(inside, "hostname", name)
            run_in(inside, "ip", "address", "add", f"{address}/24", "dev", "wire")
            run_in(inside, "ip", "link", "set", "wire", "up")
        yield [first, second]


def run_in(inside, *words, **options):
    return subprocess.run(list(map(str, [*inside, *words])), check=True, stdout=subprocess.PIPE, text=True, **options)


def megabytes_of(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def sweep_words(*words):
    return [sys.executable, "-m", "dail", "sweep", *words, "--device", "cpu", "--threads", 1, "--json"]


def stages_in(store):
    return len(list((store / "stages").glob("*/*.json")))


def outcomes(store):
    """Each finished run's final weights, by their digests, and its accuracy."""
    runs = dail.load(store).runs.to_pylist()
    return {run["run_id"]: (run["state"], run["average_accuracy"]) for run in runs if run["status"] == "finished"}


def alone(settings, store):
    """The same for `dail run` on each of some settings."""
    for one in settings:
        dail.run("digits", one, store=store, device="cpu", threads=1, quiet=True)
    return outcomes(store)
