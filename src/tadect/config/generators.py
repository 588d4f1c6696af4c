"""Settings of the methods that only generate reports: NADM, its variants, and the baselines."""

from math import ceil
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic import model_validator as validator

from tadect.config.architectures import REQUIRES, is_import_path, typed_options
from tadect.config.run import (
    AugmentationSettings,
    DecoderSettings,
    ImageSettings,
    LoopSettings,
    Share,
    VisionSettings,
)
from tadect.config.section import Distinct, FilledIn, Section, UserPath
from tadect.config.user_code import IMPORT_PATH

ReportSection = Literal["impression", "findings"]


class ViewSettings(ImageSettings):
    crop: PositiveInt | None = None
    views: Literal["frontal", "each", "both"] = "frontal"

    @property
    def seen(self) -> int:
        return self.crop or self.size

    @validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.seen > self.size:
            raise ValueError("`crop` must be at most `size`")
        return self


class TextSettings(Section):
    section: ReportSection
    longest: PositiveInt
    rarest: PositiveInt = 1


class StepDecay(Section):
    epochs: PositiveFloat
    factor: Share


class EpochSettings(Section):
    epochs: PositiveFloat
    epoch_share: Annotated[float, Field(gt=0, le=1)] = 1
    """Shortens every epoch to this share of its steps, so that the schedule keeps its shape."""
    steps: PositiveInt | None = None
    batch: PositiveInt
    micro_batch: PositiveInt
    learning_rate: PositiveFloat
    vision_learning_rate: PositiveFloat | None = None
    warmup_epochs: NonNegativeFloat = 0
    decay: StepDecay | None = None
    weight_decay: NonNegativeFloat
    betas: tuple[Share, Share] = (0.9, 0.999)
    clip_norm: PositiveFloat | None = None
    clip_value: PositiveFloat | None = None
    validations: PositiveInt
    validation_studies: PositiveInt
    augmentation: AugmentationSettings

    @property
    def micro_batches(self) -> int:
        return ceil(self.batch / self.micro_batch)

    def steps_on(self, examples: int) -> int:
        return self.steps or ceil(self.epochs * self.epoch_share * examples / self.batch)

    def loop(self, steps: int, longest: int) -> LoopSettings:
        """Return the training loop's settings, with the epoch schedule rescaled to `steps`."""
        steps_per_epoch = steps / self.epochs
        shared_keys = {"batch", "learning_rate", "vision_learning_rate", "weight_decay", "betas"}
        return LoopSettings(
            **self.model_dump(include=shared_keys | {"clip_norm", "clip_value"}),
            steps=steps,
            warmup_steps=min(round(self.warmup_epochs * steps_per_epoch), steps - 1),
            decay=self.decay and (ceil(self.decay.epochs * steps_per_epoch), self.decay.factor),
            validate_every=ceil(steps / self.validations),
            report_tokens=longest,
        )


class EntrySettings(Section):
    def check_architecture(self) -> None:
        """Raise if the entry lacks what its architecture needs. A stored run is never checked."""


class GeneratorSettings(EntrySettings):
    """The settings of a generator that this workflow trains."""

    architecture: Annotated[str, Field(pattern=f"^([a-z][a-z0-9_]*|{IMPORT_PATH})$")]
    images: ViewSettings
    text: TextSettings
    vision: VisionSettings | None = None
    decoder: DecoderSettings | None = None
    model: dict[str, Any] = Field(default_factory=dict)
    domains: Annotated[tuple[str, ...], Distinct] = ()
    training: EpochSettings
    beams: PositiveInt

    uses_labels: ClassVar[bool] = False
    validation_blanks: ClassVar[None] = None
    extractors: ClassVar[tuple[str, ...]] = ()

    @validator(mode="after")
    def _cached_images_do_not_change(self) -> Self:
        if self.vision and self.vision.cache_tokens:
            self.vision.check_token_cache(self.training.augmentation)
            if self.images.seen != self.images.size:
                raise ValueError("`vision.cache_tokens` needs `images.crop: null`")
            if self.model.get("alignment", "shallow") != "shallow":
                raise ValueError("`vision.cache_tokens` needs `model.alignment: shallow`")
        return self

    @property
    def section(self) -> str:
        return self.text.section

    @property
    def options(self) -> Any:
        return typed_options(self.architecture, self.model)

    @property
    def user_code(self) -> list[str]:
        """The import paths of the user's own code that training runs."""
        return [self.architecture] if is_import_path(self.architecture) else []

    def check_architecture(self) -> None:
        _ = self.options  # Reading them validates them.
        for key in REQUIRES.get(self.architecture, ()):
            if getattr(self, key) is None:
                raise ValueError(f"{self.architecture} needs `{key}`")

    def deciding(self) -> dict[str, Any]:
        """Return the settings that affect the weights. `micro_batch` does, through batch norm."""
        record = self.record()
        if isinstance(options := self.options, Section):
            # An option at its default must match a run from before the option existed.
            changed = options.record()
            record["model"] = {k: v for k, v in record["model"].items() if k in changed}
        return record


class ZeroShotSettings(EntrySettings):
    architecture: Literal["zero_shot"]
    weights: Annotated[str | None, FilledIn]
    prompt: str
    images: ViewSettings
    text: TextSettings
    batch: PositiveInt = 8


class OutputsSettings(EntrySettings):
    architecture: Literal["outputs"]
    file: UserPath
    references: UserPath | None = None
    section: ReportSection
    id_column: str | None = None
    generated_column: str | None = None
    reference_column: str | None = None
    header: bool | None = None
    encoding: str | None = None


class Listing(Section):
    """The keys that say where an entry runs and how it is shown. A change retrains nothing."""

    enabled: bool = True
    datasets: Annotated[tuple[str, ...], Distinct]
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), Distinct]
    compared: bool = True
    origin: str = "re-implementation"


class SemanticsSettings(Section):
    radgraph: bool
    judge: str | None


AnySettings = GeneratorSettings | ZeroShotSettings | OutputsSettings
UNTRAINED: dict[str, type[ZeroShotSettings | OutputsSettings]] = {
    "zero_shot": ZeroShotSettings,
    "outputs": OutputsSettings,
}
