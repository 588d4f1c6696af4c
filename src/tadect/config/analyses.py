"""The settings of the paper's analyses. None of them affects training."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tadect.config.section import Distinct, FolderName, Section, UserPath

Methods = Annotated[tuple[FolderName, ...], Distinct]
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Analyses(Section):
    findings: Methods
    rescoring: Methods
    retraining: Methods
    evidence: Methods
    ablations: Methods
    shifts: Methods
    gaming: Methods
    cases: Methods
    text: Methods


class NadmAnalyses(Section):
    ablations: Methods
    semantics: Methods
    memory: Methods
    gradients: Methods
    sizes: Methods


class RescoringSettings(Section):
    thresholds: Annotated[tuple[Fraction, ...], Distinct]


class EvidenceSettings(Section):
    boxes: dict[str, Annotated[tuple[str, ...], Distinct]]
    fine_grids: Annotated[tuple[Annotated[int, Field(gt=3)], ...], Distinct]
    fine_studies: PositiveInt


class Degradation(Section):
    """The image corruptions at severity 1."""

    gamma: NonNegativeFloat
    """The gamma correction's exponent is 1 plus this."""
    blur: NonNegativeFloat
    """The Gaussian's standard deviation, as a share of the image's width."""
    noise: NonNegativeFloat
    """The noise's standard deviation, where white is 1."""


class ShiftSettings(Section):
    pairs: Annotated[tuple[tuple[str, str], ...], Distinct]
    severities: Annotated[dict[FolderName, PositiveFloat], Field(min_length=1)]
    degradation: Degradation

    @model_validator(mode="after")
    def _source_differs_from_target(self) -> Self:
        if any(source == target for source, target in self.pairs):
            raise ValueError("a pair is [trained on, tested on], and the two must differ")
        return self


class GamingSettings(Section):
    kept_share: Fraction
    shrinkage: Fraction


class ReviewSettings(Section):
    studies: PositiveInt
    sheet: UserPath | None = None


class ReportSettings(Section):
    patients: bool
    studies: PositiveInt
