"""What we know of each dataset before opening it. Parsing the Snakefile imports this."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tadect.config.overlays import Modality
from tadect.config.section import unknown
from tadect.config.workflow import DatasetSettings, WorkflowSettings
from tadect.schema.errors import InputError
from tadect.schema.mapping import BlankPolicy


@dataclass(frozen=True)
class Anchor:
    """The test labels that a block of Table 3 is scored against."""

    name: str
    sources: tuple[str, ...]
    blanks: BlankPolicy
    block: str = "internal"


@dataclass(frozen=True)
class Dataset:
    """A dataset's reader is the function `read` in the module of the same name."""

    title: str
    url: str
    landmarks: tuple[str, ...]
    """Glob patterns, of which at least one matches under a true root."""
    modality: Modality = "cxr"
    training_sources: tuple[str, ...] = ()
    anchors: tuple[Anchor, ...] = ()
    """The first is the primary one."""
    held_out: str | None = None
    """The dataset of boxes drawn on this one's images, whose studies must not be trained on."""
    lacks_validation: bool = False
    has_phantoms: bool = True


DATASETS = {
    "mimic": Dataset(
        title="MIMIC-CXR-JPG",
        url="https://physionet.org/content/mimic-cxr-jpg/2.1.0/",
        landmarks=("mimic-cxr-2.0.0-split.csv*",),
        training_sources=("chexpert", "negbio"),
        anchors=(
            Anchor("curated", ("curated",), "negative"),
            Anchor("machine labels", ("chexpert", "negbio"), "excluded", "report-derived"),
        ),
        held_out="mscxr",
    ),
    "mscxr": Dataset(
        title="MS-CXR",
        url="https://physionet.org/content/ms-cxr/",
        landmarks=("MS_CXR_Local_Alignment_v*.csv",),
    ),
    "ctrate": Dataset(
        title="CT-RATE",
        url="https://huggingface.co/datasets/ibrahimhamamci/CT-RATE",
        landmarks=("dataset/multi_abnormality_labels",),
        modality="ct",
        training_sources=("classifier",),
        anchors=(Anchor("released labels", ("classifier",), "excluded"),),
        lacks_validation=True,
    ),
    "iu": Dataset(
        title="Open-i (IU X-ray)",
        url="https://openi.nlm.nih.gov/faq#collection",
        landmarks=("NLMCXR_reports.tgz", "ecgen-radiology", "indiana_reports.csv"),
        training_sources=("mesh",),
        anchors=(Anchor("MeSH coding", ("mesh",), "negative"),),
        has_phantoms=False,
    ),
}


def check_names(settings: WorkflowSettings) -> None:
    """The config names only datasets that we can read, and gives each one source."""
    trainable = [name for name, dataset in DATASETS.items() if dataset.anchors]
    for key, names, known in (
        ("datasets", settings.datasets, list(DATASETS)),
        ("runs", settings.runs, trainable),
    ):
        for name in set(names) - set(known):
            raise InputError(f"Invalid config. {key}: {unknown('dataset', name, known)}")
    if not any(settings.runs.values()):
        raise InputError("Invalid config. runs: list at least one method under a dataset.")
    for name, source in settings.datasets.items():
        if source.phantoms and not DATASETS[name].has_phantoms:
            raise InputError(f"Invalid config. datasets.{name}.phantoms: {name} has no phantoms.")
        if source.phantoms and source.root:
            raise InputError(
                f"Invalid config. datasets.{name} has both `root` and `phantoms`. Set one to null."
            )
        partner = DATASETS[name].held_out
        if partner and settings.datasets.get(partner, source).phantoms != source.phantoms:
            raise InputError(
                f"Invalid config. datasets.{partner}.phantoms must equal "
                f"datasets.{name}.phantoms, since its boxes lie on the same images."
            )


def absence(name: str, root: Path | None) -> str | None:
    """Why `root` is not the dataset, or None if it looks right."""
    dataset = DATASETS[name]
    if root is None:
        reason = "no folder is set"
    elif not root.is_dir():
        reason = f"{root} is not a folder"
    elif not any(any(root.glob(pattern)) for pattern in dataset.landmarks):
        reason = f"{root} holds no {' or '.join(dataset.landmarks)}"
    else:
        return None
    return f"{dataset.title} is missing: {reason}. Get it from {dataset.url}"


def require(sources: Iterable[tuple[str, DatasetSettings]]) -> None:
    """Stop with one line for each dataset that is not where the config says."""
    faults = [
        f"{fault} and set `datasets.{name}.root` to its folder."
        for name, source in sources
        if not source.phantoms and (fault := absence(name, source.root))
    ]
    if faults:
        raise InputError("\n".join(faults))
