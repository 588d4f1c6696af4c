"""Chooses each labeler: the original tool if the config has one, else the built-in version."""

from collections.abc import Iterable

from tadect.config.labelers import LabelerSettings
from tadect.labelers import LABELERS
from tadect.labelers.interface import Labeler
from tadect.labelers.originals import OriginalChexpert, OriginalNegbio


def chosen_labelers(names: Iterable[str], settings: LabelerSettings) -> dict[str, Labeler]:
    chosen = dict(LABELERS)
    if settings.chexpert:
        chosen["chexpert"] = OriginalChexpert(settings.chexpert)
    if settings.negbio:
        chosen["negbio"] = OriginalNegbio(settings.negbio)
    return {name: chosen[name] for name in names}
