"""Two gloo workers in one session, without Ray."""

import torch
from torch import distributed as dist

from dail_core.config import PRESETS, resolve
from dail_core.heads.mixture import MixtureHead
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.training.compute import compute_stage
from tests.support import TINY

SETTINGS = TINY | {"train.workers": 2, "mixture.assign_in_step": True}


def fit_first_session(rank, folder):
    dist.init_process_group("gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=2)
    end_fit = MixtureHead.end_fit

    def keep_and_end(head):
        torch.save((head.tally, head.means.detach()), folder / f"{rank}.pt")
        end_fit(head)

    MixtureHead.end_fit = keep_and_end
    run = plan_run(resolve(PRESETS["digits"], SETTINGS), Backend.detect("cpu"))
    compute_stage(run.stage("fit", 1, None), Files(folder / "store"), threads=1)


def test_both_workers_count_all_images_and_end_with_the_same_means(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    Files(tmp_path / "store", create=True)
    run = plan_run(resolve(PRESETS["digits"], SETTINGS), Backend.detect("cpu"))
    torch.multiprocessing.spawn(fit_first_session, (tmp_path,), nprocs=2)

    (tally, means), (other_tally, other_means) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert tally.sum() == len(run.stream.sessions[0].train)
    assert torch.equal(tally, other_tally)
    assert torch.equal(means, other_means)
