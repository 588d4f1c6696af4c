"""The whole config file, validated once before anything runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, product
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
    TableSettings,
)
from tadect.config.architectures import SemanticsSettings
from tadect.config.cluster import ClusterSettings
from tadect.config.entries import CONSTANT, MBR, SHIPPED, TADECT, UNSELECTED, Entries
from tadect.config.labelers import NO_CHEXBERT, LabelerName, LabelerSettings, ScorerSettings
from tadect.config.run import LoopSettings, Share
from tadect.config.section import (
    MODALITIES,
    Distinct,
    FolderName,
    Modality,
    Section,
    UserPath,
    explain,
    merge,
    unknown,
)
from tadect.schema.errors import InputError
from tadect.schema.mapping import BlankPolicy, Precedence

# Names the settings in which a config approximates the paper, for the notes of its tables.


def describe_approximations(config: Mapping[str, Any]) -> str:
    """Return a sentence on each key of `approximations` whose value is not the paper's."""
    in_force = [
        f"{key} is {_worded(value)} (paper: {_worded(exact)})"
        for key, exact in config["approximations"].items()
        if (value := _value_of(key, config)) != exact
    ]
    return f"Approximations: {'; '.join(in_force)}." if in_force else ""


def _value_of(key: str, config: Mapping[str, Any]) -> object:
    value: Any = config
    for part in key.split("."):
        if not isinstance(value, Mapping) or part not in value:
            raise ValueError(unknown("key", part, [*value] if isinstance(value, Mapping) else []))
        value = value[part]
    return value


def _worded(value: object) -> str:
    if isinstance(value, Mapping):
        return " and ".join(f"{_worded(each)} for {name}" for name, each in value.items())
    return ", ".join(map(_worded, value)) if isinstance(value, list) else str(value)


# The whole config file, validated once before anything runs.


class PhantomSettings(Section):
    studies: Annotated[int, Field(ge=20)]
    """The number of studies to draw."""
    size: Annotated[int, Field(ge=32)]
    """The side of their images, in pixels."""
    seed: NonNegativeInt = 0
    """The seed that they are drawn from."""
    edition: str | None = None
    """Another of the release's layouts, such as `kaggle`."""
    negation_rate: Annotated[float, Field(ge=0, le=1)] = 0.6
    """How often a report denies an absent finding, whose label is otherwise blank."""
    whole_study: bool = False
    """Gives MIMIC's phantoms findings that only a lateral, an indication or a prior reveals."""


class DatasetSettings(Section):
    root: UserPath | None = None
    """The download's folder, or a manifest. A dataset without a root is skipped."""
    reports: UserPath | None = None
    """The reports of CheXpert or MIMIC, if they are not in the root."""
    split_file: UserPath | None = None
    """R2Gen's `annotation.json`, to use its studies, images and protocol of Open-i."""
    test_set: UserPath | None = None
    """CheXlocalize's `CheXpert` folder, if it is not in the root."""
    keep_sign_off: bool = False
    """Keeps Stanford's closing lines in CheXpert's reports."""
    keep_identifiers: bool = False
    """Keeps the names, dates and numbers in a manifest's training reports."""
    modality: Modality | None = None
    """Whether a manifest lists radiographs, which is the default, or CT volumes."""
    findings: Annotated[tuple[Annotated[str, Field(pattern=r"^\w+$")], ...], Distinct] = ()
    """A manifest's label columns that are added to the labels which its reports give."""
    blanks: BlankPolicy = "excluded"
    """Whether a blank in a manifest's label columns is unknown, or means absent."""
    encoding: str | None = None
    """A manifest's encoding, if it is not UTF-8."""
    unboxed_images: PositiveInt | None = None
    """The most ChestX-ray14 test images without a box to keep. Null keeps all."""
    phantoms: PhantomSettings | None = None
    """Draws synthetic studies in place of the download."""


class SplitSettings(Section):
    deoverlap: Literal["studies", "patients"]
    """Removes MS-CXR's studies, or their patients, from MIMIC's training and validation."""
    validation_share: Share
    """The share of training patients that validate, in CT-RATE or a manifest."""
    holdout_studies: PositiveInt
    """The size of each of CheXpert's test and validation splits."""
    folds: Annotated[int, Field(ge=2, le=99)] | None = None
    """With n, each manifest's methods are also cross-validated, in n folds by patient."""
    most_studies: PositiveInt | None = None
    """Caps the size of every split, choosing the studies by a hash."""


class CacheSettings(Section):
    shards: dict[str, Annotated[int, Field(ge=1, le=999)]]
    """The number of caching jobs and files for each dataset. The default is 1."""
    max_excluded_share: Share
    """The share of unreadable images above which the workflow stops."""


class SelectionSettings(Section):
    candidates: PositiveInt = 1
    """With n, minimum-Bayes-risk decoding selects a report from the search's and n - 1 samples."""
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the samples from which a finding is stated. Null fits it on validation."""


class DecodingSettings(SelectionSettings):
    beams: PositiveInt
    """The beam size."""
    max_tokens: PositiveInt
    """The most tokens in a generated report."""
    path: Literal["fast", "plain"] = "fast"
    """Our optimised search, or that of `transformers`."""


class ScoringSettings(Section):
    threshold: Share
    """The probability at which a head asserts a finding. `guided` fits its own."""
    labelers: Annotated[tuple[LabelerName, ...], Field(min_length=1), Distinct]
    """The labelers that read the generated reports."""
    precedence: Precedence
    """Which label wins where the labelers, or an anchor's sources, conflict."""
    ece_bins: PositiveInt
    """The number of bins of the expected calibration error."""
    bootstrap_draws: PositiveInt
    """The number of bootstrap draws behind each interval."""
    bootstrap_seed: NonNegativeInt
    """The seed of those draws."""
    meteor: bool = True
    """Whether to compute METEOR, which needs Java."""
    protocols: dict[str, Literal["whole", "r2gen", "r2gen_mimic"]] = Field(default_factory=dict)
    """Each dataset's text protocol. The default is `r2gen` with a `split_file`, else `whole`."""


class JobResources(Section):
    threads: PositiveInt
    """The number of threads to request."""
    mem_mb: PositiveInt
    """The memory to request, in MB."""
    minutes: PositiveInt
    """The time to request."""


class Resources(Section):
    light: JobResources
    """For jobs without a model."""
    train: JobResources
    """For training. The threads and the memory are for each GPU."""
    predict: JobResources
    """For prediction and the other jobs that run a model."""


class WorkflowSettings(Section):
    name: FolderName
    """The folder under `results/`. Where no overlay sets it, it is the last overlay's name."""
    caveat: str | None = None
    """A sentence that is added to every table and figure of runs."""
    approximations: dict[str, Any] = Field(default_factory=dict)
    """The paper's value of each dotted key that the tables must name if it differs."""
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), Distinct]
    """The seeds of TA-DECT and its variants."""
    datasets: dict[str, DatasetSettings]
    """Where each dataset is, and how to read it."""
    splits: SplitSettings
    """How the datasets are split."""
    cache: CacheSettings
    """The image cache."""
    runs: dict[str, Annotated[tuple[FolderName, ...], Distinct]]
    """The methods to run on each dataset. With an empty list, its data is still prepared."""
    methods: dict[FolderName, dict[str, Any]]
    """Methods by name. Ours here are TA-DECT and its variants."""
    # `run` validates these, once a method and a modality have been applied.
    images: dict[str, Any]
    """TA-DECT's images."""
    labels: dict[str, Any]
    """TA-DECT's training labels and target text."""
    model: dict[str, Any]
    """TA-DECT's model."""
    objective: dict[str, Any]
    """TA-DECT's loss."""
    training: dict[str, Any]
    """TA-DECT's optimiser and schedule."""
    generator_defaults: dict[str, Any]
    """What every entry with an `architecture` starts from."""
    generators: dict[FolderName, dict[str, Any]]
    """Methods by name, as under `methods`. Ours here are NADM and the baselines."""
    semantics: SemanticsSettings
    """NADM's preprocessing."""
    nadm_analyses: NadmAnalyses
    """The entries that each of NADM's ablations shows."""
    decoder_pretraining: LoopSettings | None = None
    """How a decoder without `weights` is pretrained on the training reports. It stops early if its
    validation loss shows that it overfits."""
    decoding: DecodingSettings
    """How TA-DECT writes its test reports. Other entries take `candidates` and `threshold`."""
    scoring: ScoringSettings
    """How the tables score predictions."""
    analyses: Analyses
    """The trained methods that each table or figure shows."""
    rescoring: RescoringSettings
    """The settings of Table 6."""
    evidence: EvidenceSettings
    """The settings of Table 7 and Figure 3."""
    shifts: ShiftSettings
    """The settings of Table 9 and Figure 4."""
    gaming: GamingSettings
    """The settings of Figure 5."""
    review: ReviewSettings
    """The settings of Table 10."""
    report: ReportSettings
    """The settings of the results page."""
    tables: dict[str, TableSettings] = Field(default_factory=dict)
    """The rows and columns of each LaTeX table, by the names in its CSV."""
    labelers: LabelerSettings
    """Where the external labelers are installed."""
    scorers: ScorerSettings
    """The model-based metrics."""
    revisions: dict[str, Annotated[str, Field(pattern=r"^[\w.-]+$")] | None]
    """The commit of each hub model. One that is not listed is fetched once, at its latest."""
    cluster: ClusterSettings
    """Where and how jobs run. A change reruns nothing."""
    resources: Resources
    """What each kind of job requests. A change reruns nothing."""

    def full_caveat(self) -> str | None:
        """Return `caveat`, followed by the approximations that are in force."""
        sentences = self.caveat, describe_approximations(self.model_dump(mode="json"))
        return " ".join(filter(None, sentences)) or None

    def entries(self) -> Entries:
        entries = Entries(self)
        entries.add_shifted(self.analyses.shifts, self.shifts.pairs)
        entries.add_trials()
        return entries

    def run(self, method: str | None, modality: Modality) -> Any:
        """Return a method's settings or, for None, those that TA-DECT's variants start from."""
        entries = Entries(self)
        return entries.settings(method, None, modality) if method else entries.variant((), modality)

    def variants(self) -> list[str]:
        """Return the names of TA-DECT and its variants."""
        entries = Entries(self)
        return [name for name in entries.given if entries.architecture(name) == TADECT]

    def second_rows(self) -> dict[str, str]:
        """Return, for each method that has `decoding.candidates`, the name of its second row.

        Selection is part of `guided`. Any other method keeps its own decoding in its first row.
        """
        rows, variants = {}, self.variants()
        for name in Entries(self).given:
            if self.decoding_of(name).candidates > 1:
                is_guided = name in variants and self.run(name, "cxr").model.summary == "decisions"
                is_guided |= bool(Entries(self).resolved(name).get("guided_by"))
                rows[name] = name + (UNSELECTED if is_guided else MBR)
        return rows

    def decoding_of(self, method: str) -> SelectionSettings:
        """Return a method's `decoding`. Only TA-DECT's variants start from the top level's."""
        entries = self.entries()
        entry = entries.resolved(method) if method in entries.given else {}
        if entry.get("architecture", TADECT) != TADECT:
            merged = merge(self.generator_defaults if entries.generates(method) else {}, entry)
            return SelectionSettings.model_validate(merged.get("decoding", {}))
        merged = merge({"decoding": self.decoding.record()}, entry)
        return DecodingSettings.model_validate(merged["decoding"])


@contextmanager
def _as_input_error(*location: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        messages = [
            f"{'.'.join(map(str, (*location, *detail['loc']))) or 'top level'}: {explain(detail)}"
            for detail in error.errors()
        ]
        lacks_key = any(detail["type"] == "missing" for detail in error.errors())
        hint = ". If this config ran before an upgrade, see CHANGELOG.md." * lacks_key
        raise InputError(f"Invalid config. {'; '.join(messages)}{hint}") from None
    except ValueError as error:
        raise InputError(f"Invalid config. {'.'.join(location)}: {error}") from None


def validate(config: Mapping[str, Any]) -> WorkflowSettings:
    """Check the merged config, with every method on every modality."""
    with _as_input_error():
        settings = WorkflowSettings.model_validate(dict(config))
        for modality in MODALITIES:
            settings.run(None, modality)
    _check_entries(settings)
    with _as_input_error("approximations"):
        settings.full_caveat()
    _check_lists(settings)
    _check_labelers(settings)
    return settings


def _check_entries(settings: WorkflowSettings) -> None:
    entries = Entries(settings)
    for name in {*settings.methods} & {*settings.generators}:
        raise InputError(
            f"Invalid config. The name '{name}' is taken: it is under both `methods` and "
            "`generators`. To change a method, use the section that config/config.yaml has it in."
        )
    for name, entry in entries.given.items():
        if set(entry) == {"enabled"} and name not in SHIPPED:
            raise InputError(
                f"Invalid config. {entries.key(name)}: {unknown('method', name, SHIPPED)}"
            )
        with _as_input_error(entries.key(name)):
            # An entry that runs nowhere is checked too.
            for dataset in entries.datasets(name) or [
                *entries.resolved(name).get("by_dataset", [None])
            ]:
                for modality in MODALITIES:
                    entries.settings(name, dataset, modality)
    with _as_input_error("sweep"):
        entries.add_trials()
    for trial, name in entries.trial_of.items():
        with _as_input_error(entries.key(trial)):
            for dataset, modality in product(entries.datasets(name), MODALITIES):
                entries.settings(trial, dataset, modality)
    for name in (*settings.methods, *settings.generators):
        with _as_input_error(entries.key(name), "decoding"):
            if settings.decoding_of(name).candidates > 1 and not entries.generates(name):
                raise ValueError("it generates no reports to select among. Remove `candidates`")
    second_rows = settings.second_rows().values()
    for name in entries.given:
        if name.startswith(CONSTANT) or name in second_rows:
            raise InputError(
                f"Invalid config. The name '{name}' is taken. Give the method another."
            )


def _check_labelers(settings: WorkflowSettings) -> None:
    used: dict[str, tuple[str, ...]] = {"scoring.labelers": settings.scoring.labelers}
    for method in filter(Entries(settings).datasets, settings.variants()):
        extractors = (settings.run(method, modality).extractors for modality in MODALITIES)
        used[f"{method}'s objective.extractors"] = tuple(chain(*extractors))
    for location, names in sorted(used.items()):
        if "chexbert" in names and not settings.labelers.chexbert:
            raise InputError(f"Invalid config. {location}: {NO_CHEXBERT}")


def _check_lists(settings: WorkflowSettings) -> None:
    """Check that each list names methods which give what its analysis needs."""
    entries, variants = Entries(settings), settings.variants()
    predicts = {name: entries.resolved(name).get("predicts", ["reports"]) for name in entries.given}
    heads = [*variants, *(name for name in predicts if "probabilities" in predicts[name])]
    writers = [name for name in predicts if "reports" in predicts[name]]
    suitable = {"findings": heads, "shifts": writers, "text": writers}
    lists = [(f"runs.{key}", names, [*entries.given]) for key, names in settings.runs.items()]
    lists += [(f"analyses.{k}", names, suitable.get(k, variants)) for k, names in settings.analyses]
    without_head = [name for name in writers if name not in heads]
    lists += [(f"nadm_analyses.{k}", names, without_head) for k, names in settings.nadm_analyses]
    for location, names, known in lists:
        for name in (name for name in names if name not in known):
            message = unknown("method", name, known)
            if name in entries.given:
                message = f"this analysis can't show a model such as {name}. Remove it here."
            raise InputError(f"Invalid config. {location}: {message}")
