"""Finds the `Method` of a config's entry, a job or a stored run."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from tadect.config.architectures import (
    ArchitectureSettings,
    OutputsSettings,
    VlmSettings,
    ZeroShotSettings,
)
from tadect.config.entries import CONSTANT, SHIPPED, first_row
from tadect.config.migrations import stored_settings
from tadect.config.run import TaDectSettings
from tadect.config.section import Modality
from tadect.config.workflow import SelectionSettings, WorkflowSettings
from tadect.datasets.catalog import base_dataset, fold_of
from tadect.methods.architectures.method import ArchitectureMethod
from tadect.methods.base import Method, TrainedMethod
from tadect.methods.tadect.method import TaDectMethod
from tadect.methods.untrained import (
    ConstantMethod,
    ImportedMethod,
    SecondRow,
    ZeroShotMethod,
)
from tadect.methods.vlm.method import VlmMethod
from tadect.schema.errors import InputError
from tadect.schema.paths import RunName
from tadect.schema.storage import file_hash

if TYPE_CHECKING:
    from tadect.datasets.cache.reading import ImageCache
    from tadect.datasets.cohort import Cohort
    from tadect.models.device import Device
    from tadect.schema.stored_run import StoredRun
    from tadect.training.job import TrainingJob

log = logging.getLogger(__name__)


# Trains a job and predicts with a run, through the `Method` that their settings belong to.

TRAINED: dict[type, type[TrainedMethod[Any]]] = {
    TaDectSettings: TaDectMethod,
    ArchitectureSettings: ArchitectureMethod,
    VlmSettings: VlmMethod,
}
KINDS: dict[type, type[Method[Any]]] = {
    **TRAINED,
    ZeroShotSettings: ZeroShotMethod,
    OutputsSettings: ImportedMethod,
}
"""Each kind of method, by the class of its settings."""


def kind_of(settings: TaDectSettings | ArchitectureSettings) -> type[TrainedMethod[Any]]:
    return TRAINED[type(settings)]


def train(job: "TrainingJob") -> None:
    """Train the job's run, on as many processes as its method and the cluster settings allow."""
    from tadect.training.launch import launch

    method = kind_of(job.settings)("", job.dataset, job.modality, job.settings)
    cluster = method.cluster(job.cluster)
    if cluster.all_gpus < job.cluster.all_gpus:
        log.warning(
            "%s trains on %d of the %d GPUs, which share out whole micro-batches. For more, lower "
            "its `training.micro_batch`.",
            *(job.folder, cluster.all_gpus, job.cluster.all_gpus),
        )
    launch(job.model_copy(update={"cluster": cluster}), method.prepare)


def predict(
    run: "StoredRun",
    cohort: "Cohort",
    frontals: "ImageCache",
    decoder: str | None,
    decoding: SelectionSettings | None,
    device: "Device",
    batch: int | None = None,
    laterals: "ImageCache | None" = None,
) -> None:
    """Store a trained run's `tables`. Without `decoding`, its checkpoint says how it decodes."""
    from tadect.datasets.views import StudyViews
    from tadect.methods.prediction import model_identity, store_predictions
    from tadect.models.checkpoint import read_description

    settings = stored_settings(read_description(run.checkpoint)["settings"])
    kind, batch = kind_of(settings), batch or settings.prediction_batch
    model = kind.load(run, decoder, device, decoding)
    identity = {
        "weights": file_hash(run.checkpoint),
        "decoder": model_identity(decoder),
        "decoding": decoding and decoding.record(),
    }
    views = StudyViews.of(settings, cohort, frontals, laterals)
    probe = kind.probe(model, device, batch)
    if probe and fold_of(cohort.dataset):
        # No table shows a fold's occlusion, which sends ten times the images through the encoder.
        run.write(cohort.split("test")[["study_id"]].head(0), "grid_occlusion")
        probe = None
    store_predictions(run, cohort, views, model, identity, batch, device, probe, decoding)


# The config's sections `methods` and `generators`, resolved to `Method`s.


class Methods:
    """The methods that the config runs on `datasets`.

    `with_images` are those of the datasets whose images can be read, and `modality` gives any
    dataset's modality. Iterating also gives the methods on `folds`, and the trials of sweeps.
    """

    def __init__(
        self,
        settings: WorkflowSettings,
        datasets: Sequence[str],
        with_images: Collection[str],
        modality: Callable[[str], Modality],
        folds: Mapping[str, Sequence[str]],
    ) -> None:
        self.settings, self.entries = settings, settings.entries()
        self.listings = {name: self.entries.listing(name) for name in self.entries.given}
        self.second_rows = settings.second_rows()
        self._with_images, self._modality = with_images, modality
        # These are cached, since each of a thousand jobs calls them several times.
        self.get, self._run = cache(self._resolve), cache(settings.run)
        self.trials = cache(self.entries.trials)

        self._datasets, self._folds = datasets, [*chain(*folds.values())]
        self.with_head = self.where(lambda method: method.has_head)
        self.without_head = self.where(lambda method: not method.has_head)
        self.with_evidence = self.where(lambda method: method.has_evidence)
        for method in self:
            method.check(settings)
            self._check_sweep(method)

    def where(self, condition: Callable[[Method[Any]], object]) -> dict[str, list[str]]:
        """Return the names of the methods that meet a condition, for each dataset that has any."""
        chosen = {
            dataset: [name for name in self._listed(dataset) if condition(self.get(dataset, name))]
            for dataset in self._datasets
        }
        return {dataset: names for dataset, names in chosen.items() if names}

    def refuse_idle_entries(self) -> None:
        """Raise for an entry of the user's own that would silently add no job."""
        entries = self.entries
        excused = {*SHIPPED, *(name for method in self for name in entries.lineage(method.name))}
        for name in (*self.settings.methods, *self.settings.generators):
            own = (entries.given[one] for one in entries.lineage(name) if one not in SHIPPED)
            if name in excused or any(entry.get("enabled") is False for entry in own):
                continue
            cause = "it inherits `enabled: false`. Give it an `enabled` of its own"
            if self.listings[name].enabled:
                listed = " and ".join(entries.datasets(name)) or "none"
                cause = (
                    f"it is listed for {listed}, and the config has {' and '.join(self._datasets)}"
                    ". Give it `datasets`, list it under `runs`, or give it `enabled: false`"
                )
            raise InputError(
                f"Invalid config. {entries.key(name)} would run on no dataset: {cause}."
            )

    def __iter__(self) -> Iterator[Method[Any]]:
        on_folds = {fold: self.on(fold) for fold in self._folds}
        for by_dataset in (self.with_head, self.without_head, on_folds):
            for dataset, names in by_dataset.items():
                for name in names:
                    yield from (self.get(dataset, one) for one in (name, *self.trials(name)))

    def on(self, dataset: str) -> list[str]:
        """Return the names of the methods that the config runs on this dataset."""
        if dataset in self._folds:
            # A file of outputs has only the test studies.
            names = self.on(base_dataset(dataset))
            return [name for name in names if not self.get(dataset, name).user_files]
        return [*self.with_head.get(dataset, ()), *self.without_head.get(dataset, ())]

    def trained(self, dataset: str, name: str) -> TrainedMethod[Any]:
        method = self.get(dataset, name)
        assert isinstance(method, TrainedMethod)
        return method

    def all_trained(self) -> list[TrainedMethod[Any]]:
        return [method for method in self if isinstance(method, TrainedMethod)]

    def trained_runs(self) -> list[RunName]:
        return [
            RunName(method.dataset, method.name, seed)
            for method in self.all_trained()
            for seed in self.seeds(method.name)
        ]

    def shared(self, dataset: str) -> TaDectSettings:
        """Return the top-level settings, which all variants of TA-DECT start from."""
        return self._run(None, self._modality(dataset))

    def seeds(self, name: str) -> tuple[int, ...]:
        if name.startswith(CONSTANT):
            return (1,)
        return (self.listings.get(name) or self.listings[first_row(name)]).seeds

    def writers(self, methods: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
        """Return those of each dataset's methods that write reports."""
        return {
            dataset: [name for name in names if self.get(dataset, name).writes_reports]
            for dataset, names in methods.items()
        }

    def with_second_rows(self, names: Iterable[str]) -> list[str]:
        """Return the names, each followed by that of its second row if it has one."""
        return [row for name in names for row in (name, self.second_rows.get(name)) if row]

    def pattern(self, kind: str, tables: Sequence[str] | None = None) -> str:
        """Return a wildcard constraint for the methods of one kind, or those with these tables."""
        # A run's file can be asked for by name even where `runs` leaves its method out.
        dataset = next(iter(self._datasets))
        named = [*self.settings.variants(), f"{CONSTANT}_findings", f"{CONSTANT}_impression"]
        methods = [*self, *(self.get(dataset, n) for n in (*named, *self.second_rows.values()))]
        if tables:  # No rule predicts with a trial, so none is ever tested.
            methods = [method for method in methods if method.name not in self.entries.trial_of]
        names = (m.name for m in methods if m.kind == kind and tables in (None, m.tables))
        return "|".join(map(re.escape, dict.fromkeys(names))) or "(?!)"

    def _check_sweep(self, method: Method[Any]) -> None:
        if not (names := self.trials(method.name)):
            return
        where = f"Invalid config. {method.key}.sweep"
        if not isinstance(method, TrainedMethod):
            raise InputError(f"{where}: only a method that is trained here has trials. Remove it.")
        trials = [self.get(method.dataset, name) for name in names]
        # The rules that follow training are planned before a trial is chosen.
        needs = {(t.images, t.inputs, t.section, t.tables, type(t)) for t in trials}
        language_models = {t.language_model.settings.weights for t in trials if t.language_model}
        if len(needs) > 1 or len(language_models) > 1:
            raise InputError(
                f"{where}: the trials must share their `images`, `inputs`, section and language "
                "model. Give each of those an entry of its own."
            )
        if len({repr(trial.settings.deciding()) for trial in trials}) < len(trials):
            raise InputError(f"{where}: two trials would train the same model. Remove a key.")

    def _listed(self, dataset: str) -> list[str]:
        own = (name for name, listing in self.listings.items() if dataset in listing.datasets)
        names = dict.fromkeys([*self.settings.runs.get(dataset, ()), *own])
        return [name for name in names if self.listings[name].enabled]

    def _resolve(self, dataset: str, name: str) -> Method[Any]:
        modality = self._modality(dataset)
        settings: Any
        if name in self.listings:
            settings = self.entries.settings(name, base_dataset(dataset), modality)
        elif name.startswith(CONSTANT):
            return ConstantMethod(name, dataset, modality, None)
        else:
            return SecondRow(name, dataset, modality, self.get(dataset, first_row(name)))
        if isinstance(settings, ArchitectureSettings):
            others = (
                d for d in settings.domains if d in self._with_images and d != base_dataset(dataset)
            )
            settings = settings.model_copy(update={"domains": tuple(others)})
        return KINDS[type(settings)](name, dataset, modality, settings, self.entries.key(name))
