import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

PRELOADING = Path(__file__).with_name("preloading")


@pytest.fixture(scope="session")
def preloaded():
    """Return a function that gives the environment in which jobs start with libraries loaded."""
    # A socket's path must be short, which pytest's own folders are not.
    with TemporaryDirectory() as folder:
        command = [sys.executable, PRELOADING / "server.py", address := f"{folder}/socket"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, env=one_thread, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline()

            def environment():
                path = filter(None, [os.environ.get("PYTHONPATH"), str(PRELOADING)])
                changes = {"PRELOADING_SOCKET": address, "PYTHONPATH": os.pathsep.join(path)}
                return os.environ | changes

            yield environment
            server.kill()


@pytest.fixture(scope="session")
def snakemake(repository, preloaded):
    def run(folder, *arguments, overlay="smoke", changes=None, fails=False, preloads=True):
        files = [repository / f"config/{overlay}.yaml"] if overlay else []
        if changes:
            files.append(folder / "changes.json")
            files[-1].write_text(json.dumps(changes))
        command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "2"]
        command += ["--snakefile", repository / "Snakefile"]
        command += ["--configfile", *files] if files else []
        env = preloaded() if preloads else None
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return Output(done.stdout + done.stderr)

    return run


class Output(str):
    @property
    def jobs(self):
        """The job counts that Snakemake prints before it starts."""
        counts = {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", self, re.M)}
        counts.pop("total", None)
        return counts
