import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The suite runs two files at a time; results on a CPU also depend on the thread count.
os.environ["OMP_NUM_THREADS"] = "1"
# No test may reach a real download host.
os.environ["DAIL_MIRROR"] = "http://127.0.0.1:9/"


@pytest.fixture(scope="session", autouse=True)
def image_cache(tmp_path_factory):
    """Keeps decoded images out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAIL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DAIL_TEST_DATA"):
        pytest.skip("DAIL_TEST_DATA does not name a folder of real images")
    return Path(os.environ["DAIL_TEST_DATA"]).resolve()
