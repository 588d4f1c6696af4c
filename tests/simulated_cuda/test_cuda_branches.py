"""Runs `on_the_device.py` in a process that has a simulated GPU, and no hub."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

HERE = Path(__file__).parent


@pytest.mark.skipif(
    not (shutil.which("g++") and torch.version.cuda), reason="needs g++ and CUDA's torch"
)
def test_the_cuda_branches_pass_on_a_simulated_gpu(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "USE_HUB_KERNELS"}
    environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, HERE / "machine.py", "pytest", HERE / "on_the_device.py"]
    command += ["--basetemp", tmp_path / "runs", "-p", "no:cacheprovider"]
    subprocess.run(command, env=environment, check=True)
