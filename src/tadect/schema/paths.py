"""Every path under `results/`. They are strings, so that a rule can pass its wildcards in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

RESULTS = "results"
SELFTEST = f"{RESULTS}/selftest.json"
RUN_FOLDERS = "runs/*/*/seed*/"
# What training leaves in a run's folder.
WEIGHTS_FILE, RECORD_FILE = "model.safetensors", "run.json"
METRICS_FILE, PROVENANCE_FILE = "metrics.jsonl", "provenance.json"
TRAINING_SET_FILE = "training_set.json"
CHECKPOINTS_FOLDER, SET_ASIDE_FOLDER = "checkpoints", "set_aside"
TRAIN_LOG = "logs/train.log"
RUN_FILES = (WEIGHTS_FILE, RECORD_FILE)
"""The files of a finished or an exported run, besides any decoder of its own."""
REPORTS_FILE = "reports.parquet"
LABELLED_REPORTS = (REPORTS_FILE, "tuples.parquet", "labelers.json")
"""The files that hold a folder's reports and the labelers' labels for them."""
GAMED_REPORTS = [
    f"gamed/{policy}/{name}" for policy in ("truncated", "hedged") for name in LABELLED_REPORTS
]


class RunName(NamedTuple):
    dataset: str
    method: str
    seed: int

    @classmethod
    def from_wildcards(cls, wildcards: Mapping[str, str]) -> "RunName":
        return cls(wildcards["dataset"], wildcards["method"], int(wildcards["seed"]))

    @classmethod
    def from_folder(cls, run_dir: Path) -> "RunName":
        dataset, method, seed = run_dir.parts[-3:]
        return cls(dataset, method, int(seed.removeprefix("seed")))

    @staticmethod
    def pattern(dataset: str, method: str) -> str:
        """Return a regular expression for the names of a method's runs, whatever their seeds."""
        return rf"{dataset}/{re.escape(method)}/seed\d+"

    def __str__(self) -> str:
        return f"{self.dataset}/{self.method}/seed{self.seed}"


@dataclass(frozen=True)
class ResultsPaths:
    """The paths under one config's results folder."""

    root: str

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(f"{RESULTS}/{name}")

    @classmethod
    def around(cls, run_dir: Path) -> Self:
        """Return the paths of the results folder that holds this run."""
        return cls(str(run_dir.absolute().parents[3]))

    def phantoms(self, dataset: str) -> str:
        return f"{self.root}/phantoms/{dataset}"

    def data(self, dataset: str) -> str:
        return f"{self.root}/data/{dataset}"

    def data_files(self, dataset: str, *kinds: str) -> list[str]:
        return [f"{self.data(dataset)}/{kind}.parquet" for kind in kinds]

    def cohort(self, dataset: str) -> list[str]:
        """Return the tables that say which studies are used, and what their labels are."""
        return self.data_files(dataset, "splits", "tuples", "exclusions")

    def contact_sheet(self, dataset: str) -> str:
        return f"{self.data(dataset)}/contact_sheet.png"

    def caches(self, dataset: str) -> str:
        return f"{self.root}/cache/{dataset}"

    def cache_index(self, dataset: str, cache: str) -> str:
        return f"{self.caches(dataset)}/{cache}/index.parquet"

    def shard_receipt(self, dataset: str, cache: str, shard: str) -> str:
        return f"{self.caches(dataset)}/{cache}/{shard}.receipt.parquet"

    def model_receipt(self, repository: str, revision: str) -> str:
        """The revision is part of the name, so that another revision is another input."""
        return f"{self.root}/models/{repository}@{revision}.json"

    def scorer_receipt(self, scorer: str) -> str:
        return f"{self.root}/models/{scorer}.json"

    def decoder(self, dataset: str) -> str:
        return f"{self.root}/decoders/{dataset}"

    def semantics(self, dataset: str, section: str, suffix: str = ".parquet") -> str:
        return f"{self.root}/semantics/{dataset}/{section}{suffix}"

    def run(self, dataset: str, method: str, seed: int | str) -> str:
        return f"{self.root}/runs/{dataset}/{method}/seed{seed}"

    def run_dir(self, name: RunName) -> Path:
        return Path(self.run(*name))

    def stored_runs(self) -> list[Path]:
        return sorted(Path(self.root).glob(RUN_FOLDERS))

    def references(self, dataset: str) -> str:
        return f"{self.root}/references/{dataset}"

    def reference_section(self, dataset: str, section: str) -> str:
        return f"{self.references(dataset)}/{section}"

    def retrieval(self, dataset: str, seed: int | str) -> str:
        return f"{self.root}/retrieval/{dataset}/seed{seed}"

    def table(self, name: str) -> list[str]:
        return [f"{self.root}/tables/{name}.{suffix}" for suffix in ("csv", "md", "tex", "json")]

    def terminal_table(self, name: str) -> str:
        return f"{self.root}/tables/{name}.txt"

    def figure(self, name: str) -> list[str]:
        return [f"{self.root}/figures/{name}.{suffix}" for suffix in ("pdf", "png")]

    def private(self, name: str) -> str:
        """Return the place of a page, figure or listing that shows single studies."""
        return f"{self.root}/private/{name}"

    def review(self) -> str:
        return self.private("review/review.html")

    def report(self) -> str:
        return f"{self.root}/report.html"

    def log(self, name: str, suffix: str = ".log") -> str:
        return f"{self.root}/logs/{name}{suffix}"


def context_tables(inputs: Iterable[str]) -> list[str]:
    """Return the kinds of table that hold these `inputs`. Laterals have a cache instead."""
    return [f"{name}s" for name in inputs if name != "lateral"]


def runs_of_every_config() -> list[Path]:
    return sorted(Path(RESULTS).glob(f"*/{RUN_FOLDERS}"))


def method_of(run_dir: Path) -> str:
    return run_dir.parent.name


def owning_run_dir(set_aside: Path) -> Path:
    """Return the folder of the run that holds this set-aside run."""
    return set_aside.parents[1]


def table_of(figure: Path) -> Path:
    """Return the CSV file of the numbers that a figure draws."""
    return Path(ResultsPaths(str(figure.parents[1])).table(figure.stem)[0])


def on(dataset: str) -> str:
    """Return the subfolder of a run's predictions on a dataset that it was not trained on."""
    return f"on/{dataset}"


def gamed(policy: str) -> str:
    """Return the subfolder of a run's reports as one of Figure 5's policies rewrites them."""
    return f"gamed/{policy}"
