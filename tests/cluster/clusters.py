"""Ray clusters of separate processes, in networks that have no way out."""

import contextlib
import os
import secrets
import shlex
import signal
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

from tests.cluster.processes import HOSTS, TROUBLE, Family, loopback_only, run_in, sweep_words, two_hosts, wait_for
from tests.support import SHORT, as_flags

ETAS = [0.1, 0.2, 0.3, 0.4, 0.5]
PROGRAMS = Path(sys.executable).parent


class Network(contextlib.ExitStack):
    """One host or two, and an environment in which neither Ray nor a cloud's client looks for an outside address."""

    def __init__(self, folder, hosts=1):
        super().__init__()
        self.folder = folder
        with contextlib.ExitStack() as stack:
            self.ips = list(HOSTS.values()) if hosts == 2 else ["127.0.0.1"]
            enter = stack.enter_context
            self.hosts = enter(two_hosts(folder)) if hosts == 2 else [enter(loopback_only(folder))]
            home = enter(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
            self.push(stack.pop_all())
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.environment = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
            "RAY_worker_niceness": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            # A lost node is noticed in a second, not in fifteen. A slow one still has ten seconds to answer.
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_health_check_period_ms": "200",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DAIL_CACHE": str(folder / "cache"),
            "TROUBLE_GATE": str(folder / "gate"),
        }

    def start(self, *words, host=0, **variables):
        return self.enter_context(Family([*self.hosts[host], *words], self.folder, env=self.environment | variables))

    def dail(self, *words, **variables):
        return self.start(sys.executable, "-m", "dail", *words, "--json", **variables)

    def sweep(self, store, settings, *words, **variables):
        (self.folder / "grid.toml").write_text(f"[grid]\nmixture.eta = {ETAS}\n")
        words = sweep_words("grid.toml", "--address", self.address, "--store", store, *as_flags(settings)) + list(words)
        return self.start(*words, **variables)

    def serve_aws(self, **variables):
        """Starts a mock of AWS, and returns its address."""
        server = self.start(PROGRAMS / "moto_server", "--host", "127.0.0.1", "--port", 5000, **variables)
        server.until(lambda: "Running on" in server.errors.read_text())
        return "127.0.0.1:5000"

    def bucket(self, secret):
        """The URI of a store in a new bucket."""
        server = self.serve_aws()
        create = f"from urllib.request import *; urlopen(Request('http://{server}/bucket', method='PUT'))"
        run_in(self.hosts[0], sys.executable, "-c", create, env={})
        return f"s3://key:{secret}@bucket/results?endpoint_override={server}&scheme=http&region=us-east-1"


class Cluster(Network):
    """Started by hand. Its head has no CPU to give, so all training is on other nodes."""

    address = None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.push(self)
            self.address = self.add_node(cpus=0).output.read_text().strip()
            stack.pop_all()
        return self

    def add_node(self, cpus=1, gpus=0, hidden=(), host=0, **variables):
        """The node sees each `hidden` folder as empty."""
        words = [sys.executable, Path(__file__).with_name("node.py"), self.ips[host], cpus, gpus]
        script = [
            *(shlex.join(["mount", "-t", "tmpfs", "none", str(it)]) for it in hidden),
            shlex.join(map(str, [*words, *filter(None, [self.address])])),
        ]
        node = self.start("unshare", "-m", "sh", "-c", " && ".join(script), host=host, **variables)
        node.until(node.output.read_text)
        return node


class Autoscaled(Network):
    """Ray's real autoscaler, whose nodes are processes here. It starts with a head that has no CPU."""

    address = "127.0.0.1:6379"
    HEAD = "f" * 51 + "00000"
    PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    """By its class, because Ray's wheel lacks the file of defaults that its short name needs."""

    def launch(self, **kinds):
        """Each kind of node is given as its resources and the most that may run."""
        self.node_types = {"ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}} | {
            name: {"resources": resources | {"object_store_memory": 10**8}, "node_config": {}, "max_workers": most}
            for name, (resources, most) in kinds.items()
        }
        self.end_idle_nodes_after(minutes=60)
        self.head = self.start(
            *(PROGRAMS / "ray", "start", "--head", "--block", "--num-cpus=0", "--include-dashboard=false"),
            *(f"--object-store-memory={10**8}", f"--memory={8 * 10**9}", f"--autoscaling-config={self.config}"),
            PYTHONUNBUFFERED="1",
            RAY_FAKE_CLUSTER="1",
            RAY_enable_autoscaler_v2="1",
            RAY_CLOUD_INSTANCE_ID=self.HEAD,
            RAY_OVERRIDE_NODE_ID_FOR_TESTING=self.HEAD,
        )
        self.head.until(lambda: "Ray runtime started" in self.head.output.read_text())

    def end_idle_nodes_after(self, minutes):
        """The autoscaler reads its file again in every round."""
        flags = "use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple"
        config = {
            "cluster_name": "test",
            "provider": {"type": "external", "module": self.PROVIDER} | dict.fromkeys(flags, True),
            "available_node_types": self.node_types,
            "head_node_type": "ray.head.default",
            "max_workers": sum(kind["max_workers"] for kind in self.node_types.values()),
            "idle_timeout_minutes": minutes,
            "upscaling_speed": 1,
        }
        commands = "initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"
        config |= {f"{name}_commands": [] for name in commands} | {"file_mounts": {}, "cluster_synced_files": []}
        (draft := self.folder / "draft.yaml").write_text(yaml.safe_dump(config))
        self.config = draft.replace(self.folder / "autoscaler.yaml")

    def nodes(self):
        """The main process of each node but the head."""
        return sorted(set(self.head.members("raylet/raylet\0")) - set(self.head.members(f"--node_id={self.HEAD}")))

    def lose_node_of(self, worker):
        node = psutil.Process(worker).parent()
        assert node.pid in self.nodes()
        for process in [node, *node.children(recursive=True)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)

    def expect_every_node_back(self):
        self.end_idle_nodes_after(minutes=0.01)
        # Shorter than the three minutes for which a request of Ray Train's own would keep them.
        wait_for(lambda: not self.nodes(), seconds=120)


class Gate:
    """While it is entered, runs with its settings wait in their second session."""

    def __init__(self, folder):
        self.folder = folder / "gate"
        self.method = {"method.file": TROUBLE, "method.name": "Trouble", "method.options.kind": "wait"}
        self.settings = SHORT | self.method

    def __enter__(self):
        self.folder.mkdir()
        return self

    def __exit__(self, *error):
        self.folder.rename(self.folder.with_name("open gate"))

    def waiting(self):
        """The workers that have come to it."""
        return sorted(int(mark.name) for mark in self.folder.iterdir())


def pretended_gpu():
    """The environment of a node whose GPU is only a number to Ray. Stages are computed on its CPU."""
    return {"PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("pretend")), *sys.path])}
