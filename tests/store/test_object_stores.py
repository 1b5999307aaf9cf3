"""Cloud clients look for credentials at outside addresses, so their tests run where there is no route out."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dail_core.store.address import Address
from tests.cluster.processes import loopback_only


@pytest.mark.parametrize("marks", ["not stress", pytest.param("stress", marks=pytest.mark.stress)])
def test_object_stores(tmp_path, marks):
    tests = [sys.executable, "-m", "pytest", "-m", marks, Path(__file__).with_name("behind_loopback.py")]
    with loopback_only(tmp_path) as inside:
        words = list(map(str, [*inside, *tests, "--basetemp", tmp_path / "inside"]))
        ended = subprocess.run(words, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@given(st.text("/:@?#&= %\n1a", max_size=4), st.text("/:@?#&= %\n1a", max_size=4))
def test_an_address_shows_no_secret_however_it_is_written(before, after):
    secret = f"{before}SECRET{after}"
    for uri in f"s3://KEY:{secret}@bucket/results", f"abfs://box@host/results?sig={secret}", "s3://KEY:SECRET":
        address = Address.of(uri)
        assert "SECRET" not in f"{address} {address!r} {Path(address)}"


def test_an_address_shows_the_place():
    assert Address.of("s3://KEY:SECRET@bucket/results?region=x") == "s3://bucket/results"
    assert Address.of("s3://bucket/me@lab?endpoint_override=host:9000") == "s3://bucket/me@lab"
