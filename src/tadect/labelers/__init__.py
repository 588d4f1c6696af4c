"""Two rule-based labelers that turn reports into tuples. They differ in how they scope a cue."""

from tadect.labelers.chexpert import ChexpertLabeler
from tadect.labelers.interface import Labeler
from tadect.labelers.negbio import NegbioLabeler

LABELERS: dict[str, Labeler] = {"chexpert": ChexpertLabeler(), "negbio": NegbioLabeler()}
