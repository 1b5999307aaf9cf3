"""The files in cluster/deploy, as far as one machine can run them."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml

from tests.cluster.clusters import PROGRAMS, Gate, Network
from tests.cluster.processes import HOSTS, run_in, wait_for
from tests.support import TINY, as_flags

DEPLOY = Path(__file__).parents[2] / "cluster" / "deploy"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=one({one})
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MailProg=/bin/true
KillWait=10
GresTypes=gpu
NodeName=one,two CPUs=1 RealMemory=8192 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""


def test_the_launcher_file_fits_rays_schema_and_asks_for_a_token():
    config = yaml.safe_load((DEPLOY / "ray-cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text()))
    assert config["auth_mode"] == "token"


def test_the_kuberay_job_names_our_ray_and_asks_for_a_token():
    cluster = yaml.safe_load((DEPLOY / "kuberay-job.yaml").read_text())["spec"]["rayClusterSpec"]
    assert cluster["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]
    assert cluster["authOptions"] == {"mode": "token"}


def test_the_slurm_script_parses():
    assert subprocess.run(["bash", "-n", DEPLOY / "slurm.sh"]).returncode == 0


@pytest.mark.stress
def test_on_a_mock_of_aws_the_heads_role_launches_and_ends_a_spot_worker(tmp_path):
    with Network(tmp_path) as network:
        account = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_DEFAULT_REGION": "us-west-2"}
        script = Path(__file__).with_name("launch_on_aws.py")
        launch = network.start(
            sys.executable, script, DEPLOY, AWS_ENDPOINT_URL=f"http://{network.serve_aws()}", **account
        )
        assert launch.first.wait(600) == 0, launch.errors.read_text()
    assert json.loads((tmp_path / "outcome.json").read_text()) == {
        "launched": [["g5.xlarge", "spot", "dail-worker"]],
        "left": 1,
        "may_pass_role": True,
        "is_confined": True,
    }


class Slurm(Network):
    """Two nodes with one CPU each. Their GPUs are only files."""

    def boot(self):
        # `ray start` joins no head while it is held to loopback. Left alone, it looks up its route to a public
        # address, which is therefore made each host's own.
        self.environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        for host in self.hosts:
            run_in(host, "ip", "address", "add", "8.8.8.8/32", "dev", "lo")
        (folder := Path(self.environment["HOME"], "slurm")).mkdir()
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, **HOSTS))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null,/dev/zero,/dev/random,/dev/urandom\n")
        (folder / "key").write_bytes(secrets.token_bytes(64))
        (folder / "key").chmod(0o600)
        self.environment |= {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        self.start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files).until(
            (folder / "munge").exists
        )
        self.start("slurmctld", "-D")
        daemons = [self.start("slurmd", "-D", host=host) for host in (0, 1)]
        daemons[1].until(lambda: self.ask("sinfo", "--noheader", "--format=%t %D") == "idle 2")
        # A job's processes leave the daemon's session, so only Slurm can end them.
        self.callback(self.await_end)
        self.callback(self.ask, "scancel", "--partition=all")

    def ask(self, *words):
        return run_in(self.hosts[0], *words, env=self.environment).stdout.strip()

    def submit(self, *words):
        return self.ask("sbatch", "--parsable", "--cpus-per-task=1", "--output=job-%j", DEPLOY / "slurm.sh", *words)

    def await_end(self):
        wait_for(lambda: not self.ask("squeue", "--noheader"))


@pytest.mark.stress
def test_a_slurm_job_trains_on_both_its_nodes_is_warned_in_time_and_is_resumed_by_the_next(tmp_path):
    if os.geteuid() or not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("this needs root, and Debian's munge, slurmctld, slurmd and slurm-client")
    (tmp_path / "grid.toml").write_text("[grid]\nmixture.eta = [0.1, 0.2]\n")

    def log_of(job):
        return (tmp_path / f"job-{job}").read_text()

    with Slurm(tmp_path, hosts=2) as slurm:
        slurm.boot()
        with Gate(tmp_path) as gate:
            # Each node has room for one worker, so a run needs both.
            settings = as_flags(TINY | gate.method | {"train.workers": 2})
            words = "grid.toml", "--store", "store", "--device", "cpu", "--json", *settings
            first = slurm.submit(*words)
            wait_for(lambda: len(gate.waiting()) == 2 or not slurm.ask("squeue", "--noheader"))
            assert len(gate.waiting()) == 2, log_of(first)
            slurm.ask("scancel", "--batch", "--signal=TERM", first)
            slurm.await_end()
        assert "ExitCode=130:0" in slurm.ask("scontrol", "show", "job", first)

        second = slurm.submit(*words)
        slurm.await_end()
        assert "JobState=COMPLETED" in slurm.ask("scontrol", "show", "job", second), log_of(second)
        [result] = (json.loads(line) for line in log_of(second).splitlines() if line.startswith('{"sweep_id"'))
        assert [run["status"] for run in result["runs"]] == ["finished"] * 2
