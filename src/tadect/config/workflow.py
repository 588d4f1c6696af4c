"""The whole config file, validated once before anything runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from tadect.config.analyses import (
    Analyses,
    EvidenceSettings,
    GamingSettings,
    NadmAnalyses,
    ReportSettings,
    RescoringSettings,
    ReviewSettings,
    ShiftSettings,
)
from tadect.config.approximations import describe_approximations
from tadect.config.cluster import ClusterSettings
from tadect.config.entries import CONSTANT, UNSELECTED, Entries
from tadect.config.generators import SemanticsSettings
from tadect.config.labelers import NO_CHEXBERT, LabelerName, LabelerSettings, ScorerSettings
from tadect.config.overlays import MODALITIES, Modality, for_modality, merge
from tadect.config.run import LoopSettings, RunSettings, Share
from tadect.config.section import (
    FOLDER_NAME_MESSAGE,
    Distinct,
    FolderName,
    Section,
    UserPath,
    unknown,
)
from tadect.schema.errors import InputError
from tadect.schema.mapping import BlankPolicy, Precedence


class PhantomSettings(Section):
    studies: Annotated[int, Field(ge=20)]
    size: Annotated[int, Field(ge=32)]
    seed: NonNegativeInt = 0
    edition: str | None = None
    negation_rate: Annotated[float, Field(ge=0, le=1)] = 0.6
    """How often a report denies an absent finding, whose label is otherwise blank."""


class DatasetSettings(Section):
    root: UserPath | None = None
    reports: UserPath | None = None
    split_file: UserPath | None = None
    test_set: UserPath | None = None
    keep_sign_off: bool = False
    keep_identifiers: bool = False
    modality: Modality | None = None
    findings: Annotated[tuple[Annotated[str, Field(pattern=r"^\w+$")], ...], Distinct] = ()
    """A manifest's label columns that are added to the labels which its reports give."""
    blanks: BlankPolicy = "excluded"
    encoding: str | None = None
    unboxed_images: PositiveInt | None = None
    phantoms: PhantomSettings | None = None


class SplitSettings(Section):
    deoverlap: Literal["studies", "patients"]
    validation_share: Share
    holdout_studies: PositiveInt
    most_studies: PositiveInt | None = None


class CacheSettings(Section):
    shards: dict[str, Annotated[int, Field(ge=1, le=999)]]
    max_excluded_share: Share


class DecodingSettings(Section):
    beams: PositiveInt
    max_tokens: PositiveInt
    candidates: PositiveInt = 1
    path: Literal["fast", "plain"] = "fast"


class ScoringSettings(Section):
    threshold: Share
    labelers: Annotated[tuple[LabelerName, ...], Field(min_length=1), Distinct]
    precedence: Precedence
    ece_bins: PositiveInt
    bootstrap_draws: PositiveInt
    bootstrap_seed: NonNegativeInt
    meteor: bool = True


class JobResources(Section):
    threads: PositiveInt
    mem_mb: PositiveInt
    minutes: PositiveInt


class Resources(Section):
    light: JobResources
    train: JobResources
    predict: JobResources


class WorkflowSettings(Section):
    name: FolderName
    caveat: str | None = None
    approximations: dict[str, Any] = Field(default_factory=dict)
    """The paper's value of each dotted key that the tables must name if it differs."""
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), Distinct]
    datasets: dict[str, DatasetSettings]
    splits: SplitSettings
    cache: CacheSettings
    runs: dict[str, Annotated[tuple[FolderName, ...], Distinct]]
    methods: dict[FolderName, dict[str, Any]]
    # `run` validates these, once a method and a modality have been applied.
    images: dict[str, Any]
    labels: dict[str, Any]
    model: dict[str, Any]
    objective: dict[str, Any]
    training: dict[str, Any]
    generator_defaults: dict[str, Any]
    generators: dict[FolderName, dict[str, Any]]
    semantics: SemanticsSettings
    nadm_analyses: NadmAnalyses
    decoder_pretraining: LoopSettings | None = None
    decoding: DecodingSettings
    scoring: ScoringSettings
    analyses: Analyses
    rescoring: RescoringSettings
    evidence: EvidenceSettings
    shifts: ShiftSettings
    gaming: GamingSettings
    review: ReviewSettings
    report: ReportSettings
    labelers: LabelerSettings
    scorers: ScorerSettings
    revisions: dict[str, Annotated[str, Field(pattern=r"^[\w.-]+$")] | None]
    cluster: ClusterSettings
    resources: Resources

    def full_caveat(self) -> str | None:
        """Return `caveat`, followed by the approximations that are in force."""
        sentences = self.caveat, describe_approximations(self.model_dump(mode="json"))
        return " ".join(filter(None, sentences)) or None

    def entries(self) -> Entries:
        entries = Entries(self.generator_defaults, self.generators)
        entries.add_shifted(self.analyses.shifts, self.shifts.pairs)
        return entries

    def run(self, method: str | None, modality: Modality) -> RunSettings:
        """Return a method's settings or, for None, the base settings that all methods share."""
        entry = self.methods[method] if method else {}
        changes = {section: keys for section, keys in entry.items() if section != "decoding"}
        shared = {section: getattr(self, section) for section in RunSettings.model_fields}
        merged = merge(for_modality(shared, modality), for_modality(changes, modality))
        return RunSettings.model_validate(merged)

    def selecting(self) -> list[str]:
        """Return the methods whose reports a labeler selects among candidates."""
        return [method for method in self.methods if self.decoding_of(method).candidates > 1]

    def decoding_of(self, method: str) -> DecodingSettings:
        """Return `decoding` with the method's own changes, which do not affect training."""
        overrides = {"decoding": self.methods.get(method, {}).get("decoding", {})}
        shared = {"decoding": self.decoding.record()}
        return DecodingSettings.model_validate(merge(shared, overrides)["decoding"])


@contextmanager
def _as_input_error(*location: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        messages = [
            f"{'.'.join(map(str, (*location, *detail['loc']))) or 'top level'}: "
            + detail["msg"].removeprefix("Value error, ").replace(*FOLDER_NAME_MESSAGE)
            for detail in error.errors()
        ]
        raise InputError("Invalid config. " + "; ".join(messages)) from None
    except ValueError as error:
        raise InputError(f"Invalid config. {'.'.join(location)}: {error}") from None


def validate(config: Mapping[str, Any]) -> WorkflowSettings:
    """Check the merged config, with every method on every modality."""
    with _as_input_error():
        settings = WorkflowSettings.model_validate(dict(config))
        for modality in MODALITIES:
            settings.run(None, modality)
    for method in settings.methods:
        with _as_input_error("methods", method):
            for modality in MODALITIES:
                settings.run(method, modality)
        with _as_input_error("methods", method, "decoding"):
            settings.decoding_of(method)
    with _as_input_error("approximations"):
        settings.full_caveat()
    _check_generators(settings)
    _check_lists(settings)
    _check_labelers(settings)
    return settings


def _check_generators(settings: WorkflowSettings) -> None:
    entries = Entries(settings.generator_defaults, settings.generators)
    taken = {*settings.generators} & {*settings.methods}
    taken |= {method + UNSELECTED for method in settings.selecting()}
    for name in [*settings.generators, *settings.methods]:
        if name.startswith(CONSTANT) or name in taken:
            raise InputError(
                f"Invalid config. The name '{name}' is taken. Give the method another."
            )
    for name in settings.generators:
        with _as_input_error("generators", name):
            for dataset in entries.listing(name).datasets:
                for modality in MODALITIES:
                    entries.settings(name, dataset, modality)


def _check_labelers(settings: WorkflowSettings) -> None:
    used: dict[str, tuple[str, ...]] = {"scoring.labelers": settings.scoring.labelers}
    for method in {name for names in settings.runs.values() for name in names}:
        extractors = (settings.run(method, modality).extractors for modality in MODALITIES)
        used[f"{method}'s objective.extractors"] = tuple(chain(*extractors))
    for location, names in sorted(used.items()):
        if "chexbert" in names and not settings.labelers.chexbert:
            raise InputError(f"Invalid config. {location}: {NO_CHEXBERT}")


def _check_lists(settings: WorkflowSettings) -> None:
    lists = [(f"runs.{key}", names, [*settings.methods]) for key, names in settings.runs.items()]
    for key, names in settings.analyses:
        generators = settings.generators if key == "shifts" else ()
        lists.append((f"analyses.{key}", names, [*settings.methods, *generators]))
    lists += [
        (f"nadm_analyses.{k}", names, [*settings.generators]) for k, names in settings.nadm_analyses
    ]
    for location, names, known in lists:
        if undefined := [name for name in names if name not in known]:
            name = undefined[0]
            message = unknown("method", name, known)
            if name in settings.generators:
                message = (
                    f"{name} only writes reports. It runs on its own `datasets`; remove it here."
                )
            raise InputError(f"Invalid config. {location}: {message}")
