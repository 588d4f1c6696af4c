"""Time what a user waits for beside a baseline, at the usual size and at ten times that."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from tadect.files.report_files import read_reports
from tadect.schema.errors import InputError
from tadect.schema.report_text import words_of

REPOSITORY, WORKLOADS = Path(__file__).parents[2], Path(__file__).with_name("workloads.py")
ROWS = {
    "busy_predict": (48, "images"),
    "busy_train": (20, "steps"),
    "score_call": (16, "reports"),
    "score_command": (590, "reports"),
    "predict_command": (1, "images"),
    "further_image": (48, "images"),
    "plan": (5, "seeds"),
    "decode": (1, "batches"),
    "encoder": (48, "images"),
}
"""The usual size of each row."""


class Side(NamedTuple):
    """A Python command line, and the checkout whose package it imports."""

    arguments: Sequence[object]
    checkout: Path = REPOSITORY
    is_beside_busy: bool = False


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--against", metavar="COMMIT", default="HEAD", help="default: HEAD")
    parser.add_argument("--run", type=Path, metavar="DIR", help="a TA-DECT, in its results folder")
    parser.add_argument("--decoder-run", type=Path, metavar="DIR", help="default: --run")
    parser.add_argument("--images", type=Path, metavar="DIR", help="a folder of radiographs")
    parser.add_argument("--reports", type=Path, metavar="FILE", help="they are paired at random")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=[*ROWS], help="default: all")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10], help="default: 1 10")
    parser.add_argument("--rounds", type=int, default=3, help="at scale 1; default: 3")


def measure(options: Namespace) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        earlier, cases = _checkout(options.against, Path(scratch, "earlier")), []
        # Every input is made first, so that a missing option stops nothing halfway.
        for row in options.rows:
            for scale in options.scales:
                (folder := Path(scratch, f"{row}-{scale}")).mkdir()
                size = scale * ROWS[row][0]
                cases.append((row, scale, folder, _sides(row, size, folder, earlier, options)))
        rows = []
        for row, scale, folder, sides in cases:
            figures = _compare(sides, folder, options.rounds if scale == 1 else 1)
            rows.append({"row": row, ROWS[row][1]: scale * ROWS[row][0]} | figures)
            print(rows[-1], file=sys.stderr)
    return {"against": options.against, "rows": rows}


def _sides(row: str, size: int, folder: Path, earlier: Path, options: Namespace) -> dict[str, Side]:
    """Write a row's inputs. Unless it has another baseline, that is the earlier checkout."""

    def given(name: str) -> Path:
        if not (path := getattr(options, name)):
            raise InputError(f"The row {row} needs --{name}. Give it, or choose --rows.")
        return path.resolve()

    command: list[object]
    if row == "plan":
        (folder / "seeds.yaml").write_text(json.dumps({"seeds": [*range(1, size + 1)]}))
        command = ["-m", "tadect", "plan", "--configfile", "seeds.yaml"]
    elif row == "score_command":
        _write_pairs(given("reports"), size, folder)
        command = ["-m", "tadect", "score", "pairs.csv", "--pretokenized", "--out", "scores.json"]
        return {"ours": Side(command), "baseline": Side([WORKLOADS, "pycocoevalcap"])}
    elif row == "score_call":
        _write_pairs(given("reports"), 11 * size, folder)
        command = [WORKLOADS, row, size]
    elif row == "decode":
        run = given("decoder_run" if options.decoder_run else "run")
        paths = {"ours": "fast", "baseline": "plain"}
        return {side: Side([WORKLOADS, row, run, size, path]) for side, path in paths.items()}
    elif row == "busy_train":
        command = [WORKLOADS, row, given("run"), size]
    else:
        _copy_images(given("images"), size, folder / "images")
        command = [WORKLOADS, row, given("run")]
        if row == "predict_command":
            command = ["-m", "tadect", "predict", "images", "--run", given("run"), "--any-image"]
    sides = {"ours": Side(command), "baseline": Side(command, earlier)}
    if row.startswith("busy"):
        sides |= {
            f"{name}_busy": side._replace(is_beside_busy=True) for name, side in sides.items()
        }
    return sides


def _checkout(commit: str, folder: Path) -> Path:
    archive = folder.with_suffix(".zip")
    if subprocess.call(["git", "archive", "--output", archive, commit], cwd=REPOSITORY):
        raise InputError(f"--against: this checkout has no commit {commit}.")
    shutil.unpack_archive(archive, folder)
    compileall.compile_dir(folder / "src", quiet=1)
    return folder


def _write_pairs(source: Path, count: int, folder: Path) -> None:
    """Tokenise the reports, so that both scorers compare the same words."""
    reports = [" ".join(words) for words in map(words_of, read_reports(source).values()) if words]
    generated, references = np.random.default_rng(0).choice(np.array(reports, object), (2, count))
    pairs = pd.DataFrame({"generated": generated, "reference": references})
    pairs.to_csv(folder / "pairs.csv", index_label="study_id")


def _copy_images(source: Path, count: int, folder: Path) -> None:
    folder.mkdir()
    for number, path in enumerate(islice(cycle(sorted(source.iterdir())), count)):
        shutil.copy(path, folder / f"{number:05}{path.suffix}")


def _compare(sides: dict[str, Side], folder: Path, rounds: int) -> dict[str, Any]:
    """Return each side's median round. The sides alternate, since machine speed drifts."""
    all_rounds = [[_run(side, folder) for side in sides.values()] for _ in range(rounds)]
    medians = {
        name: sorted(own, key=itemgetter("seconds"))[rounds // 2]
        for name, own in zip(sides, zip(*all_rounds, strict=True), strict=True)
    }
    values = {name: figures.pop("values", None) for name, figures in medians.items()}
    if (saved := folder / "scores.json").is_file():
        scores = json.loads(saved.read_text())
        values["ours"] = {name: scores[name]["value"] for name in values["baseline"]}
    result: dict[str, Any] = medians
    result["speedup"] = round(medians["baseline"]["seconds"] / medians["ours"]["seconds"], 2)
    if ours := values["ours"]:
        gaps = (np.abs(np.subtract(ours[name], values["baseline"][name])).max() for name in ours)
        result["largest_difference"] = float(max(gaps))
    return result


def _run(side: Side, folder: Path) -> dict[str, Any]:
    """Return the time, which a workload may measure itself, and the peak memory with Java's."""
    path = os.pathsep.join(map(str, [side.checkout / "src", REPOSITORY]))
    # Importing `tadect` has set this, and an earlier commit must not inherit it.
    environment = {k: v for k, v in os.environ.items() if k != "GOMP_SPINCOUNT"}
    (result := folder / "result.json").write_text("{}")
    with TemporaryFile() as log, _busy_process() if side.is_beside_busy else nullcontext():
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *map(str, side.arguments)],
            cwd=folder,
            env=environment | {"PYTHONPATH": path},
            stdout=log,
            stderr=log,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            raise InputError(f"{process.args} failed:\n{log.read().decode()[-2000:]}")
    figures = {"seconds": seconds, "peak_memory_gb": peak / 1e9} | json.loads(result.read_text())
    return {name: x if name == "values" else float(f"{x:.3g}") for name, x in figures.items()}


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()
