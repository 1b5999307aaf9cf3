"""Without a GPU, the CUDA tests run on the stand-in, which needs a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available() or not torch.version.cuda, reason="needs torch's CUDA build and no GPU")
def test_the_cuda_tests_pass():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "tests.gpu.stand_in",
        Path(__file__).with_name("test_cuda.py"),
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
    assert "skipped" not in done.stdout.splitlines()[-1]
