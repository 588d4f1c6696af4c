"""Report text → tuples, by two rule-based extractors that find a cue's scope differently."""

from tadect.labelers.chexpert import ChexpertLabeler
from tadect.labelers.interface import Labeler
from tadect.labelers.negbio import NegbioLabeler

LABELERS: dict[str, Labeler] = {"chexpert": ChexpertLabeler(), "negbio": NegbioLabeler()}
