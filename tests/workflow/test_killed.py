import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.workflow

TARGET = "results/smoke/data/mimic/splits.parquet"


def test_repeating_the_command_resumes_after_kill_9(repository, tmp_path):
    command = [sys.executable, "-m", "snakemake", TARGET, "--cores", "1", "--rerun-incomplete"]
    command += ["--snakefile", repository / "Snakefile"]
    command += ["--configfile", repository / "config/smoke.yaml"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as first:
        while not (tmp_path / "results/smoke/logs").exists():
            assert first.poll() is None
            time.sleep(0.01)
        os.killpg(first.pid, signal.SIGSTOP)
        rival = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        os.killpg(first.pid, signal.SIGKILL)
    assert rival.returncode and "cannot be locked" in rival.stdout + rival.stderr
    assert any(tmp_path.glob(".snakemake/locks/*.lock"))
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / TARGET).is_file()
