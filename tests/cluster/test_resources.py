import pytest

from dail_cluster.resources import Share


@pytest.mark.parametrize(
    ("share", "node", "workers"),
    [
        (Share(threads=2, gpus=0), {"CPU": 7}, 3),
        (Share(threads=1, gpus=1), {"CPU": 16, "GPU": 4}, 4),
        (Share(threads=1, gpus=0.4), {"CPU": 16, "GPU": 2}, 4),
        (Share(threads=1, gpus=0.1), {"CPU": 16, "GPU": 1}, 10),
        (Share(threads=4, gpus=0.25), {"CPU": 8, "GPU": 2}, 2),
        (Share(threads=1, gpus=1), {"CPU": 16}, 0),
    ],
)
def test_the_workers_that_fit_on_a_node(share, node, workers):
    assert share.fitting_on(node) == workers


@pytest.mark.parametrize(
    ("share", "home", "workers"),
    [
        (Share(threads=1, gpus=0.25), {"memory": 16e9}, 32),
        (Share(threads=1, gpus=0), {"CPU": 16, "memory": 8e9}, 8),
        (Share(threads=1, gpus=0), {"CPU": 16, "memory": 1e8}, 1),
        (Share(threads=1, gpus=0, max_workers=12), {"CPU": 16, "memory": 8e9}, 12),
    ],
)
def test_a_large_cluster_gets_no_more_workers_than_the_drivers_node_has_memory_for(share, home, workers):
    assert share.served_by(home) == workers
