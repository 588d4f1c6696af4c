import json
import re
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def snakemake(repository):
    def run(folder, *arguments, overlay="smoke", changes=None, fails=False):
        files = [repository / f"config/{overlay}.yaml"] if overlay else []
        if changes:
            files.append(folder / "changes.json")
            files[-1].write_text(json.dumps(changes))
        command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "2"]
        command += ["--snakefile", repository / "Snakefile"]
        command += ["--configfile", *files] if files else []
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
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
